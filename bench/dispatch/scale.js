// The CPU time of a start, with 100,000 tasks waiting for 1,000 hosts. It counts adding, learning and storing.
import { Forerun } from 'forerun';
import { Heap } from '../../src/advice/heap.js';
import { random, simulated } from './common.js';

const [TASKS, HOSTS, SLOTS, STARTS] = [100_000, 1000, 4, 12_000];
const SHAPES = {
  'slots only': { task: () => ({}) },
  'sizes and memory': { memory: 6e9, task: (r) => ({ size: r.noise(1) }) },
  'a label each, and edges': {
    memory: 6e9,
    task: (r, index) => ({
      labels: { command: `c${index}` },
      after: index < 20_000 ? [] : [`${r.below(index)}`],
    }),
  },
};

async function measure({ memory, task }, clock) {
  const r = random(1);
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now: clock.now });
  const cpuMs = () => (process.cpuUsage().user + process.cpuUsage().system) / 1000;
  const began = cpuMs();
  const hosts = Array.from({ length: HOSTS }, (_, index) => ({ id: `${index}`, slots: SLOTS, memory }));
  const dispatcher = forerun.dispatcher({ hosts });
  for (let index = 0; index < TASKS; index++)
    dispatcher.add({ id: `${index}`, job: `job${index % 20}`, ...task(r, index) });
  const [ends, seconds] = [new Float64Array(TASKS), new Float64Array(TASKS)];
  const running = new Heap(ends);
  let starts = 0;
  while (starts < STARTS) {
    for (const { id, host } of await dispatcher.next()) {
      seconds[id] = 10 * (1 + (id % 20)) * (1 + (host % 3)) * r.noise(0.2);
      ends[id] = clock.seconds + seconds[id];
      running.push(Number(id));
      starts++;
    }
    const id = running.pop();
    clock.seconds = ends[id];
    const usage = { peakMemory: 1.5e8 * (1 + (id % 20)) * r.noise(0.1) };
    await dispatcher.done(`${id}`, { seconds: seconds[id], usage });
  }
  const played = cpuMs();
  await dispatcher.forecast();
  const forecastMs = cpuMs() - played;
  await forerun.close();
  return {
    'ms a start': ((cpuMs() - forecastMs - began) / starts).toFixed(2),
    'ms a forecast': forecastMs.toFixed(0),
  };
}

export async function compare(only) {
  const table = {};
  for (const [name, shape] of Object.entries(SHAPES))
    if (!only || name.startsWith(only)) table[name] = await simulated((clock) => measure(shape, clock));
  console.table(table);
}
