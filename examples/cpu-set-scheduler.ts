// Starts two busy processes on one CPU, sees them clash, and moves one to another CPU. Needs Linux and taskset.
import { spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { collectProcessTree, CpuSetMover, Monitor, Rebalancer, Scheduler, TupleStore } from 'forerun';

const store = await TupleStore.open(':memory:');
const mover = new CpuSetMover();
// These jobs last seconds, so the scheduler looks seconds ahead.
const scheduler = new Scheduler({ now: Date.now, lookaheadSeconds: 3, moveSeconds: 0, moveCostSeconds: 0.3 });
for (const host of mover.hosts()) scheduler.setHost(host);
const rebalancer = new Rebalancer({
  scheduler,
  mover,
  dryRun: false,
  onEvent: (workload, event) => store.appendEvent(workload, event),
});

/** Hashes for five seconds, and says how far it got in each. */
const HASHER = `
  const rounds = [0, 0, 0, 0, 0];
  for (let second; (second = Math.floor(process.uptime())) < 5; rounds[second]++)
    require('node:crypto').pbkdf2Sync('a', 'b', 1000, 32, 'sha256');
  console.log(process.argv[1], 'rounds in each second:', rounds.join(' '));`;

async function run(id: string, host: string): Promise<void> {
  const pid = spawn(process.execPath, ['-e', HASHER, id], { stdio: 'inherit' }).pid!;
  await mover.attach(id, pid, host);
  scheduler.setWorkload({ id, host });
  // With a trained classifier, `new Monitor({ predictor: classifier.track() })` sees a clash before it starts.
  await new Monitor().watch(collectProcessTree(pid, { stepSeconds: 0.25 }), {
    onOutlook: (outlook) => scheduler.report(id, outlook),
    onEvent: (event) => store.appendEvent(id, event),
  });
  scheduler.removeWorkload(id);
  mover.detach(id);
}

const names = ['left', 'right'];
const jobs = Promise.all(names.map((id) => run(id, scheduler.hosts()[0]!)));
await sleep(2000);
for (const id of scheduler.workloads()) console.log(`${id}: ${scheduler.decide(id).reason}`);
while (scheduler.workloads().length > 0) {
  for (const { status, move } of await rebalancer.step())
    console.log(`${move.workload} to ${move.to}: ${status}`);
  await sleep(250);
}
await jobs;

for (const id of names) {
  const events = await store.readEvents(id);
  console.log(
    `${id} stored: ${events.map((event) => (event.type === 'move' ? `move to ${event.to}` : `profile ${event.profile}`)).join(', ')}`,
  );
}
await store.close();
