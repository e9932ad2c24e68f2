import { readdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { defineConfig } from 'tsup';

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

// The output is flat: `packageFile` relies on every chunk lying one folder below the package's root.
export default defineConfig({
  entry: { ...typed, ...workers, cli: 'src/cli/main.ts' },
  dts: { entry: typed },
  format: 'esm',
  target: 'node20',
  splitting: true,
  clean: true,
  silent: true,
});
