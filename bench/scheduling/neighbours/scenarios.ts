import { Random } from '../../../src/core/random.js';

/** Two hosts of one CPU each. */
export const HOSTS = ['a', 'b'];
export const STEP_SECONDS = 0.2;
/** A move starts this long after it is asked for, and then stops its job for the pause. */
export const MOVE = { delaySeconds: 0.3, pauseSeconds: 0.1 };
/** What a job takes with a CPU to itself. */
export const SOLO_SECONDS = 8;
/** A job that is not always busy works and sleeps in turns of this length. */
export const CYCLE_SECONDS = 0.1;
/** A neighbour is stress-ng with this many CPU workers. Nobody registers it. */
export const WORKERS = 4;
/** Before the jobs that are timed start, a policy watches the same scenario for this long. */
export const HISTORY_SECONDS = 120;
const LAST_SECOND = HISTORY_SECONDS + 10 * SOLO_SECONDS;

export const TUNING_SEEDS = [1, 2, 3, 4, 5, 6, 7, 8];
export const FIRST_HELD_OUT_SEED = 101;

/** When a host's neighbour is busy, in seconds. */
export type Spells = [from: number, to: number][];

export interface Scenario {
  /** The share of its time that each job works when it is alone. Jobs start on different hosts. */
  jobs: number[];
  neighbours: (random: Random) => Spells[];
}

/** Busy for 4 s in every 8, on one host and then on the other. */
function periodic(random: Random): Spells[] {
  const phase = 8 * random.next();
  return HOSTS.map((_, host) =>
    Array.from({ length: LAST_SECOND / 8 + 2 }, (_, turn) => {
      const from = 8 * (turn - 2) + 4 * host + phase;
      return [from, from + 4];
    }),
  );
}

/** Busy and quiet for exponentially distributed times with these means, on each host independently. */
function atRandom(busySeconds: number, quietSeconds: number) {
  return (random: Random): Spells[] =>
    HOSTS.map(() => {
      const draw = (mean: number) => -mean * Math.log(1 - random.next());
      const spells: Spells = [];
      for (let time = -20; time < LAST_SECOND;) {
        const from = time + draw(quietSeconds);
        spells.push([from, (time = from + draw(busySeconds))]);
      }
      return spells;
    });
}

export const SCENARIOS: Record<string, Scenario> = {
  'one job, periodic': { jobs: [1], neighbours: periodic },
  'one job, random': { jobs: [1], neighbours: atRandom(4, 4) },
  'two jobs, periodic': { jobs: [0.5, 0.5], neighbours: periodic },
  'two jobs, random': { jobs: [0.5, 0.5], neighbours: atRandom(4, 4) },
  // Nothing can be gained in these two: a burst is over before a move is, and two busy jobs lose more by sharing a CPU.
  'short bursts': { jobs: [1], neighbours: atRandom(0.2, 1.5) },
  'no room': { jobs: [1, 1], neighbours: atRandom(2, 6) },
};

export interface Trial {
  jobs: { id: string; busyShare: number; host: string }[];
  /** By host. The timed jobs start at {@link HISTORY_SECONDS}. */
  spells: Spells[];
}

/** A lone job starts on each host in turn, as the seeds go up. */
export function trialOf({ jobs, neighbours }: Scenario, seed: number): Trial {
  return {
    jobs: jobs.map((busyShare, index) => ({
      id: `job${index}`,
      busyShare,
      host: HOSTS[(index + seed) % 2]!,
    })),
    spells: neighbours(new Random(seed)),
  };
}

export function isBusy(spells: Spells, seconds: number): boolean {
  return spells.some(([from, to]) => from <= seconds && seconds < to);
}
