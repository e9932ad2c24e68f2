import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { execa } from 'execa';
import { readRuns, type Tuple } from '../../src/index.js';

export interface Trace {
  path: string;
  runs: Tuple[];
}

/** `--data` is a folder with `runs/contended`, `runs/azure` and `runs/history` in it. */
export function benchArguments(): { data: string; python: string | undefined; names: string[] } {
  const options = { data: { type: 'string' }, python: { type: 'string' } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (values.data !== undefined) return { data: values.data, python: values.python, names: positionals };
  console.error('Give the folder that holds runs/contended, runs/azure and runs/history: --data DIR');
  process.exit(2);
}

export async function tracesIn(data: string, set: string): Promise<Trace[]> {
  const folder = join(data, 'runs', set);
  const traces: Trace[] = [];
  for (const file of readdirSync(folder).filter((name) => name.endsWith('.csv'))) {
    const trace: Trace = { path: join(folder, file), runs: [] };
    for await (const { run } of readRuns(trace.path)) trace.runs.push(run);
    traces.push(trace);
  }
  return traces;
}

/** Each peer's mean error as a fraction, and River's CPU seconds per run on each trace. */
export async function runPeers(
  python: string,
  traces: Trace[],
  flags: string[],
): Promise<{ errors: Map<string, number>; riverSeconds: number[] }> {
  const script = fileURLToPath(new URL('../peers/runtime_peers.py', import.meta.url));
  const args = [script, '--json', ...flags, ...traces.map(({ path }) => path)];
  const { stdout, stderr } = await execa(python, args, { env: { OMP_NUM_THREADS: '1' } });
  const table = JSON.parse(stdout) as Record<string, { mean: number }>;
  return {
    errors: new Map(Object.entries(table).map(([name, { mean }]) => [name, mean / 100])),
    riverSeconds: [...stderr.matchAll(/river: (\d+) us/g)].map(([, micros]) => Number(micros) / 1e6),
  };
}
