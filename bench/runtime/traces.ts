import { readFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { parse } from 'csv-parse/sync';
import { execa } from 'execa';
import { checkTuple, type Tuple } from '../../src/core/run.js';

export interface Trace {
  path: string;
  runs: Tuple[];
}

const CONTENDED = fileURLToPath(new URL('../../examples/traces', import.meta.url));

/** `--data` is a folder with `runs/azure` and `runs/history` in it. */
export function benchArguments(): { data: string | undefined; python: string | undefined; names: string[] } {
  const options = { data: { type: 'string' }, python: { type: 'string' } } as const;
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  return { data: values.data, python: values.python, names: positionals };
}

/** The contended traces are in the project. The other sets are empty without `data`. */
export async function tracesIn(data: string | undefined, set: string): Promise<Trace[]> {
  const folder = set === 'contended' ? CONTENDED : data && join(data, 'runs', set);
  if (!folder) return [];
  const files = (await readdir(folder)).filter((name) => name.endsWith('.csv'));
  return files.map((file) => join(folder, file)).map((path) => ({ path, runs: runsIn(path) }));
}

/** Every row, as the peers read them. `readRuns` would leave out the bogus runs of over a year. */
function runsIn(path: string): Tuple[] {
  const cast = (text: string): number | undefined => (text === '' ? undefined : Number(text));
  const rows = parse<Record<string, string>>(readFileSync(path), { columns: true });
  return rows.map((row) => {
    const { time, t_app, size, t_cpu, t_mem, t_disk, ...rest } = Object.fromEntries(
      Object.entries(row).map(([name, text]) => [name, cast(text)]),
    );
    const probe = { cpu: t_cpu, memory: t_mem, disk: t_disk };
    return checkTuple({
      time: 1000 * time!,
      seconds: t_app!,
      size,
      probe,
      signals: rest as Record<string, number>,
    });
  });
}

/** Each peer's two errors as fractions, and River's CPU seconds per run on each trace. */
export async function runPeers(
  python: string,
  traces: Trace[],
  flags: string[],
): Promise<{ scores: Record<string, { error: number; logError: number }>; riverSeconds: number[] }> {
  const script = fileURLToPath(new URL('../peers/runtime_peers.py', import.meta.url));
  const args = [script, ...flags, ...traces.map(({ path }) => path)];
  const { stdout, stderr } = await execa(python, args, { env: { OMP_NUM_THREADS: '1' } });
  return {
    scores: JSON.parse(stdout) as Record<string, { error: number; logError: number }>,
    riverSeconds: [...stderr.matchAll(/river: (\d+) us/g)].map(([, micros]) => Number(micros) / 1e6),
  };
}
