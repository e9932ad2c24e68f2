// The predicted end of recorded runs, at their start and at a quarter, a half and three quarters of their time. The
// score is 100 × the log error. Each job's first five runs are not scored.   npm run bench -- progress [FILE…]
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { mean, median } from '../src/core/statistics.js';
import {
  type CpuTrace,
  Forerun,
  type Learner,
  OnlineRegressor,
  ProgressiveNet,
  SlidingWindowTrainer,
  type Tuple,
} from '../src/index.js';

type Recorded = Tuple & { job: string; time: number; cpuSeconds: number; ticks: CpuTrace };

const SHARES = [0.25, 0.5, 0.75];
/** With batches of five runs, so that they have a model by the first run that is scored. */
const PUBLISHED = { lasso: SlidingWindowTrainer, sgd: OnlineRegressor, progressive: ProgressiveNet };

async function score(file: string): Promise<void> {
  const runs = readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as Recorded);
  let now = 0;
  const forerun = await Forerun.open({ store: ':memory:', probe: false, now: () => now });
  const scores: Record<string, { start: number[]; running: number[]; 'in range': number[] }> = {};
  const of = (name: string) => (scores[name] ??= { start: [], running: [], 'in range': [] });
  const jobs: Record<string, { past: Recorded[]; learners: Learner[] }> = {};
  const tickets = new Map<Recorded, Awaited<ReturnType<Forerun['start']>>>();

  // Runs overlap, so their starts and ends are played in the order of time.
  const events = runs.flatMap((run) =>
    [0, 1].map((end) => ({ run, end, at: run.time + 1000 * end * run.seconds })),
  );
  for (const { run, end, at } of events.sort((a, b) => a.at - b.at)) {
    const { job, size, probe, signals, seconds, cpuSeconds } = run;
    const cpuTrace = run.ticks.flatMap(([elapsed, cpu]): CpuTrace =>
      elapsed < seconds ? [[elapsed, cpu]] : [],
    );
    const { past, learners } = (jobs[job] ??= {
      past: [],
      learners: Object.values(PUBLISHED).map((Kind) => new Kind({ batchSize: 5 })),
    });
    now = at;
    if (end) {
      await forerun.finish(tickets.get(run)!, { seconds, usage: { cpuSeconds, cpuTrace } });
      for (const learner of learners) await learner.learn({ size, probe, seconds });
      past.push(run);
      continue;
    }
    const ticket = await forerun.start(job, { size, probe, signals });
    tickets.set(run, ticket);
    if (past.length < 5) continue;
    const error = (guess: number): number => Math.abs(Math.log(guess / seconds));
    const usual = (value: (each: Recorded) => number): number =>
      (size ?? 1) * median(past.slice(-5).map((each) => value(each) / (each.size ?? 1)));
    of('forerun').start.push(error((await forerun.predict(job, { size, probe, signals }))!.quantile(0.5)));
    of('median of the last 5').start.push(error(usual((each) => each.seconds)));
    learners.forEach((learner, index) =>
      of(`published ${Object.keys(PUBLISHED)[index]}`).start.push(
        error(learner.predict({ size, probe })!.quantile(0.5)),
      ),
    );
    for (const share of SHARES) {
      const seen = cpuTrace.slice(0, cpuTrace.findIndex(([elapsed]) => elapsed >= share * seconds) + 1);
      if (seen.length === 0) continue;
      const [elapsed, cpu] = seen.at(-1)!;
      now = at + 1000 * elapsed;
      for (const [name, options] of [
        ['forerun', { cpuTrace: seen }],
        ['forerun, wall time alone', {}],
      ] as const) {
        const left = (await forerun.timeLeft(ticket, options))!;
        of(name).running.push(error(elapsed + left.seconds));
        of(name)['in range'].push(+(left.low <= seconds - elapsed && seconds - elapsed <= left.high));
      }
      const byWall = Math.max(
        elapsed,
        usual((each) => each.seconds),
      );
      const cpuShare = cpu / usual((each) => each.cpuSeconds);
      of('median of the last 5').running.push(error(byWall));
      of('elapsed / share of usual CPU time').running.push(
        error(cpuShare < 0.2 ? byWall : elapsed / Math.min(1, cpuShare)),
      );
    }
  }
  await forerun.close();
  const shown = (values: number[]): number | string =>
    values.length > 0 ? +(100 * mean(values)).toFixed(1) : '';
  console.log(
    `${basename(file)}: ${runs.length} runs, median ${median(runs.map(({ seconds }) => seconds)).toFixed(0)} s`,
  );
  console.table(
    Object.entries(scores).map(([method, lists]) => ({
      method,
      ...Object.fromEntries(Object.entries(lists).map(([name, values]) => [name, shown(values)])),
    })),
  );
}

const files = process.argv.slice(2);
for (const file of files.length > 0
  ? files
  : ['busy-vm', 'long-jobs'].map((name) => join(import.meta.dirname, `progress/${name}.jsonl`)))
  await score(file);
