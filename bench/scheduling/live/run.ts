import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { execa } from 'execa';
import { allowedCpus } from '../../../src/act/cpu-sets.js';
import { collectProcessTree, CpuSetMover, type Mover, type Outlook, Rebalancer, Scheduler } from 'forerun';
import { median } from '../../../src/core/statistics.js';
import { HOSTS, MOVE_DELAY_SECONDS, type Start, STEP_SECONDS } from './jobs.js';
import type { LivePolicy } from './policies.js';

export interface Input {
  path: string;
  bytesPerSecond: number;
}

export interface LiveResult {
  /** The sum of the jobs' run times. */
  seconds: number;
  moves: number;
  /** What watching, deciding and the benchmark itself took, on the same two cores. */
  ownCpuSeconds: number;
}

const SAMPLE_BYTES = 8e6;

/** Writes the file that the jobs compress, with enough in it for the longest phase, and times gzip unless told its speed. */
export async function prepareInput(path: string, knownSpeed?: number): Promise<Input> {
  const write = (bytes: number) => writeFileSync(path, randomBytes(Math.ceil(bytes / 2)).toString('hex'));
  write(SAMPLE_BYTES);
  const speeds = knownSpeed ? [knownSpeed] : [];
  while (!knownSpeed && speeds.length < 3) {
    speeds.push((1000 * SAMPLE_BYTES) / (await execa('gzip', ['-c', path], { stdout: 'ignore' })).durationMs);
  }
  write(3 * median(speeds));
  return { path, bytesPerSecond: median(speeds) };
}

/** Runs the jobs once. Without a policy nothing watches them, so that watching counts against the policies. */
export async function runLive(
  input: Input,
  starts: Start[],
  policy?: LivePolicy,
  onOutlook?: (job: string, outlook: Outlook) => void,
): Promise<LiveResult> {
  const cpus = allowedCpus();
  const sets = new CpuSetMover({
    hosts: Object.fromEntries(HOSTS.map((host, index) => [host, [cpus[index]!]])),
  });
  const mover: Mover = {
    move: (move, options) => sleep(1000 * MOVE_DELAY_SECONDS).then(() => sets.move(move, options)),
  };
  const scheduler = new Scheduler({ now: Date.now, ...policy?.options });
  for (const host of sets.hosts()) scheduler.setHost(host);
  const result: LiveResult = { seconds: 0, moves: 0, ownCpuSeconds: 0 };
  const rebalancer = new Rebalancer({ scheduler, mover, dryRun: false, onEvent: () => result.moves++ });
  const acting: Promise<unknown>[] = [];
  const cpuAtStart = process.cpuUsage();

  const runJob = async ({ job, phases, host, afterSeconds }: Start) => {
    await sleep(1000 * afterSeconds);
    const script = phases.map((phase) =>
      'wait' in phase
        ? `sleep ${phase.wait}`
        : `head -c ${Math.round(phase.work * input.bytesPerSecond)} "$0" | gzip`,
    );
    const cpu = String(cpus[HOSTS.indexOf(host)]);
    const child = execa('taskset', ['-c', cpu, 'sh', '-ec', script.join('; '), input.path], {
      stdio: 'ignore',
    });
    let watching: Promise<void> | undefined;
    if (policy) {
      await sets.attach(job, child.pid!, host);
      scheduler.setWorkload({ id: job, host });
      watching = policy.monitor(job).watch(collectProcessTree(child.pid!, { stepSeconds: STEP_SECONDS }), {
        onOutlook(outlook) {
          onOutlook?.(job, outlook);
          if (scheduler.report(job, outlook) && !policy.onNotice) acting.push(rebalancer.step());
        },
        onEvent() {
          const decision = policy.onNotice && scheduler.hostOf(job) ? scheduler.decide(job) : undefined;
          if (decision?.action === 'move') acting.push(rebalancer.carryOut(decision));
        },
      });
    }
    const { durationMs } = await child;
    result.seconds += durationMs / 1000;
    scheduler.removeWorkload(job);
    await watching;
  };
  await Promise.all(starts.map(runJob));
  await Promise.all(acting);
  const { user, system } = process.cpuUsage(cpuAtStart);
  return { ...result, ownCpuSeconds: (user + system) / 1e6 };
}
