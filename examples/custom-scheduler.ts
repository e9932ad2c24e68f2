// A scheduler of your own, built on the dispatcher. Three hosts are imitated with timers: one is slow, one breaks down,
// and two copies on one host slow each other. The dispatcher is told none of that.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Assignment, Forerun } from 'forerun';

const PACES: Record<string, number> = { fast: 1, slow: 3, flaky: 1 };
const MEGABYTE = 2 ** 20;

const forerun = await Forerun.open({ store: ':memory:', probe: false });
const dispatcher = forerun.dispatcher({
  hosts: Object.keys(PACES).map((id) => ({ id, slots: 3, memory: 1000 * MEGABYTE })),
  retries: 2,
  onGiveUp: ({ reason }) => console.log(reason),
});
for (let part = 0; part < 60; part++) {
  dispatcher.add({ id: `copy ${part}`, job: 'copy' });
  dispatcher.add({ id: `encode ${part}`, job: 'encode', after: [`copy ${part}`] });
}

const began = performance.now();
const seconds = (): number => (performance.now() - began) / 1000;
const copies = new Map<string, number>();
const counts: Record<string, { succeeded: number; failed: number }> = {};

/** Here you would hand the task to your own workers. */
async function launch({ id, host }: Assignment): Promise<void> {
  const isCopy = id.startsWith('copy');
  const fails = host === 'flaky' && seconds() > 1.5;
  const others = copies.get(host) ?? 0;
  copies.set(host, others + Number(isCopy));
  await sleep(fails ? 5 : PACES[host]! * (isCopy ? 60 * (1 + others) : 200));
  copies.set(host, copies.get(host)! - Number(isCopy));
  (counts[host] ??= { succeeded: 0, failed: 0 })[fails ? 'failed' : 'succeeded']++;
  const usage = { peakMemory: (isCopy ? 50 : 400) * MEGABYTE };
  await dispatcher.done(id, fails ? { outcome: 'failed' } : { usage });
}

const running = new Set<Promise<unknown>>();
for (let reported = 0; dispatcher.waiting + dispatcher.running > 0;) {
  for (const assignment of await dispatcher.next()) {
    const task: Promise<unknown> = launch(assignment).finally(() => running.delete(task));
    running.add(task);
  }
  if (seconds() >= reported + 1) {
    reported = seconds();
    const end = await dispatcher.forecast();
    const at = (left: number): string => (reported + left).toFixed(1);
    if (end)
      console.log(
        `At ${at(0)} s: the end is expected at ${at(end.seconds)} s (${at(end.low)} to ${at(end.high)})`,
      );
  }
  await Promise.race([...running, sleep(250)]);
}
console.log(`All done at ${seconds().toFixed(1)} s`);
console.table(counts);
await forerun.close();
