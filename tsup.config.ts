import { readdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { defineConfig } from 'tsup';
import { bundleTensorFlow } from './scripts/bundle-tensorflow.js';

const sources = readdirSync('src', { recursive: true, encoding: 'utf8' }).map((file) =>
  file.replaceAll('\\', '/'),
);

/** Entry points with types: the core, and one per folder under `src/adapters/`. */
const typed = Object.fromEntries([
  ['index', 'src/index.ts'],
  ...sources
    .filter((file) => /^adapters\/[^/]+\/index\.ts$/.test(file))
    .map((file) => [basename(dirname(file)), `src/${file}`]),
]);

const workers = Object.fromEntries(
  sources.filter((file) => file.endsWith('-worker.ts')).map((file) => [basename(file, '.ts'), `src/${file}`]),
);

const common = { target: 'node20', silent: true };

export default defineConfig([
  {
    ...common,
    entry: {
      ...typed,
      ...workers,
      commands: 'src/cli/main.ts',
      'tensorflow-names': 'src/system/tensorflow-names.ts',
    },
    format: 'esm',
    splitting: true,
    esbuildPlugins: [bundleTensorFlow],
  },
  { ...common, entry: { cli: 'src/cli/bin.ts' }, format: 'cjs' },
  {
    ...common,
    entry: { run: 'src/cli/run-main.ts' },
    format: 'cjs',
    shims: true,
    external: [/tensorflow-names/],
    noExternal: ['commander', 'p-limit', 'yocto-queue'],
    minifyWhitespace: true,
    minifySyntax: true,
    // `import()` does not work in code from V8's cache, so it is built as `require`.
    esbuildOptions: (options) => void (options.supported = { 'dynamic-import': false }),
  },
]);
