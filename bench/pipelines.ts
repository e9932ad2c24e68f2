// Scores predictPipeline on recorded workflow executions, and times it.
// Usage: npm run bench -- pipelines [--data DIR], where DIR has a folder of WfCommons-derived JSON files for each workflow.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Forerun, type PipelineStep } from 'forerun';
import { graphOf } from '../src/advice/graph.js';
import { Simulator } from '../src/advice/simulator.js';
import { Random } from '../src/core/random.js';
import { mean, median } from '../src/core/statistics.js';

type Task = PipelineStep & { seconds: number };

const WORKERS = 16;
const UNSCORED_EXECUTIONS = 2;

/** The measured times on the workers, each free one taking the ready task that is first in `order`. */
function replay(tasks: Task[], order: string[]): { end: number; player: Simulator } {
  const indexes = new Map(tasks.map(({ id }, index) => [id, index]));
  const waiting = order.map((id) => indexes.get(id)!);
  const { next } = graphOf(tasks);
  const player = new Simulator({ count: tasks.length, waiting, running: [], next }, [{ slots: WORKERS }]);
  return { end: player.play((task) => tasks[task]!.seconds), player };
}

async function scoreFamily(folder: string): Promise<Record<string, number>> {
  const forerun = await Forerun.open({ store: ':memory:', probe: false });
  const rows: Record<string, number>[] = [];
  let last = { end: 0, tasks: 0 };
  for (const [number, execution] of readdirSync(folder).sort().entries()) {
    const { tasks } = JSON.parse(readFileSync(join(folder, execution), 'utf8')) as { tasks: Task[] };
    const listed = replay(
      tasks,
      tasks.map(({ id }) => id),
    ).end;
    const before = await forerun.predictPipeline(tasks, { workers: WORKERS });
    const { end, player } = replay(tasks, before?.order ?? tasks.map(({ id }) => id));
    const record = async (test: (ending: number) => boolean): Promise<void> => {
      for (const [index, { job, seconds, size }] of tasks.entries())
        if (test(player.ends[index]!))
          await forerun.record(job, { seconds: seconds || 0.001, size, execution });
    };

    const third = end / 3;
    await record((ending) => ending <= third);
    const now = Date.now();
    const underWay = tasks.map((task, index) => ({
      ...task,
      done: player.ends[index]! <= third,
      startedAt: player.starts[index]! <= third ? now - 1000 * (third - player.starts[index]!) : undefined,
    }));
    const during = await forerun.predictPipeline(underWay, { workers: WORKERS });
    await record((ending) => ending > third);

    const error = (predicted: number, truth: number): number => Math.abs(Math.log(predicted / truth));
    if (number >= UNSCORED_EXECUTIONS)
      rows.push({
        forerun: error(before!.seconds, end),
        'in range': Number(before!.low <= end && end <= before!.high),
        'high / low': Math.log(before!.high / before!.low),
        last: error(last.end, listed),
        'last, scaled': error((last.end * tasks.length) / last.tasks, listed),
        sooner: 1 - end / listed,
        'after a third': error(third + during!.seconds, end),
        'then in range': Number(during!.low <= end - third && end - third <= during!.high),
      });
    last = { end: listed, tasks: tasks.length };
  }
  await forerun.close();
  return meansOf(rows);
}

function meansOf(rows: Record<string, number>[]): Record<string, number> {
  return Object.fromEntries(Object.keys(rows[0]!).map((name) => [name, mean(rows.map((row) => row[name]!))]));
}

/** Ten layers of steps, each waiting for three of the layer before. */
async function time(count: number, withExecutions: boolean): Promise<number> {
  const forerun = await Forerun.open({ store: ':memory:', probe: false });
  const random = new Random(1);
  const width = count / 10;
  const steps = Array.from({ length: count }, (_, index) => {
    const layer = Math.floor(index / width);
    const after = layer === 0 ? [] : [0, 1, 2].map(() => String((layer - 1) * width + random.below(width)));
    return { id: String(index), job: `layer ${layer}`, after, size: Math.exp(random.normal()) };
  });
  for (let run = 0; run < 2000; run++) {
    const { job, size } = steps[random.below(count)]!;
    const execution = withExecutions ? String(Math.floor(run / 100)) : undefined;
    await forerun.record(job, { seconds: size * Math.exp(0.2 * random.normal()), size, execution });
  }
  const times = [];
  for (let round = 0; round < 5; round++) {
    const start = performance.now();
    await forerun.predictPipeline(steps, { workers: WORKERS });
    times.push(performance.now() - start);
  }
  await forerun.close();
  return median(times);
}

const { data } = parseArgs({ options: { data: { type: 'string' } } }).values;
if (data) {
  const families: Record<string, Record<string, number>> = {};
  for (const family of readdirSync(data)) families[family] = await scoreFamily(join(data, family));
  families.mean = meansOf(Object.values(families));
  for (const row of Object.values(families)) {
    row['high / low'] = Math.exp(row['high / low']!);
    for (const name in row) row[name] = Number(row[name]!.toFixed(3));
  }
  console.table(families);
} else {
  for (const count of [1000, 10_000])
    for (const withExecutions of [true, false])
      console.log(
        `${count} steps, runs ${withExecutions ? 'with' : 'without'} executions: ${(await time(count, withExecutions)).toFixed(0)} ms`,
      );
}
