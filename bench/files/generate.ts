import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';

const START_SECONDS = 1_700_000_000;

/** Irregular, and the same on every run. */
const wobble = (row: number, salt: number): number => Math.abs(Math.sin(row * salt) * 43_758.5453) % 1;

function runAt(row: number): Record<string, string | number> {
  const load = 1 + 2 * Math.max(0, Math.sin(row / 40)) * wobble(row, 1.1);
  return {
    time: new Date(1000 * (START_SECONDS + 60 * row)).toISOString(),
    host: `vm-${row % 4}`,
    t_cpu: +(0.025 * load).toFixed(5),
    t_mem: +(0.03 + 0.01 * wobble(row, 2.3)).toFixed(5),
    t_disk: +(0.01 + 0.01 * wobble(row, 3.7)).toFixed(5),
    psi_cpu: +((load - 1) / 3).toFixed(3),
    seconds: +(12 * load * (0.9 + 0.2 * wobble(row, 5.9))).toFixed(3),
  };
}

function sampleAt(row: number): Record<string, number> {
  const [cpu, io] = [+wobble(row, 1.3).toFixed(3), Math.round(1e6 * wobble(row, 2.9))];
  return { time: START_SECONDS + row, cpu, io, memory: 2 ** 30 + row };
}

function table(recordAt: (row: number) => object, quote = ''): (row: number) => string {
  const line = (cells: unknown[]): string => `${quote}${cells.join(`${quote},${quote}`)}${quote}\n`;
  return (row) => (row === 0 ? line(Object.keys(recordAt(0))) : '') + line(Object.values(recordAt(row)));
}

export const KINDS = {
  'runs, CSV': table(runAt),
  'runs, quoted CSV': table(runAt, '"'),
  'runs, JSON Lines': (row: number) => `${JSON.stringify(runAt(row))}\n`,
  'usage, CSV': table(sampleAt),
};

export async function generate(path: string, kind: keyof typeof KINDS, rows: number): Promise<void> {
  function* chunks(): Iterable<string> {
    for (let from = 0; from < rows; from += 1000)
      yield Array.from({ length: Math.min(1000, rows - from) }, (_, row) => KINDS[kind](from + row)).join('');
  }
  await pipeline(chunks(), createWriteStream(path));
}
