// Runs a small pipeline of real commands as a batch, several times over. forerun learns what each needs, starts the
// critical path first, and says when all will be done.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type BatchProgress, type BatchTask, Forerun } from 'forerun';

const EARLIER_NIGHTS = 6;

function tasksFor(rows: number): BatchTask[] {
  const tasks: BatchTask[] = [
    { id: 'extract', command: `seq ${rows} | shuf > rows` },
    { id: 'checksum', command: 'cksum rows > sum', after: ['extract'] },
    { id: 'sort', command: 'sort -n rows > sorted', after: ['extract'] },
    ...['1', '9'].map((level) => ({
      id: `gzip -${level}`,
      command: `gzip -${level} < sorted > sorted.${level}.gz`,
      after: ['sort'],
      labels: { level },
    })),
    { id: 'pack', command: 'tar cf all.tar sum *.gz', after: ['checksum', 'gzip -1', 'gzip -9'] },
  ];
  // The inputs are made on the way, so their size is given.
  return tasks.map((task) => ({ ...task, size: rows }));
}

const forerun = await Forerun.open({ store: ':memory:' });
const cwd = await mkdtemp(join(tmpdir(), 'batch-'));

function show({ type, id, forecast }: BatchProgress): void {
  if (id) console.log(`  ${type} ${id}`);
  else if (forecast)
    console.log(
      `${forecast.seconds.toFixed(2)} s left (${forecast.low.toFixed(2)} to ${forecast.high.toFixed(2)})`,
    );
}

try {
  console.log(`Learning from ${EARLIER_NIGHTS} nights…`);
  for (let night = 0; night < EARLIER_NIGHTS; night++)
    await forerun.batch(tasksFor(200_000 * (1 + (night % 3))), { cwd });
  const { ok, seconds } = await forerun.batch(tasksFor(1_000_000), { cwd, workers: 2, onProgress: show });
  if (!ok) throw new Error('A task failed');
  console.log(`Done in ${seconds.toFixed(2)} s`);
} finally {
  await forerun.close();
  await rm(cwd, { recursive: true });
}
