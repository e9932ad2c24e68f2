// What `forerun run` adds to a job, beside the start of Node itself.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { TupleStore } from '../src/index.js';
import { packageFile } from '../src/system/package-file.js';
import { Random } from '../src/core/random.js';
import { median } from '../src/core/statistics.js';
import { workFolder } from './probes/folder.js';

const ROUNDS = 31;
const folder = workFolder();
const cli = packageFile('dist/cli.cjs');
/** Settings such as NODE_EXTRA_CA_CERTS slow Node's own start, which flatters the ratio. `--own-env` keeps them. */
const env = {
  ...(process.argv.includes('--own-env') ? process.env : { PATH: process.env.PATH }),
  XDG_CACHE_HOME: folder,
  XDG_STATE_HOME: folder,
};

async function commandWith(runs: number): Promise<string[]> {
  const path = join(folder, `${runs}.db`);
  const store = await TupleStore.open(path);
  const random = new Random(1);
  const run = (index: number) => ({
    time: Date.now() - 1000 * (runs - index),
    seconds: 0.002 * (1 + random.next()),
  });
  await store.appendAll(Array.from({ length: runs }, (_, index) => ({ job: 'true', run: run(index) })));
  await store.close();
  return [cli, 'run', '--store', path, '--no-probe', '--', 'true'];
}

function milliseconds(args: string[]): number {
  const start = performance.now();
  const { status, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8', env });
  if (status !== 0 || /warning: (?!The history)/.test(stderr)) throw new Error(stderr);
  return performance.now() - start;
}

const commands = {
  'node -e 0': ['-e', '0'],
  '--version': [cli, '--version'],
  'new store': await commandWith(0),
  '100,000 runs': await commandWith(100_000),
};
const rounds = Array.from({ length: ROUNDS }, () => Object.values(commands).map(milliseconds));
const medians = Object.keys(commands).map((_, column) => median(rounds.map((round) => round[column]!)));
console.table(
  Object.keys(commands).map((name, column) => ({
    name,
    'median ms': Math.round(medians[column]!),
    '× node': (medians[column]! / medians[0]!).toFixed(2),
    'first run, no snapshot, ms': Math.round(rounds[0]![column]!),
  })),
);
