// Randomly drawn batches on one machine. The score is the error of the predicted end, beside GNU parallel's rule.
import { Forerun } from 'forerun';
import { least, mean, random, simulated } from './common.js';

const LOOKS = 20;

/** Up to eight programs with unlike times, whose tasks grow with their input, scatter, and now and then straggle. */
function draw(seed) {
  const r = random(seed);
  const slots = Math.round(r.between(2, 32));
  const count = Math.round(slots * r.between(3, 30));
  const sizeSpread = r.between(0.2, 1.5);
  const jobs = Array.from({ length: 1 + r.below(8) }, (_, index) => ({
    job: `program${index}`,
    seconds: r.between(2, 100),
    power: r.next() < 0.3 ? 0 : r.between(0.6, 1.2),
    hasSize: r.next() < 0.7,
    noise: r.between(0.03, 0.5),
    stragglers: r.next() < 0.25 ? 0.03 : 0,
  }));
  const batch = () =>
    Array.from({ length: count }, (_, index) => {
      const { job, seconds, power, hasSize, noise, stragglers } = jobs[r.below(jobs.length)];
      const size = r.noise(sizeSpread);
      const luck = r.noise(noise) * (r.next() < stragglers ? r.between(3, 10) : 1);
      return {
        id: `t${index}`,
        job,
        size: hasSize ? 1e6 * size : undefined,
        work: seconds * size ** power * luck,
      };
    });
  return { slots, batch };
}

/** Runs the tasks in the order that `policy` gives, and asks it for the time left at even steps. */
async function play(tasks, slots, policy, clock) {
  const began = clock.seconds;
  const step =
    Math.max(...tasks.map(({ work }) => work), (mean(tasks.map(({ work }) => work)) * tasks.length) / slots) /
    LOOKS;
  const [running, said] = [[], []];
  for (let left = tasks.length, lookAt = began + step; left > 0;) {
    for (const { id } of await policy.next()) {
      const { work } = tasks[Number(id.slice(1))];
      running.push({ id, work, end: clock.seconds + work });
    }
    const first = least(running, ({ end }) => end);
    clock.seconds = Math.min(first.end, lookAt);
    if (lookAt < first.end) {
      said.push({ at: lookAt - began, ...(await policy.forecast()) });
      lookAt += step;
      continue;
    }
    running.splice(running.indexOf(first), 1);
    await policy.done(first.id, { seconds: first.work });
    left--;
  }
  const total = clock.seconds - began;
  const scored = said.filter(
    ({ at, seconds }) => seconds !== undefined && at > 0.1 * total && at < 0.9 * total,
  );
  if (scored.length === 0) return [];
  return {
    error: 100 * mean(scored.map(({ at, seconds }) => Math.abs(Math.log((at + seconds) / total)))),
    inRange: 100 * mean(scored.map(({ at, low, high }) => +(low <= total - at && total - at <= high))),
    width: mean(scored.map(({ at, low, high }) => Math.log((at + high) / (at + low)))),
  };
}

/** In order, with the time left as the tasks left times the time per task so far. */
function byCount(tasks, slots, clock) {
  let [started, ended] = [0, 0];
  return {
    next: () => tasks.slice(started, (started = Math.min(tasks.length, ended + slots))),
    done: () => ended++,
    forecast: () => (ended ? { seconds: (clock.seconds * (tasks.length - ended)) / ended } : undefined),
  };
}

/** Each batch is run twice, with new inputs and a new dispatcher, on one store. */
export async function compare(seed, count = 60) {
  const results = { 'by count': [], cold: [], warm: [] };
  for (let index = 0; index < count; index++)
    await simulated(async (clock) => {
      const { slots, batch } = draw(1000 * seed + index);
      const forerun = await Forerun.open({ store: ':memory:', probe: false, now: clock.now });
      for (const plays of [results.cold, results.warm]) {
        const tasks = batch();
        const dispatcher = forerun.dispatcher({ hosts: [{ id: 'box', slots }] });
        for (const { id, job, size } of tasks) dispatcher.add({ id, job, size });
        plays.push(await play(tasks, slots, dispatcher, clock));
        const own = { seconds: 0 };
        results['by count'].push(await play(tasks, slots, byCount(tasks, slots, own), own));
        // A question waits until the store has caught up, as it would before a later batch.
        await forerun.predict(tasks[0].job);
      }
      await forerun.close();
    });
  const row = (plays) => ({
    '% error of end': mean(plays.map(({ error }) => error)).toFixed(1),
    ...(plays[0].width >= 0 && {
      '% end in range': mean(plays.map(({ inRange }) => inRange)).toFixed(0),
      'high / low': Math.exp(mean(plays.map(({ width }) => width))).toFixed(2),
    }),
  });
  console.table(
    Object.fromEntries(Object.entries(results).map(([name, plays]) => [name, row(plays.flat())])),
  );
}
