// Tasks of six kinds arrive for two hours and wait in one queue for 12 unlike hosts, whose neighbours come and go.
// The score is the mean time from a task's arrival to its success.
import { Forerun } from 'forerun';
import { geometricMean, least, mean, random, simulated, sum } from './common.js';

const [HOSTS, SLOTS, SECONDS, TICK, PROBE_EVERY] = [12, 4, 7200, 2, 30];

/** In the middle of a scenario, `sick` hosts run ten times slower without their probes showing it, and `broken` ones fail every task. */
export const SCENARIOS = {
  'light, probed': { load: 0.3, probes: true },
  'busy, probed': { load: 0.6, probes: true },
  'light, no probes': { load: 0.3 },
  'busy, no probes': { load: 0.6 },
  'sick hosts': { load: 0.35, probes: true, sick: 3 },
  'a broken host': { load: 0.4, probes: true, broken: 1 },
};

/** A policy that gives each waiting task in turn the host of least `cost`, if that host has a free slot. */
export function greedy({ hosts, clock }, cost, { waits = true } = {}) {
  const state = hosts.map(({ id }) => ({ id, tasks: new Map(), failures: 0, lastEnd: 0 }));
  let queue = [];
  return {
    state,
    add: (task) => queue.push(task),
    report: (id, { probe }) => (state.find((host) => host.id === id).probe = probe),
    async next() {
      const usable = state.filter(
        (host) => host.failures < 3 || (clock.seconds - host.lastEnd > 120 && host.tasks.size === 0),
      );
      const free = new Map(
        usable.map((host) => [
          host,
          Array.from({ length: SLOTS }, (_, i) =>
            Math.max(0, ([...host.tasks.values()][i]?.end ?? 0) - clock.seconds),
          ),
        ]),
      );
      const started = [];
      queue = queue.filter((task) => {
        const open = usable.filter((host) => waits || host.tasks.size < SLOTS);
        if (!usable.some((host) => host.tasks.size < SLOTS)) return true;
        const wait = (host) =>
          host.tasks.size < SLOTS ? 0 : Math.max(Math.min(...free.get(host)), 0.3 * cost(task, host));
        const host = least(open, (host) => wait(host) + cost(task, host));
        const slots = free.get(host);
        slots[slots.indexOf(Math.min(...slots))] += cost(task, host);
        if (host.tasks.size === SLOTS) return true;
        host.tasks.set(task.id, { ...task, probe: host.probe, end: clock.seconds + cost(task, host) });
        return !started.push({ id: task.id, host: host.id });
      });
      return started;
    },
    async done(id, { outcome }) {
      const host = state.find(({ tasks }) => tasks.has(id));
      const task = host.tasks.get(id);
      host.tasks.delete(id);
      Object.assign(host, { lastEnd: clock.seconds, failures: outcome === 'ok' ? 0 : host.failures + 1 });
      return { host, task };
    },
  };
}

/** Keeps a moving average for each kind and a slowdown for each host; an idle host's is forgotten after ten minutes. */
function averages(world, pace, options) {
  const usual = {};
  const slowdown = (host) =>
    host.tasks.size === 0 && world.clock.seconds - host.lastEnd > 600 ? 0.5 : (host.slowdown ?? 0.5);
  const policy = greedy(
    world,
    (task, host) =>
      (usual[task.job] ?? 60) * slowdown(host) * pace(host.probe) * (1 + 0.15 * host.tasks.size),
    options,
  );
  return {
    ...policy,
    async done(id, result) {
      const { host, task } = await policy.done(id, result);
      if (result.outcome !== 'ok') return;
      const work = result.seconds / pace(task.probe);
      usual[task.job] = 0.95 * (usual[task.job] ?? work) + 0.05 * work;
      host.slowdown = 0.7 * (host.slowdown ?? work / usual[task.job]) + (0.3 * work) / usual[task.job];
    },
  };
}

const probed = (probe) => (probe ? Math.sqrt((probe.cpu / 0.05) * (probe.disk / 0.02)) : 1);
export const RULES = {
  'least loaded': (world) => greedy(world, (task, host) => host.tasks.size, { waits: false }),
  'moving average': (world) => averages(world, () => 1),
  'probe ratio': (world) => averages(world, probed),
  'probe ratio, never waits': (world) => averages(world, probed, { waits: false }),
};

/** It knows what each task would take on each host now, but for the noise, and counts the disk that it takes from others. */
export const informed = (world) =>
  greedy(world, (task, host) => world.truth(task, host.id, [...host.tasks.values()]));

export async function dispatcher({ hosts, clock }) {
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now: clock.now });
  const policy = forerun.dispatcher({ hosts, retries: 0 });
  return {
    add: (task) => policy.add(task),
    report: (...a) => policy.report(...a),
    next: () => policy.next(),
    done: (...a) => policy.done(...a),
    close: () => forerun.close(),
  };
}

export function play({ load, probes, sick = 0, broken = 0 }, open, seed) {
  return simulated(async (clock) => {
    const [r, runs] = [random(seed), random(seed + 500)];
    const kinds = [0, 0, 0.1, 0.3, 0.7, 0.9].map((disk, i) => ({
      job: `kind${i}`,
      disk,
      seconds: r.between(15, 150),
    }));
    const hosts = Array.from({ length: HOSTS }, (_, i) => ({
      id: `h${i}`,
      cpu: r.between(0.5, 3),
      disk: r.between(0.5, 3),
      noisy: { cpu: 1, disk: 1 },
      running: [],
    }));
    const best = hosts.toSorted((a, b) => a.cpu + a.disk - b.cpu - b.disk);
    const isAmong = (host, count) =>
      best.indexOf(host) < count && clock.seconds > 0.3 * SECONDS && clock.seconds < 0.5 * SECONDS;
    const kindOf = (task) => kinds.find(({ job }) => job === task.job);
    const diskUsers = (tasks) => sum(tasks.map((task) => kindOf(task).disk));
    const expected = (kind, host, beside) =>
      kind.seconds *
      (isAmong(host, sick) ? 10 : 1) *
      ((1 - kind.disk) * host.cpu * host.noisy.cpu +
        kind.disk * host.disk * host.noisy.disk * (1 + diskUsers(beside)));
    const perTick =
      TICK *
      load *
      sum(
        hosts.map((host) => SLOTS / mean(kinds.map((kind) => 1.3 * expected(kind, host, kinds.slice(2, 5))))),
      );
    const truth = (task, id, beside) =>
      expected(
        kindOf(task),
        hosts.find((host) => host.id === id),
        beside,
      ) +
      30 * kindOf(task).disk * diskUsers(beside);
    const policy = await open({ hosts: hosts.map(({ id }) => ({ id, slots: SLOTS })), clock, truth });
    const [waiting, times] = [new Map(), []];
    let [count, failures] = [0, 0];
    const add = async (job, arrived) => {
      const id = `t${count++}`;
      waiting.set(id, { id, job, arrived });
      await policy.add({ id, job });
    };
    for (
      ;
      clock.seconds < SECONDS ||
      (clock.seconds < 3 * SECONDS && (waiting.size || hosts.some((host) => host.running.length)));
      clock.seconds += TICK
    ) {
      for (const host of hosts) {
        for (const part of ['cpu', 'disk'])
          if (r.next() < TICK / (host.noisy[part] > 1 ? 400 : 1200))
            host.noisy[part] = host.noisy[part] > 1 ? 1 : r.between(1.5, 4);
        for (const task of host.running.filter(({ end }) => end <= clock.seconds)) {
          host.running.splice(host.running.indexOf(task), 1);
          await policy.done(task.id, { outcome: task.fails ? 'failed' : 'ok', seconds: task.seconds });
          if (task.fails) await add(task.job, task.arrived);
          else if (task.arrived > 0.15 * SECONDS) times.push(task.end - task.arrived);
        }
        const noise = [r.noise(0.15), r.noise(0.15), r.noise(0.15)];
        const probe = {
          cpu: 0.05 * host.cpu * host.noisy.cpu * noise[0],
          memory: 0.05 * noise[1],
          disk: 0.02 * host.disk * host.noisy.disk * (1 + diskUsers(host.running)) * noise[2],
        };
        if (probes && clock.seconds % PROBE_EVERY === 0) await policy.report(host.id, { probe });
      }
      for (let i = 0; i < 8; i++)
        if (r.next() < perTick / 8 && clock.seconds < SECONDS)
          await add(kinds[r.below(kinds.length)].job, clock.seconds);
      for (const { id, host: name } of await policy.next()) {
        const [task, host] = [waiting.get(id), hosts.find((host) => host.id === name)];
        if (!waiting.delete(id) || host.running.length === SLOTS)
          throw new Error(`${id} cannot start on ${name}`);
        const fails = isAmong(host, broken);
        const seconds = fails ? 1 : expected(kindOf(task), host, host.running) * runs.noise(0.15);
        failures += fails;
        host.running.push({ ...task, fails, seconds, end: clock.seconds + seconds });
      }
    }
    await policy.close?.();
    return { seconds: waiting.size ? Infinity : mean(times), failures };
  });
}

export async function score(scenario, open, seed) {
  const plays = [];
  for (let i = 0; i < 3; i++) plays.push(await play(scenario, open, 10 * seed + i));
  return {
    seconds: geometricMean(plays.map((p) => p.seconds)),
    failures: mean(plays.map((p) => p.failures)),
  };
}

export async function compare(seed) {
  const table = {};
  const policies = { ...RULES, informed, forerun: dispatcher };
  for (const [name, scenario] of Object.entries(SCENARIOS))
    for (const [policy, open] of Object.entries(policies)) {
      const { seconds, failures } = await score(scenario, open, seed);
      (table[name] ??= {})[policy] =
        `${seconds.toFixed(0)} s${failures ? `, ${failures.toFixed(0)} failed` : ''}`;
    }
  console.table(table);
}
