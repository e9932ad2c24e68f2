// Runs a small pipeline of real commands on two workers, several times over. forerun says which step to start,
// what to ask for, and when it will all be done.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Forerun, type PipelineStep } from 'forerun';

type Step = PipelineStep & { script: string };

const WORKERS = 2;
const EXECUTIONS = 8;

function stepsFor(rows: number): Step[] {
  const compress = (level: string): Step => ({
    id: `gzip -${level}`,
    job: 'compress',
    after: ['sort'],
    labels: { level },
    script: `gzip -${level} < sorted > sorted.${level}.gz`,
  });
  const steps: Step[] = [
    { id: 'extract', job: 'extract', script: `seq ${rows} | shuf > rows` },
    { id: 'checksum', job: 'checksum', after: ['extract'], script: 'cksum rows > sum' },
    { id: 'sort', job: 'sort', after: ['extract'], script: 'sort -n rows > sorted' },
    compress('1'),
    compress('9'),
    { id: 'pack', job: 'pack', after: ['checksum', 'gzip -1', 'gzip -9'], script: 'tar cf all.tar sum *.gz' },
  ];
  return steps.map((step) => ({ ...step, size: rows }));
}

const forerun = await Forerun.open({ store: ':memory:' });
const cwd = await mkdtemp(join(tmpdir(), 'pipeline-'));

/** Runs a step within the recommended time, and again with more if that runs out. */
async function launch(step: Step, execution: string, log: (line: string) => void): Promise<void> {
  const { id, job, size, labels, script } = step;
  let request = await forerun.recommend(job, { size, labels });
  for (;;) {
    const { seconds, memory, cores } = request;
    log(`  start ${id}, asking for ${JSON.stringify({ seconds, memory, cores })}`);
    const options = { size, labels, execution, cwd, timeoutSeconds: seconds };
    const attempt = await forerun.runCommand(job, ['sh', '-c', script], options);
    if (attempt.outcome === 'ok') return;
    if (attempt.outcome !== 'timeout') throw new Error(`${id} failed`);
    request = await forerun.recommend(job, { size, labels, after: attempt });
  }
}

async function execute(steps: Step[], execution: string, log: (line: string) => void): Promise<void> {
  const byId = new Map(steps.map((step) => [step.id, step]));
  const running = new Set<Promise<void>>();
  while (steps.some(({ done }) => !done)) {
    const forecast = await forerun.predictPipeline(steps, { workers: WORKERS, execution });
    if (forecast)
      log(
        `ends in ${forecast.seconds.toFixed(2)} s (${forecast.low.toFixed(2)} to ${forecast.high.toFixed(2)})`,
      );
    for (const step of forecast?.order.map((id) => byId.get(id)!) ?? steps) {
      const isReady = step.startedAt === undefined && (step.after ?? []).every((id) => byId.get(id)!.done);
      if (!isReady || running.size === WORKERS) continue;
      step.startedAt = Date.now();
      const ending = launch(step, execution, log).then(() => {
        step.done = true;
        running.delete(ending);
      });
      running.add(ending);
    }
    if (running.size > 0) await Promise.race(running);
  }
}

try {
  console.log(`Learning from ${EXECUTIONS} executions…`);
  for (let number = 0; number < EXECUTIONS; number++)
    await execute(stepsFor(100_000 * (1 + (number % 4))), `night ${number}`, () => {});
  const start = performance.now();
  const elapsed = (): string => `${((performance.now() - start) / 1000).toFixed(2)} s`;
  await execute(stepsFor(500_000), 'tonight', (line) => console.log(`${elapsed()}  ${line}`));
  console.log(`${elapsed()}  done`);
} finally {
  await forerun.close();
  await rm(cwd, { recursive: true });
}
