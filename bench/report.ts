// The time for a report of 20 workloads with 10,000 samples of three resources each.
// usage: report [OTHER_BUILD] where OTHER_BUILD is the folder of another built release, to measure beside this one
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Random } from '../src/core/random.js';
import * as own from '../src/index.js';

const builds = new Map([['this build', own]]);
for (const folder of process.argv.slice(2))
  builds.set(folder, (await import(pathToFileURL(join(folder, 'dist/index.js')).href)) as typeof own);

for (const [name, { TupleStore, renderReport }] of builds) {
  const store = await TupleStore.open(':memory:');
  const random = new Random(1);
  for (let workload = 0; workload < 20; workload++) {
    const wave = (step: number, period: number): number =>
      2 + Math.sin(step / period + workload) + random.next();
    const samples = Array.from({ length: 10_000 }, (_, step) => ({
      time: 1.7e12 + 10_000 * step,
      cpu: wave(step, 40),
      io: 1e6 * wave(step, 90),
      memory: 1e9 * wave(step, 500),
    }));
    await store.appendSamples(`workload ${workload}`, samples);
  }
  const [start, before] = [performance.now(), process.cpuUsage()];
  await renderReport(store);
  const { user, system } = process.cpuUsage(before);
  const seconds = (performance.now() - start) / 1000;
  console.log(`${name}: ${seconds.toFixed(1)} s, ${((user + system) / 1e6).toFixed(1)} s of CPU time`);
  await store.close();
}
