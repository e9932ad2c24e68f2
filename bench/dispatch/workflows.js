// Randomly drawn workflows on a few unlike hosts. Tasks depend on each other, grow with their input, take time to
// launch, and slow each other for as long as they share a disk. The score is the time until all is done.
import { Forerun } from 'forerun';
import { geometricMean, least, mean, random, simulated, sum } from './common.js';

function draw(seed) {
  const r = random(seed);
  const hosts = Array.from({ length: 2 + r.below(5) }, (_, index) => {
    const slots = 2 + r.below(5);
    return { id: `h${index}`, slots, memory: slots * r.between(1e9, 3e9), pace: r.between(0.5, 4) };
  });
  const most = Math.max(...hosts.map(({ memory }) => memory));
  const stages = Array.from({ length: 3 + r.below(4) }, (_, index) => ({
    job: `stage${index}`,
    seconds: r.between(5, 300),
    memory: r.between(1e8, most / 4),
    disk: r.next() < 0.4 ? 0.8 : 0,
    follows: r.below(index + 1) - 1,
  }));
  const samples = 15 + r.below(30);
  const workflow = () =>
    Array.from({ length: samples }, (_, sample) => {
      const size = r.noise(0.6);
      return stages.map(({ job, seconds, memory, disk, follows }) => ({
        id: `${job}/${sample}`,
        job,
        size: 1e6 * size,
        after: follows < 0 ? [] : [`stage${follows}/${sample}`],
        disk,
        work: seconds * size * r.noise(0.15),
        peak: Math.min(0.9 * most, memory * Math.sqrt(size) * r.noise(0.05)),
      }));
    }).flat();
  return { hosts, workflow, launch: r.between(0.1, 3) };
}

/** First come, first served, or the longest first. It is told each job's largest peak, and each host's speed. */
const rule = (longestFirst) => (hosts, all) => {
  const peak = (job) => Math.max(...all.filter((task) => task.job === job).map((task) => task.peak));
  const peaks = Object.fromEntries(all.map(({ job }) => [job, peak(job)]));
  const waiting = longestFirst ? all.toSorted((a, b) => b.work - a.work) : [...all];
  const [running, done] = [new Map(), new Set()];
  const next = () =>
    waiting
      .filter((task) => task.after.every((id) => done.has(id)))
      .flatMap((task) => {
        const host = hosts
          .toSorted((a, b) => a.pace - b.pace)
          .find((host) => {
            const there = [...running.values()].filter((run) => run.host === host);
            return (
              there.length < host.slots && sum(there.map((run) => run.peak)) + peaks[task.job] <= host.memory
            );
          });
        if (!host) return [];
        running.set(task.id, { host, peak: peaks[task.job] });
        waiting.splice(waiting.indexOf(task), 1);
        return { id: task.id, host: host.id };
      });
  return { next, done: (id) => running.delete(id) && done.add(id) };
};

async function play({ hosts, launch }, tasks, policy, clock) {
  const [began, running, forecasts] = [clock.seconds, [], []];
  let [left, kills] = [tasks.length, 0];
  const paceOf = (run) => {
    const others = sum(
      running.filter((other) => other !== run && other.host === run.host).map((other) => other.task.disk),
    );
    return run.host.pace * (1 + run.task.disk * others);
  };
  while (left > 0) {
    for (const { id, host: name } of await policy.next()) {
      const [task, host] = [tasks.find((each) => each.id === id), hosts.find((each) => each.id === name)];
      const room = host.memory - sum(running.filter((run) => run.host === host).map((run) => run.peak));
      const [dies, peak] = [task.peak > room, Math.min(task.peak, room)];
      running.push({
        task,
        host,
        dies,
        peak,
        from: clock.seconds + launch,
        left: task.work / (dies ? 2 : 1),
      });
    }
    if (policy.forecast && left <= tasks.length * (0.9 - 0.2 * forecasts.length))
      forecasts.push({ at: clock.seconds, forecast: await policy.forecast() });
    const endOf = (run) => Math.max(run.from, clock.seconds) + run.left * paceOf(run);
    const first = least(running, endOf);
    const end = endOf(first);
    for (const run of running) run.left -= Math.max(0, end - Math.max(run.from, clock.seconds)) / paceOf(run);
    running.splice(running.indexOf(first), 1);
    clock.seconds = end;
    const { task, dies, peak, from } = first;
    const usage = { peakMemory: Math.max(1, peak), outOfMemory: dies };
    await policy.done(task.id, { outcome: dies ? 'killed' : 'ok', seconds: end - from, usage });
    [left, kills] = [left - !dies, kills + dies];
  }
  const rest = forecasts.map(({ at, forecast }) => ({ ...forecast, truth: clock.seconds - at }));
  return {
    seconds: clock.seconds - began,
    killed: (100 * kills) / tasks.length,
    inRange: 100 * mean(rest.map(({ low, high, truth }) => +(low <= truth && truth <= high))),
    error: 100 * mean(rest.map(({ seconds, truth }) => Math.abs(Math.log(seconds / truth)))),
    rest,
  };
}

/** Each workflow is run twice, with new inputs and a new dispatcher, on one store. */
export async function compare(seed, count = 20) {
  const results = { cold: [], warm: [] };
  for (let index = 0; index < count; index++)
    await simulated(async (clock) => {
      const world = draw(1000 * seed + index);
      const forerun = await Forerun.open({ store: ':memory:', probe: false, now: clock.now });
      for (const plays of Object.values(results)) {
        const tasks = world.workflow();
        const hosts = world.hosts.map(({ id, slots, memory }) => ({ id, slots, memory }));
        const dispatcher = forerun.dispatcher({ hosts, retries: 20 });
        for (const { id, job, size, after } of tasks) dispatcher.add({ id, job, size, after });
        const ours = await play(world, tasks, dispatcher, clock);
        const [inOrder, longest] = [rule(false)(world.hosts, tasks), rule(true)(world.hosts, tasks)];
        const ratio = async (policy) =>
          ours.seconds / (await play(world, tasks, policy, { seconds: 0 })).seconds;
        plays.push({ ...ours, inOrder: await ratio(inOrder), longest: await ratio(longest) });
        // Lets the store catch up, as it would before a later batch.
        await new Promise((resolve) => setTimeout(resolve, 100));
      }
      await forerun.close();
    });
  const row = (plays) => ({
    'time / in order': geometricMean(plays.map((each) => each.inOrder)).toFixed(2),
    'time / longest first': geometricMean(plays.map((each) => each.longest)).toFixed(2),
    'worst / in order': Math.max(...plays.map((each) => each.inOrder)).toFixed(2),
    '% killed': mean(plays.map((each) => each.killed)).toFixed(1),
    '% end in range': mean(plays.map((each) => each.inRange)).toFixed(0),
    '% error of end': mean(plays.map((each) => each.error)).toFixed(0),
  });
  console.table({ cold: row(results.cold), warm: row(results.warm) });
  return results;
}
