import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { parse } from 'csv-parse/sync';
import { execa } from 'execa';
import type { Sample, TrainingPool } from '../../src/index.js';

export interface Trace {
  path: string;
  samples: Sample[];
}

export type PeerScores = Record<
  string,
  Partial<Record<'macroF1' | 'f1' | 'fitSeconds' | 'levelError', number>>
>;

/** Reads `--data DIR [--python PATH] [NAME…]`. DIR, or its `usage` folder, holds CSV files of time (s), cpu and io. */
export function benchArguments(): { traces: Trace[]; python: string | undefined; names: string[] } {
  const { values, positionals } = parseArgs({
    options: { data: { type: 'string' }, python: { type: 'string' } },
    allowPositionals: true,
  });
  if (!values.data)
    throw new Error('Give --data DIR, a folder of usage traces, and --python PATH to run the peers.');
  const folder = readdirSync(values.data).includes('usage') ? join(values.data, 'usage') : values.data;
  const paths = readdirSync(folder)
    .filter((name) => name.endsWith('.csv'))
    .sort()
    .map((name) => join(folder, name));
  if (paths.length === 0) throw new Error(`No CSV files in ${folder}.`);
  return {
    traces: paths.map((path) => ({ path, samples: readSamples(path) })),
    python: values.python,
    names: positionals,
  };
}

function readSamples(path: string): Sample[] {
  const rows = parse<Record<string, string>>(readFileSync(path), { columns: true });
  const amount = (text: string | undefined): number | undefined => (text ? Number(text) : undefined);
  return rows.map(({ time, cpu, io }) => ({ time: Number(time) * 1000, cpu: amount(cpu), io: amount(io) }));
}

/** `methods` are those of `bench/peers/horizon_peers.py`. */
export async function peerScores(python: string, methods: string[], traces: Trace[]): Promise<PeerScores> {
  const script = fileURLToPath(new URL('../peers/horizon_peers.py', import.meta.url));
  const { stdout } = await execa(python, [script, methods.join(','), ...traces.map(({ path }) => path)], {
    env: { OMP_NUM_THREADS: '1', OPENBLAS_NUM_THREADS: '1' },
  });
  return JSON.parse(stdout) as PeerScores;
}

/** CPU seconds of all this process's threads, the compiler's and the garbage collector's included. */
export async function cpuSeconds(work: () => unknown): Promise<number> {
  const start = process.cpuUsage();
  await work();
  const { user, system } = process.cpuUsage(start);
  return (user + system) / 1e6;
}

export const onThisThread: TrainingPool = (task) => task.runHere();
