// Builds the native code and dist/. With --no-types it skips the declarations, which take most of the time.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { build } from 'tsup';
import '../native-probes/build.js';
import { writeLicences } from './bundle-tensorflow.js';

/** Holds the hash of what dist/ was last built from, in full. */
const STAMP = '.cache/built-from';

const withTypes = !process.argv.includes('--no-types');
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).flatMap(({ require }) =>
  require ? basename(require.default, '.cjs') : [],
);

function hashOfInputs() {
  const found = ['src', 'scripts'].flatMap((folder) =>
    readdirSync(folder, { recursive: true, withFileTypes: true }),
  );
  const files = found.flatMap((each) => (each.isFile() ? join(each.parentPath, each.name) : []));
  const hash = createHash('sha256');
  for (const file of [...files.sort(), 'package.json', 'tsconfig.json', 'tsup.config.ts'])
    hash.update(`${file}\0`).update(readFileSync(file));
  return hash.digest('hex');
}

// An install from git runs `prepare` twice.
const inputs = hashOfInputs();
const isBuilt = existsSync('dist') && existsSync(STAMP) && readFileSync(STAMP, 'utf8') === inputs;
if (!isBuilt || process.env.npm_lifecycle_event !== 'prepare') {
  for (const path of [STAMP, 'dist']) rmSync(path, { recursive: true, force: true });
  await build({});
  writeLicences('dist/THIRD-PARTY-LICENCES.txt');
  // Node loads the one ES module either way. TypeScript needs a CommonJS file to stand behind CommonJS types.
  for (const entry of entries)
    writeFileSync(`dist/${entry}.cjs`, `module.exports = require('./${entry}.js');\n`);
  if (withTypes) {
    await (await import('./declarations.js')).buildDeclarations(entries);
    mkdirSync(dirname(STAMP), { recursive: true });
    writeFileSync(STAMP, inputs);
  }
}
