// How often steady jobs are called unwell. Each is checked just before every run, when it is nearest to seeming missing.
// usage: health [--jobs N] [--runs N]
import { parseArgs } from 'node:util';
import { Random } from '../src/core/random.js';
import { Forerun } from '../src/index.js';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const { values } = parseArgs({
  options: { jobs: { type: 'string', default: '3' }, runs: { type: 'string', default: '300' } },
});

const skipping = (step: number, isOff: (date: Date) => boolean) => (time: number) => {
  do time += step;
  while (isOff(new Date(time)));
  return time;
};
const isWeekend = (date: Date): boolean => date.getUTCDay() % 6 === 0;

/** Each gives the next start. */
const SCHEDULES: Record<string, (time: number, random: Random) => number> = {
  nightly: (time) => time + DAY,
  hourly: (time) => time + HOUR,
  weekdays: skipping(DAY, isWeekend),
  'office hours': skipping(HOUR / 2, (date) => isWeekend(date) || Math.abs(date.getUTCHours() - 13) > 4),
  'at random': (time, random) => time - 6 * HOUR * Math.log(1 - random.next()),
};

let now = 0;
const forerun = await Forerun.open({ store: ':memory:', probe: false, now: () => now });
const table: Record<string, Record<string, number>> = {};
let seed = 0;
for (const [name, next] of Object.entries(SCHEDULES))
  for (let index = 0; index < Number(values.jobs); index++) {
    const [job, random] = [`${name} ${index}`, new Random(++seed)];
    const [noise, failures] = [0.03 + 0.2 * random.next(), index % 3 === 2 ? 0.05 : 0];
    const counts = (table[name] ??= { checks: 0 });
    let [due, hasFailed] = [next(Date.UTC(2025, 0, 6 + index, 9), random), false];
    for (let run = 0; run < Number(values.runs); run++, due = next(due, random)) {
      now = Math.round(due + 120_000 * random.next());
      if (run > 0) {
        const { state } = (await forerun.health({ jobs: [job] }))[0]!;
        const key = state === 'failing' && hasFailed ? 'failing, just after a failure' : state;
        counts.checks!++;
        if (state !== 'ok') counts[key] = (counts[key] ?? 0) + 1;
      }
      const { seconds: limitSeconds } = run < 5 ? {} : await forerun.recommend(job);
      hasFailed = random.next() < failures;
      const seconds = 300 * Math.exp(noise * random.normal());
      await forerun.record(job, { time: now, seconds, limitSeconds, outcome: hasFailed ? 'failed' : 'ok' });
    }
  }
console.table(table);
await forerun.close();
