import { Random } from '../../../src/core/random.js';

export const STEP_SECONDS = 0.1;
export const MOVE_DELAY_SECONDS = 0.3;
export const HOSTS = ['a', 'b'];

/** Seconds alone on a core. Work is `gzip`; a wait is `sleep`, and stands for the network or a remote disk. */
export type Phase = { work: number } | { wait: number };

export interface LiveScenario {
  jobs: Record<string, Phase[]>;
  /** Each job starts at a random time within this. */
  staggerSeconds: number;
}

/** In both, the four jobs together want two cores on average. */
export const SCENARIOS: Record<string, LiveScenario> = {
  // Two jobs work at any time, so nearly every clash could be avoided.
  complementary: {
    staggerSeconds: 0.3,
    jobs: {
      early: [{ work: 2.4 }, { wait: 2.4 }],
      late: [{ wait: 2.4 }, { work: 2.4 }],
      odd: [{ work: 1.2 }, { wait: 1.2 }, { work: 1.2 }, { wait: 1.2 }],
      even: [{ wait: 1.2 }, { work: 1.2 }, { wait: 1.2 }, { work: 1.2 }],
    },
  },
  // Often three or four work at once, and then no move helps.
  unrelated: {
    staggerSeconds: 1,
    jobs: {
      etl: [{ wait: 1 }, { work: 2 }, { wait: 1 }, { work: 2 }],
      report: [{ work: 1 }, { wait: 2 }, { work: 1 }, { wait: 2 }],
      encode: [{ work: 1.5 }, { wait: 1.5 }, { work: 1.5 }, { wait: 1.5 }],
      backup: [{ wait: 1.5 }, { work: 3 }, { wait: 1.5 }],
    },
  },
};

export const TRAINING_SEEDS = [3, 5, 6, 7];
export const TUNING_SEEDS = Array.from({ length: 16 }, (_, index) => 16 + index);
export const HELD_OUT_SEEDS = Array.from({ length: 8 }, (_, index) => 104 + index);

export interface Start {
  job: string;
  phases: Phase[];
  host: string;
  afterSeconds: number;
}

/**
 * Four jobs can lie on two like hosts in eight ways. Any eight seeds in a row give each way once, so their mean is
 * that of random placement, without the luck of a small sample.
 */
export function startsOf({ jobs, staggerSeconds }: LiveScenario, seed: number): Start[] {
  const random = new Random(seed);
  return Object.entries(jobs).map(([job, phases], index) => ({
    job,
    phases,
    host: HOSTS[((seed % 8) >> index) & 1]!,
    afterSeconds: staggerSeconds * random.next(),
  }));
}
