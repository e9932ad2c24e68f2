// An ESLint rule that holds the folders of src/ to one direction of imports, and its files to having no circle among
// them. `import()` and types count too.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, resolve, sep } from 'node:path';
import ts from 'typescript';

const SOURCE = resolve(import.meta.dirname, '../src');

const PURE = ['core', 'model', 'forecast', 'advice', 'schedule'];
const MACHINE = ['system', 'probe', 'usage', 'store'];
const LIBRARY = [...PURE, ...MACHINE, 'jobs', 'act', 'evaluate', 'files', 'report'];

/** What each folder may import beside itself. An entry with a slash is one file. */
const MAY_IMPORT = {
  core: [],
  system: ['core'],
  model: ['core', 'system/tensorflow.ts'],
  forecast: ['core', 'system/tensorflow.ts'],
  advice: ['core', 'model', 'forecast'],
  schedule: ['core', 'forecast'],
  probe: ['core', 'system'],
  store: ['core', 'system', 'model'],
  usage: ['core', 'system', 'store'],
  jobs: ['core', 'model', 'forecast', 'advice', ...MACHINE],
  act: [...PURE, ...MACHINE, 'jobs'],
  evaluate: [...PURE, 'store/types.ts', 'jobs'],
  files: ['core', 'system', 'model', 'store', 'usage'],
  report: [...PURE, 'system', 'store', 'jobs', 'evaluate'],
  adapters: LIBRARY,
  cli: [...LIBRARY, 'adapters'],
  'index.ts': LIBRARY,
};

const inSource = (path) => relative(SOURCE, path).replaceAll(sep, '/');
const fileOf = (importer, specifier) =>
  inSource(resolve(SOURCE, dirname(importer), specifier)).replace(/\.js$/, '.ts');

const imports = new Map();

function importsOf(file) {
  if (!imports.has(file)) {
    const text = existsSync(join(SOURCE, file)) ? readFileSync(join(SOURCE, file), 'utf8') : '';
    const specifiers = ts.preProcessFile(text).importedFiles.map(({ fileName }) => fileName);
    imports.set(
      file,
      specifiers.filter((each) => each.startsWith('.')).map((each) => fileOf(file, each)),
    );
  }
  return imports.get(file);
}

/** The shortest chain of imports from one file to another, if there is one. */
function chain(from, to) {
  const chains = new Map([[from, [from]]]);
  for (const [file, path] of chains) {
    if (file === to) return path;
    for (const next of importsOf(file)) if (!chains.has(next)) chains.set(next, [...path, next]);
  }
}

export default {
  meta: { type: 'problem', schema: [] },
  create(context) {
    const importer = inSource(context.filename);
    const [from] = importer.split('/');
    const allowed = MAY_IMPORT[from];
    const check = (node) => {
      const specifier = (node.source ?? node.argument?.literal)?.value;
      if (typeof specifier !== 'string' || !specifier.startsWith('.')) return;
      const file = fileOf(importer, specifier);
      const [to] = file.split('/');
      if (to !== from && !allowed.includes(to) && !allowed.includes(file))
        context.report({ node, message: `${from} may not import ${file}; see scripts/import-direction.js.` });
      const circle = chain(file, importer);
      if (circle) context.report({ node, message: `This import closes a circle: ${circle.join(' > ')}.` });
    };
    if (!allowed)
      return { Program: (node) => context.report({ node, message: `src/${from} is not in the layout.` }) };
    return {
      'ImportDeclaration, ExportNamedDeclaration, ExportAllDeclaration, ImportExpression, TSImportType':
        check,
    };
  },
};
