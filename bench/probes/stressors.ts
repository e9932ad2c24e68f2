import { availableParallelism } from 'node:os';
import { execa } from 'execa';

export type Stressor = 'cpu' | 'memory' | 'disk';

/** Should this process be killed, its stressors end by themselves after this long. */
const LONGEST_SECONDS = 120;

function commandFor(kind: Stressor, workers: number): string {
  if (kind === 'cpu') return `stress-ng --cpu ${workers} --cpu-method int64 --timeout ${LONGEST_SECONDS}`;
  if (kind === 'memory')
    return `stress-ng --stream ${workers} --stream-l3-size 32M --timeout ${LONGEST_SECONDS}`;
  const fio =
    'fio --name=load --thread --rw=randrw --bs=256k --direct=1 --size=64M --ioengine=libaio --iodepth=8';
  return `${fio} --numjobs=${workers} --time_based --runtime=${LONGEST_SECONDS}`;
}

/** Starts a neighbour with its files in `folder`, optionally on given CPUs, and gives the function that stops it. */
export function startStressor(
  kind: Stressor,
  folder: string,
  { workers = availableParallelism(), cpus }: { workers?: number; cpus?: string } = {},
): () => Promise<void> {
  const [program = '', ...args] = `${cpus ? `taskset -c ${cpus} ` : ''}${commandFor(kind, workers)}`.split(
    ' ',
  );
  const child = execa(program, args, { cwd: folder, reject: false, stdout: 'ignore' });
  let endedEarly = false;
  void child.then(() => (endedEarly = true));
  return async () => {
    if (endedEarly) throw new Error(`The ${kind} stressor did not keep running: ${(await child).message}`);
    child.kill('SIGTERM');
    await child;
  };
}
