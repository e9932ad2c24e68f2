// Writes each TypeScript block of the docs to .cache/doc-code/ as a module, for tsc to check against the build.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

const FOLDER = '.cache/doc-code';
const pages = readdirSync('docs', { recursive: true })
  .filter((file) => file.endsWith('.md') && !file.startsWith('reference'))
  .map((file) => `docs/${file}`);

rmSync(FOLDER, { recursive: true, force: true });
mkdirSync(FOLDER, { recursive: true });
for (const page of ['README.md', ...pages]) {
  const text = readFileSync(page, 'utf8');
  for (const block of text.matchAll(/^ *```ts\n(.*?)^ *```$/gms)) {
    // Padded, so that an error's line is the page's line.
    const line = text.slice(0, block.index).split('\n').length;
    writeFileSync(
      `${FOLDER}/${page.replaceAll('/', '-')}-${line}.ts`,
      `${'\n'.repeat(line)}${block[1]}export {};\n`,
    );
  }
}
