// Wraps jobs in `forerun run` while their stores are locked, stopped and restarted and wrappers are killed, alone or
// with their process group, and counts the finished runs that are lost or stored twice.
// npm run bench -- soak [--jobs 1000] [--at-once 8]
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { Random } from '../src/core/random.js';
import { TupleStore } from '../src/index.js';
import { packageFile } from '../src/system/package-file.js';
import { workFolder } from './probes/folder.js';
import { lockStore, startPostgres } from './store/servers.js';

/** Longer than a wrapper waits. */
const TROUBLE_MS = 3000;
const CALM_MS = 2500;
const KILLED_SHARE = 0.15;
const LATEST_KILL_MS = { calm: 40, trouble: 1500 };

const { values: flags } = parseArgs({
  options: { jobs: { type: 'string', default: '1000' }, 'at-once': { type: 'string', default: '8' } },
});
const folder = workFolder();
const env = { PATH: process.env.PATH, XDG_STATE_HOME: folder, XDG_CACHE_HOME: folder };
const random = new Random(12);
const postgres = await startPostgres();
const stores = { SQLite: join(folder, 'runs.db'), PostgreSQL: postgres.address };
for (const address of Object.values(stores)) await (await TupleStore.open(address)).close();

interface Job {
  number: number;
  store: string;
  exitCode: number | null;
  spooled: boolean;
  /** From the wrapper's start to its end. */
  ms: number;
}

function wrap(store: string, options: string[], command: string[]): ChildProcess {
  const args = [
    packageFile('dist/cli.cjs'),
    'run',
    '--no-probe',
    '--store',
    store,
    ...options,
    '--',
    ...command,
  ];
  return spawn(process.execPath, args, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
}

/** The job's number travels as its size, so that a run stored under two ids would show. */
async function runJob(number: number): Promise<Job> {
  const store = Object.values(stores)[number % 2]!;
  const start = performance.now();
  const wrapper = wrap(store, ['--job', 'soak', '--size', String(number)], ['echo', 'done']);
  const closed = once(wrapper, 'close') as Promise<[number | null]>;
  let said = '';
  wrapper.stderr!.on('data', (text) => (said += String(text)));
  if (random.next() < KILLED_SHARE) {
    await Promise.race([closed, once(wrapper.stdout!, 'data')]);
    const killedAfterMs = random.next() * LATEST_KILL_MS[inTrouble ? 'trouble' : 'calm'];
    await Promise.race([closed, setTimeout(killedAfterMs)]);
    const withAll = random.next() < 0.5;
    if (wrapper.exitCode === null) process.kill(withAll ? -wrapper.pid! : wrapper.pid!, 'SIGKILL');
  }
  wrapper.stdout!.resume();
  const [exitCode] = await closed;
  return {
    number,
    store,
    exitCode,
    spooled: said.includes('is kept in'),
    ms: performance.now() - start,
  };
}

/** Each starts some trouble for PostgreSQL, and gives the function that ends it. */
const TROUBLES: (() => Promise<() => Promise<void>>)[] = [
  () => postgres.shutDown().then(() => postgres.start),
  async () => {
    const client = await postgres.connect();
    await client.query('BEGIN; LOCK forerun.jobs, forerun.runs');
    return () => client.end();
  },
  () => postgres.crash().then(() => postgres.start),
];

let inTrouble = false;
let done = false;
async function makeTrouble(): Promise<number> {
  let rounds = 0;
  for (await setTimeout(CALM_MS); !done; await setTimeout(CALM_MS)) {
    const unlock = await lockWhenFree(stores.SQLite);
    const end = await TROUBLES[rounds++ % TROUBLES.length]!();
    inTrouble = true;
    await setTimeout(TROUBLE_MS);
    inTrouble = false;
    unlock();
    await end();
  }
  return rounds;
}

async function lockWhenFree(path: string): Promise<() => void> {
  for (; ; await setTimeout(5)) {
    try {
      return lockStore(path);
    } catch {
      // A wrapper is writing.
    }
  }
}

const jobs: Job[] = [];
let next = 0;
const trouble = makeTrouble();
await Promise.all(
  Array.from({ length: Number(flags['at-once']) }, async () => {
    while (next < Number(flags.jobs)) jobs.push(await runJob(next++));
  }),
);
done = true;
console.log(`${await trouble} spells of trouble in ${Math.round(performance.now() / 1000)} s`);

const table: Record<string, Record<string, number>> = {};
for (const [name, address] of Object.entries(stores)) {
  await once(wrap(address, ['-q', '--job', 'next'], ['true']), 'exit');
  const store = await TupleStore.open(address);
  const sizes = (await store.read('soak', { all: true })).map(({ size }) => size);
  await store.close();
  const own = jobs.filter((job) => job.store === address);
  const missing = own.filter(({ number }) => !sizes.includes(number));
  table[name] = {
    jobs: own.length,
    killed: own.filter(({ exitCode }) => exitCode === null).length,
    spooled: own.filter(({ spooled }) => spooled).length,
    'wrong exit code': own.filter(({ exitCode }) => exitCode).length,
    doubled: sizes.length - new Set(sizes).size,
    lost: missing.length,
    'slowest, ms': Math.round(Math.max(...own.map(({ ms }) => ms))),
  };
}
await postgres.stop();
console.table(table);
if (Object.values(table).some((row) => row.lost || row.doubled || row['wrong exit code']))
  process.exitCode = 1;
