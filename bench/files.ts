// Time and peak memory of import, export and report, through the built command line.
// npm run bench -- files [--rows 1000000] [--python PATH] [--chromium PATH]
import { mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { parseArgs } from 'node:util';
import { chromium } from 'playwright-core';
import { printTable } from './scheduling/tables.js';
import { generate, type KINDS } from './files/generate.js';
import { type Cost, measure, measureCommand } from './files/measure.js';

const { values } = parseArgs({
  options: {
    rows: { type: 'string', default: '1000000' },
    python: { type: 'string' },
    chromium: { type: 'string' },
  },
});
const rows = Number(values.rows);
const folder = await mkdtemp(join(tmpdir(), 'forerun-bench-'));
const [input, report] = [join(folder, 'input'), join(folder, 'report.html')];
const results: (string | undefined)[][] = [];

function record(what: string, count: number, { seconds, peakMegabytes }: Partial<Cost>): void {
  console.error(`${what}: ${count} rows, ${seconds?.toFixed(1)} s, ${peakMegabytes?.toFixed(0) ?? '-'} MB`);
  results.push([what, String(count), seconds?.toFixed(1), peakMegabytes?.toFixed(0)]);
}

async function importNew(kind: keyof typeof KINDS, count: number, learn = false): Promise<string[]> {
  const store = ['--store', join(folder, `${results.length}.db`)];
  await generate(input, kind, count);
  const command = ['import', input, '--quiet', ...(learn ? [] : ['--no-learn']), ...store];
  record(`import ${learn ? 'and learn ' : ''}${kind}`, count, await measureCommand(command));
  return store;
}

async function openInBrowser(executablePath: string): Promise<number> {
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage();
    const began = performance.now();
    await page.goto(pathToFileURL(report).href);
    await page.getByRole('button', { name: 'All' }).click();
    await page.screenshot();
    return (performance.now() - began) / 1000;
  } finally {
    await browser.close();
  }
}

try {
  const small = await importNew('runs, CSV', rows / 10);
  const rendering = await measureCommand(['report', '--out', report, ...small]);
  record(`report, ${((await stat(report)).size / 1e6).toFixed(1)} MB`, rows / 10, rendering);
  if (values.chromium)
    record('open it and draw all runs', rows / 10, { seconds: await openInBrowser(values.chromium) });

  const large = await importNew('runs, CSV', rows);
  if (values.python)
    record(
      'pandas read_csv, to_sql',
      rows,
      await measure(values.python, ['bench/peers/import_peer.py', input, join(folder, 'peer.db')]),
    );
  record('export JSON Lines', rows, await measureCommand(['history', '--format', 'jsonl', ...large]));
  await importNew('runs, CSV', rows, true);
  for (const kind of ['runs, quoted CSV', 'runs, JSON Lines', 'usage, CSV'] as const)
    await importNew(kind, rows);
  printTable(['', 'rows', 'seconds', 'peak MB'], results);
} finally {
  await rm(folder, { recursive: true, force: true });
}
