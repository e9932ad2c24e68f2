// How long replica advice takes as the backlog grows.
//   npm run bench -- advice-speed
import { Random } from '../src/core/random.js';
import { median } from '../src/core/statistics.js';
import { type QueuedJobs, ReplicaAdvisor, RuntimeModel } from 'forerun';
import { printTable } from './scheduling/tables.js';

const CALLS = 15;
const random = new Random(1);
const model = new RuntimeModel();
for (let run = 0; run < 100; run++) await model.learn({ seconds: 10 * Math.exp(0.3 * random.normal()) });
const prediction = model.predict({});

function row(name: string, queued: QueuedJobs[]): string[] {
  const advisor = new ReplicaAdvisor({ now: () => 0, maxReplicas: 1000 });
  let needed = 0;
  const times = Array.from({ length: CALLS }, () => {
    const start = performance.now();
    needed = advisor.advise({ queued }, { replicas: 10, deadlineSeconds: 3600 })!.needed;
    return performance.now() - start;
  });
  return [name, String(needed), median(times).toFixed(1)];
}

const ownDeadlines = Array.from({ length: 1000 }, (_, job) => ({ prediction, deadlineSeconds: 60 + job }));
printTable(
  ['backlog', 'replicas', 'median ms'],
  [
    ...[100, 1000, 10_000, 100_000, 10_000_000].map((count) =>
      row(`${count.toLocaleString('en')} like jobs`, [{ prediction, count }]),
    ),
    row('1,000 jobs with their own deadlines', ownDeadlines),
  ],
);
