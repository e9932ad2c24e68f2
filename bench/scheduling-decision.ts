// How long the scheduler takes among 1,000 hosts and 10,000 workloads.
//   npm run bench -- scheduling-decision
import { Affinity, type Outlook, Scheduler } from 'forerun';
import { Random } from '../src/core/random.js';
import { median, quantile } from '../src/core/statistics.js';
import { printTable } from './scheduling/tables.js';

const [HOSTS, WORKLOADS, KINDS] = [1000, 10_000, 20];
const random = new Random(1);
const rows: string[][] = [];

/** Times `action`, and not `prepare`. The first calls only warm it up. */
function time(name: string, calls: number, action: (call: number) => unknown, prepare = () => {}): void {
  const milliseconds: number[] = [];
  for (let call = -Math.ceil(calls / 5); call < calls; call++) {
    prepare();
    const start = performance.now();
    action(Math.abs(call));
    if (call >= 0) milliseconds.push(performance.now() - start);
  }
  rows.push([name, median(milliseconds).toFixed(2), quantile(milliseconds, 0.99).toFixed(2)]);
}

/** Hosts of 12 cores are 83 % full on average and demand is uncertain, so that none can be passed over cheaply. */
function outlookOf(workload: number): Outlook {
  const size = workload % HOSTS === 0 ? 3 : 2;
  const amounts = (scale: number) => ({ cpu: scale * size * random.next(), io: scale * 2e7 * random.next() });
  const ahead = [3, 60, 300, 600].map((aheadSeconds) => ({
    aheadSeconds,
    demand: amounts(1),
    spread: amounts(0.3),
  }));
  return { time: 0, demand: amounts(1), ahead, profile: 'cpu', floors: ['io'] };
}
const outlooks = Array.from({ length: WORKLOADS }, (_, workload) => outlookOf(workload));

for (const learnt of [false, true]) {
  const affinity = new Affinity();
  for (let pair = 0; learnt && pair < KINDS * KINDS; pair++) {
    const [job, neighbour] = [pair % KINDS, Math.floor(pair / KINDS)].map((kind) => ({ kind: `k${kind}` }));
    affinity.learn({ job: job!, neighbours: [neighbour!] }, 1 - 0.02 * random.next());
  }
  const scheduler = new Scheduler({ now: () => 0, affinity });
  for (let host = 0; host < HOSTS; host++)
    scheduler.setHost({ id: `h${host}`, capacity: { cpu: 12, io: 1.3e8 } });
  outlooks.forEach((_, id) =>
    scheduler.setWorkload({ id: `w${id}`, host: `h${id % HOSTS}`, kind: `k${random.below(KINDS)}` }),
  );
  const report = (id: number) => scheduler.report(`w${id}`, outlooks[id]!);
  const reportAll = () => outlooks.forEach((_, id) => report(id));
  reportAll();

  // Only workloads that do want to move, since a content one is answered without looking at other hosts.
  const movers = scheduler
    .workloads()
    .filter((id, index) => index % HOSTS < 30 && scheduler.decide(id).action === 'move');
  const decide = (call: number) => scheduler.decide(movers[call % movers.length]!);
  const suffix = learnt ? `, ${KINDS * KINDS} pairs learnt` : '';
  time(`one decision${suffix}`, 500, decide, () => report(random.below(WORKLOADS)));
  time(`one decision, all reports new${suffix}`, 20, decide, reportAll);
  time(`scoring every host for a new workload${suffix}`, 200, () =>
    scheduler.assess({ id: 'new', kind: 'k1' }),
  );
  time(`a plan for the cluster, all reports new${suffix}`, 20, () => scheduler.plan(), reportAll);
  if (!learnt) time('taking 10,000 reports', 25, reportAll);
}

printTable(['', 'median ms', '99th percentile ms'], rows);
