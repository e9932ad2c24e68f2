// A year of a nightly job under a time or memory limit. A killed run is not retried, and shows only what it was allowed.
import { Random } from '../../src/core/random.js';
import type { Forerun } from '../../src/index.js';

export type Resource = 'seconds' | 'memory';
type Labels = Record<string, string> | undefined;

export interface Policy {
  limit(time: number, labels: Labels): Promise<number | undefined> | number;
  learn(run: { time: number; labels: Labels; used: number; killed: boolean }): unknown;
}

/** Draws a job, as a function from the day and its date to a multiple of the usual need. */
type Shape = (
  between: (low: number, high: number) => number,
  random: Random,
) => (day: number, date: Date) => number;

const DAY_MS = 86_400_000;
const START = Date.UTC(2025, 0, 6, 2);
const UNLIMITED_DAYS = 5;

const peaks =
  (most: number, isPeak: (day: number, date: Date, offset: number) => boolean): Shape =>
  (between, random) => {
    const [peak, offset] = [between(2, most), Math.floor(14 * random.next())];
    return (day, date) => (isPeak(day, date, offset) ? peak : 1);
  };
const inNextMonth = (date: Date, days: number): boolean =>
  new Date(+date + days * DAY_MS).getUTCMonth() !== date.getUTCMonth();

export const SHAPES = {
  steady: () => () => 1,
  'weekly peak': peaks(30, (day, _, offset) => day % 7 === offset % 7),
  'month end': peaks(6, (_, date) => inNextMonth(date, 1)),
  'random peaks': (between, random) => {
    const [peak, share] = [between(2, 8), between(0.04, 0.2)];
    return () => (random.next() < share ? peak : 1);
  },
  'empty spells': (between) => {
    const [length, every] = [between(3, 12), Math.round(between(50, 100))];
    return (day) => (day % every >= every - length ? 0.01 : 1);
  },
  'step up': (between) => {
    const [factor, at] = [between(1.3, 10), between(30, 230)];
    return (day) => (day < at ? 1 : factor);
  },
  'step down': (between) => {
    const [factor, at] = [between(2, 10), between(30, 130)];
    return (day) => (day < at ? factor : 1);
  },
  growth: (between) => {
    const rate = between(0.002, 0.01);
    return (day) => (1 + rate) ** day;
  },
  'last working day': peaks(
    6,
    (_, date) => date.getUTCDay() % 6 > 0 && inNextMonth(date, date.getUTCDay() === 5 ? 3 : 1),
  ),
  'quarter end': peaks(6, (_, date) => inNextMonth(date, 1) && date.getUTCMonth() % 3 === 2),
  'peak day moves': peaks(10, (day) => day % 7 === (day < 180 ? 2 : 5)),
  'heavy tail': (_, random) => () => (1 - random.next()) ** -0.15,
} satisfies Record<string, Shape>;

export function recommending(forerun: Forerun, job: string, resource: Resource): Policy {
  return {
    limit: async (time, labels) => (await forerun.recommend(job, { time, labels }))[resource],
    learn: ({ time, labels, used, killed }) =>
      forerun.record(job, {
        time,
        labels,
        ...(resource === 'seconds'
          ? { seconds: used, outcome: killed ? 'timeout' : 'ok' }
          : {
              seconds: 100,
              outcome: killed ? 'killed' : 'ok',
              usage: { peakMemory: used, outOfMemory: killed },
            }),
      }),
  };
}

/** 1.3 times the most that a run with the same labels needed in 70 days. A killed run counts double. */
export function simpleRule(): Policy {
  const past: Parameters<Policy['learn']>[0][] = [];
  return {
    limit(time, labels) {
      const recent = past.filter((run) => run.time > time - 70 * DAY_MS);
      const like = recent.filter((run) => run.labels?.kind === labels?.kind);
      return (
        1.3 * Math.max(...(like.length > 0 ? like : recent).map((run) => run.used * (run.killed ? 2 : 1)))
      );
    },
    learn: (run) => past.push(run),
  };
}

/** The runs killed, and what was reserved over what was needed. One seed in three labels its large runs. */
export async function year(
  policy: Policy,
  shape: Shape,
  resource: Resource,
  seed: number,
  days = 365,
): Promise<{ kills: number; slack: number }> {
  const random = new Random(seed);
  const between = (low: number, high: number): number => low * (high / low) ** random.next();
  const factorOf = shape(between, random);
  const [usual, noise] =
    resource === 'seconds'
      ? [between(60, 3000), between(0.02, 0.2)]
      : [between(3e8, 4e9), between(0.005, 0.08)];
  let [kills, reserved, needed] = [0, 0, 0];
  for (let day = 0; day < days; day++) {
    const time = START + day * DAY_MS;
    const factor = factorOf(day, new Date(time));
    const need = usual * factor * Math.exp(noise * random.normal());
    const labels = seed % 3 === 0 ? { kind: factor >= 2 ? 'full' : 'usual' } : undefined;
    const limit = day < UNLIMITED_DAYS ? need : ((await policy.limit(time, labels)) ?? need);
    await policy.learn({ time, labels, used: Math.min(need, limit), killed: need > limit });
    [kills, reserved, needed] = [kills + Number(need > limit), reserved + limit, needed + need];
  }
  return { kills, slack: reserved / needed };
}
