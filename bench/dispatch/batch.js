// Real Nextflow tasks, all ready at once, on one machine with 32 slots and too little memory to fill them. When the tasks'
// true peaks exceed it, the youngest dies halfway and must run again. The score is the batch's time over a lower bound.
import fs from 'node:fs';
import { Forerun } from 'forerun';
import { geometricMean, least, mean, random, readCsv, simulated, sum } from './common.js';

const [SLOTS, TASKS] = [32, 500];

/** Starts, in the order of `priority`, every task whose `need` fits. */
export function packer({ memory }, need, priority = () => 0, learn = () => {}) {
  const [waiting, running, raised] = [new Map(), new Map(), new Map()];
  return {
    learn,
    add: (task) => waiting.set(task.id, task),
    async next() {
      const started = [];
      for (const task of [...waiting.values()].sort((a, b) => priority(b) - priority(a))) {
        const wanted = Math.min(memory, need(task) * (raised.get(task.id) ?? 1));
        if (running.size === SLOTS || sum([...running.values()].map((t) => t.wanted)) + wanted > memory)
          continue;
        running.set(task.id, { ...task, wanted });
        waiting.delete(task.id);
        started.push({ id: task.id });
      }
      return started;
    },
    async done(id, result) {
      const task = running.get(id);
      running.delete(id);
      if (result.outcome === 'ok') return learn(task, result);
      raised.set(id, 2 * (raised.get(id) ?? 1));
      waiting.set(id, task);
    },
  };
}

export const RULES = {
  /** As `xargs -P`, told the largest task. */
  'fixed workers': (world) => packer(world, () => world.largest),
  "authors' requests": (world) => packer(world, (task) => world.truth(task).asked_memory),
  /** A kind that has not run yet is given a quarter of the machine, and goes first. Otherwise the largest in bytes × seconds does. */
  'largest so far': (world) => {
    const [peaks, times] = [{}, {}];
    const need = ({ job }) => (peaks[job] ? 1.1 * peaks[job] : world.memory / 4);
    return packer(
      world,
      need,
      (task) => need(task) * (times[task.job] ?? 1e9),
      ({ job }, { seconds, usage }) => {
        peaks[job] = Math.max(peaks[job] ?? 0, usage.peakMemory);
        times[job] = 0.8 * (times[job] ?? seconds) + 0.2 * seconds;
      },
    );
  },
};

export const informed = (world) =>
  packer(
    world,
    (task) => world.truth(task).peak_memory,
    (task) => world.truth(task).peak_memory * world.truth(task).seconds,
  );

export async function dispatcher({ memory, clock }) {
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now: clock.now });
  const policy = forerun.dispatcher({ hosts: [{ id: 'box', slots: SLOTS, memory }], retries: 10 });
  return {
    learn: ({ job, size }, result) => forerun.record(job, { size, host: 'box', ...result }),
    add: (task) => policy.add(task),
    next: () => policy.next(),
    done: (...a) => policy.done(...a),
    forecast: () => policy.forecast(),
    close: () => forerun.close(),
  };
}

/** With `warm`, the policy has first learnt as many other tasks of the same workflow. */
export function play(file, open, warm, seed = 1) {
  return simulated(async (clock) => {
    const r = random(seed);
    const rows = readCsv(file)
      .map((row, i) => ({ ...row, id: `t${i}`, key: r.next() }))
      .sort((a, b) => a.key - b.key);
    const tasks = new Map(rows.slice(0, Math.min(TASKS, rows.length / 2)).map((task) => [task.id, task]));
    const all = [...tasks.values()];
    const largest = Math.max(...all.map((task) => task.peak_memory));
    const [work, area] = [sum(all.map((t) => t.seconds)), sum(all.map((t) => t.seconds * t.peak_memory))];
    const memory = Math.ceil(Math.max(1.2 * largest, (12 * area) / work));
    const bound = Math.max(area / memory, work / SLOTS, ...all.map((task) => task.seconds));
    const policy = await open({ memory, largest, clock, truth: ({ id }) => tasks.get(id) });
    const describe = ({ id, job, size }) => ({ id, job, ...(size > 0 && { size }) });
    const success = (task) => ({
      outcome: 'ok',
      seconds: task.seconds,
      usage: { peakMemory: task.peak_memory },
    });
    if (warm) for (const task of rows.slice(-tasks.size)) await policy.learn(describe(task), success(task));
    for (const task of all) await policy.add(describe(task));
    const [running, forecasts] = [[], []];
    let [left, kills] = [tasks.size, 0];
    while (left > 0) {
      for (const { id } of await policy.next()) {
        const task = tasks.get(id);
        const room = memory - sum(running.map((run) => run.peak));
        const [dies, peak] = [task.peak_memory > room, Math.min(room, task.peak_memory)];
        if (running.push({ task, dies, peak, end: clock.seconds + task.seconds / (dies ? 2 : 1) }) > SLOTS)
          throw new Error('too many tasks started');
      }
      if (running.length === 0) throw new Error(`${left} tasks never started`);
      if (policy.forecast && left <= tasks.size * (0.9 - 0.2 * forecasts.length))
        forecasts.push({ at: clock.seconds, forecast: await policy.forecast() });
      const { task, dies, peak, end } = running.splice(
        running.indexOf(least(running, (run) => run.end)),
        1,
      )[0];
      clock.seconds = end;
      const death = {
        outcome: 'killed',
        seconds: task.seconds / 2,
        usage: { peakMemory: Math.max(1, peak), outOfMemory: true },
      };
      await policy.done(task.id, dies ? death : success(task));
      [left, kills] = [left - !dies, kills + dies];
    }
    await policy.close?.();
    const inRange = forecasts.map(
      ({ at, forecast }) => +(forecast?.low <= clock.seconds - at && clock.seconds - at <= forecast?.high),
    );
    return { time: clock.seconds / bound, killed: (100 * kills) / tasks.size, inRange: 100 * mean(inRange) };
  });
}

export async function score(folder, open, warm) {
  const plays = [];
  for (const name of fs.readdirSync(folder).sort())
    for (const seed of [1, 2, 3]) plays.push(await play(`${folder}/${name}`, open, warm, seed));
  return {
    time: geometricMean(plays.map((p) => p.time)),
    killed: mean(plays.map((p) => p.killed)),
    inRange: mean(plays.map((p) => p.inRange)),
  };
}

export async function compare(folder) {
  const table = {};
  for (const [name, open] of Object.entries({ ...RULES, informed, forerun: dispatcher }))
    for (const warm of [false, true]) {
      const { time, killed, inRange } = await score(folder, open, warm);
      (table[name] ??= {})[warm ? 'warm' : 'cold'] =
        `x${time.toFixed(2)}, ${killed.toFixed(1)} % killed${Number.isNaN(inRange) ? '' : `, end in range ${inRange.toFixed(0)} %`}`;
    }
  console.table(table);
}
