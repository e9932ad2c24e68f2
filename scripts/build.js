// Builds the native code and dist/. With --no-types it skips the declarations, which take most of the time.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { build } from 'tsup';
import '../native-probes/build.js';
import { writeLicences } from './bundle-tensorflow.js';

const withTypes = !process.argv.includes('--no-types');
const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
const entries = Object.values(exports).flatMap(({ require }) =>
  require ? basename(require.default, '.cjs') : [],
);

rmSync('dist', { recursive: true, force: true });
await build(withTypes ? {} : { dts: false });
writeLicences('dist/THIRD-PARTY-LICENCES.txt');
// Node loads the one ES module either way. TypeScript needs a CommonJS file to stand behind CommonJS types.
for (const entry of entries)
  writeFileSync(`dist/${entry}.cjs`, `module.exports = require('./${entry}.js');\n`);
if (withTypes) (await import('./declarations.js')).finishDeclarations(entries);
