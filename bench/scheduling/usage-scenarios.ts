import { join } from 'node:path';
import type { Scenario } from '../../src/evaluate/simulation/world.js';
import type { Sample } from '../../src/index.js';
import { Random } from '../../src/core/random.js';
import { mean, quantile } from '../../src/core/statistics.js';
import { readFolder } from './csv.js';

export const STEP_SECONDS = 3;
/** Every policy is tuned for the fewest overloaded workload-steps plus this many for each move. */
export const MOVE_PRICE = 10;
export const TUNING_SEEDS = [1, 2, 3];
export const HELD_OUT_SEEDS = [201, 202, 203];
const WORKLOADS = 200;
const STEPS = 600;

/** `load` is the cluster's mean demand as a share of its capacity, for both resources. */
export const SHAPES = [
  { hosts: 20, load: 0.7 },
  { hosts: 20, load: 0.85 },
  { hosts: 50, load: 0.6 },
  { hosts: 50, load: 0.75 },
];

export interface Trace {
  name: string;
  /** A row a step, scaled to the 99th percentile of the training rows and capped there, as a VM's size would. */
  samples: Sample[];
  trainingRows: number;
}

export interface Cut extends Scenario {
  /** Where each workload was cut from. */
  sources: { trace: number; start: number }[];
}

export function readTraces(data: string): Trace[] {
  return readFolder(join(data, 'usage')).map(({ name, rows }) => {
    const trainingRows = Math.floor(0.7 * rows.length);
    const [cpu, io] = ['cpu', 'io'].map((column) => {
      const values = rows.map((row) => row[column]!);
      const peak = quantile(values.slice(0, trainingRows), 0.99);
      return values.map((value) => Math.min(1, value / peak));
    });
    const samples = rows.map((_, row) => ({ time: 1000 * STEP_SECONDS * row, cpu: cpu![row], io: io![row] }));
    return { name, samples, trainingRows };
  });
}

/** Equally many workloads from each trace's last 30 %, at random offsets, dealt out at random in equal numbers. */
export function cutScenario(traces: Trace[], { hosts, load }: (typeof SHAPES)[number], seed: number): Cut {
  const random = new Random(seed);
  const sources = Array.from({ length: WORKLOADS }, (_, workload) => {
    const trace = workload % traces.length;
    const { samples, trainingRows } = traces[trace]!;
    return { trace, start: trainingRows + random.below(samples.length - trainingRows - STEPS) };
  });
  const demands = sources.map(({ trace, start }) =>
    traces[trace]!.samples.slice(start, start + STEPS).map(({ cpu, io }) => ({ cpu, io })),
  );
  const [cpu, io] = (['cpu', 'io'] as const).map(
    (resource) => (mean(demands.flat().map((demand) => demand[resource]!)) * WORKLOADS) / hosts / load,
  );
  return {
    sources,
    demands,
    capacities: Array.from({ length: hosts }, () => ({ cpu, io })),
    placement: random.shuffle(sources.map((_, workload) => workload % hosts)),
    steps: STEPS,
    moveSteps: 2,
  };
}
