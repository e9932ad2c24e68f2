// One measurement in a process of its own: node worker.js LIBRARY STORE TASK [ARGUMENT]. It says when it is ready,
// waits for the word to start, and sends back its figures.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';

const [library, address, task, argument] = process.argv.slice(2);
const { Forerun, TupleStore } = await import(library);
const store = await TupleStore.open(address);
const forerun = await Forerun.open({ store, probe: false });

const JOB_MS = 100;
const SECONDS = 4;
const someRun = () => ({ time: Date.now(), seconds: 1 + Math.random() });
const WRITES = {
  append: () => store.append('job', someRun()),
  record: () => forerun.record('job', someRun()),
  run: () => forerun.run('job', () => undefined),
};

/** The result of `work`, and the longest gap between the ticks of a 1 ms timer meanwhile. */
async function withStall(work) {
  let [last, stallMs] = [performance.now(), 0];
  const tick = () => ([stallMs, last] = [Math.max(stallMs, performance.now() - last), performance.now()]);
  const timer = setInterval(tick, 1);
  const result = await work();
  tick();
  clearInterval(timer);
  return { ...result, stallMs };
}

async function perSecond(call, callers = 1) {
  const start = performance.now();
  let count = 0;
  const loop = async () => {
    for (; performance.now() - start < 1000 * SECONDS; count++) await call();
  };
  await Promise.all(Array.from({ length: callers }, loop));
  return { perSecond: (1000 * count) / (performance.now() - start) };
}

async function burst(timed) {
  const runs = await Promise.all(Array.from({ length: Number(argument) }, timed));
  const times = runs.map(({ seconds }) => 1000 * seconds).sort((a, b) => a - b);
  return { medianMs: times[times.length >> 1], longestMs: times.at(-1) };
}

async function bareJob() {
  const start = performance.now();
  await setTimeout(JOB_MS);
  return { seconds: (performance.now() - start) / 1000 };
}

function* manyRuns() {
  for (let index = 0; index < Number(argument); index++) yield { job: 'job', run: someRun() };
}

const TASKS = {
  bare: () => withStall(() => burst(bareJob)),
  burst: () => withStall(() => burst(() => forerun.run('job', () => setTimeout(JOB_MS)))),
  predict: () => withStall(() => perSecond(() => forerun.predict('job'))),
  ...Object.fromEntries(
    Object.entries(WRITES).map(([name, write]) => [name, () => perSecond(write, Number(argument))]),
  ),
  async import() {
    const start = performance.now();
    await store.appendAll(manyRuns());
    return { seconds: (performance.now() - start) / 1000 };
  },
  /** Appends ten times a second until the next message. */
  async bystander() {
    let [done, longestMs] = [false, 0];
    process.once('message', () => (done = true));
    while (!done) {
      const start = performance.now();
      await WRITES.append();
      longestMs = Math.max(longestMs, performance.now() - start);
      await setTimeout(100);
    }
    return { longestMs };
  },
};

for (let run = 0; run < 30; run++) await forerun.record('job', someRun());
process.send('ready');
await once(process, 'message');
const figures = await TASKS[task]();
process.send({ ...figures, megabytes: process.resourceUsage().maxRSS / 1000 });
await forerun.close();
await store.close();
process.disconnect();
