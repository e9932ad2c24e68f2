// Builds declarations that work under every module setting of TypeScript.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'tsup';
import ts from 'typescript';

/** As tsup wrote them. The API report is made from these. */
export const ORIGINALS = '.cache/declarations';
const UNBUNDLED = '.cache/unbundled-declarations';

/** Declarations file by file, without the type check, which `npm run typecheck` does and which takes far longer. */
function emitDeclarations(sources) {
  const { options } = ts.parseJsonConfigFileContent(
    ts.readConfigFile('tsconfig.json', ts.sys.readFile).config,
    ts.sys,
    '.',
  );
  const emitting = { noEmit: false, noCheck: true, declaration: true, emitDeclarationOnly: true };
  rmSync(UNBUNDLED, { recursive: true, force: true });
  const { diagnostics } = ts
    .createProgram(sources, { ...options, ...emitting, rootDir: 'src', outDir: UNBUNDLED })
    .emit();
  if (diagnostics.length > 0)
    throw new Error(ts.formatDiagnostics(diagnostics, ts.createCompilerHost(options)));
}

export async function buildDeclarations(entries) {
  const stemOf = (entry) => (entry === 'index' ? 'index' : `adapters/${entry}/index`);
  emitDeclarations(entries.map((entry) => `src/${stemOf(entry)}.ts`));
  const entry = Object.fromEntries(entries.map((name) => [name, `${UNBUNDLED}/${stemOf(name)}.d.ts`]));
  await build({ config: false, entry, format: 'esm', silent: true, dts: { only: true } });
  finishDeclarations(entries);
}

function visit(node, action) {
  action(node);
  node.forEachChild((child) => visit(child, action));
}

/**
 * The optional properties of all types that a caller passes in. Under `exactOptionalPropertyTypes` these must accept
 * `undefined`. Types that are only returned stay as they are, so that they still fit a caller's own exact types.
 */
function optionalInputs(program, files) {
  const checker = program.getTypeChecker();
  const seen = new Set();
  const properties = [];
  const follow = (start) =>
    visit(start, (node) => {
      if (ts.isPropertySignature(node) && node.questionToken) properties.push(node);
      const name = ts.isTypeReferenceNode(node)
        ? node.typeName
        : ts.isExpressionWithTypeArguments(node) && node.expression;
      const symbol = name && checker.getSymbolAtLocation(name);
      const target =
        symbol && symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol;
      for (const declaration of target?.declarations ?? []) {
        const isShape = ts.isInterfaceDeclaration(declaration) || ts.isTypeAliasDeclaration(declaration);
        if (!isShape || seen.has(declaration) || !files.includes(declaration.getSourceFile())) continue;
        seen.add(declaration);
        follow(declaration);
      }
    });
  for (const file of files) visit(file, (node) => ts.isParameter(node) && node.type && follow(node.type));
  return [...new Set(properties)];
}

function acceptingUndefined(file, properties) {
  const insertions = properties
    .filter((property) => property.getSourceFile() === file)
    .flatMap(({ type }) =>
      ts.isFunctionTypeNode(type)
        ? [
            [type.getStart(), '('],
            [type.end, ') | undefined'],
          ]
        : [[type.end, ' | undefined']],
    );
  return insertions
    .sort(([one], [other]) => other - one)
    .reduce((text, [place, added]) => text.slice(0, place) + added + text.slice(place), file.text);
}

/**
 * The types are declared once, as CommonJS, which both kinds of module can import. A second copy would make a
 * `Forerun` from one kind of file a different type in the other.
 */
function finishDeclarations(entries) {
  const names = readdirSync('dist').filter((name) => name.endsWith('.d.ts'));
  const options = { module: ts.ModuleKind.NodeNext, noLib: true, types: [] };
  const program = ts.createProgram(
    names.map((name) => `dist/${name}`),
    options,
  );
  const files = names.map((name) => program.getSourceFile(`dist/${name}`));
  const properties = optionalInputs(program, files);
  rmSync(ORIGINALS, { recursive: true, force: true });
  mkdirSync(ORIGINALS, { recursive: true });
  names.forEach((name, index) => {
    writeFileSync(`${ORIGINALS}/${name}`, files[index].text);
    const text = acceptingUndefined(files[index], properties).replace(/('\.\/[^']+)\.js'/g, "$1.cjs'");
    writeFileSync(`dist/${name.replace(/ts$/, 'cts')}`, text);
    rmSync(`dist/${name}`);
  });
  for (const entry of entries) writeFileSync(`dist/${entry}.d.ts`, `export * from './${entry}.cjs';\n`);
}
