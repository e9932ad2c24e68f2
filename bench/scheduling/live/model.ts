import { type Move, type Outlook, Scheduler } from 'forerun';
import { HOSTS, MOVE_DELAY_SECONDS, type Start, STEP_SECONDS } from './jobs.js';
import type { LivePolicy } from './policies.js';

const TICKS_PER_STEP = 5;
const TICK_SECONDS = STEP_SECONDS / TICKS_PER_STEP;

/** The live benchmark with cores shared equally and no overheads, in which policies can be tuned in seconds. */
export function runModel(
  starts: Start[],
  policy?: LivePolicy,
  onOutlook?: (job: string, outlook: Outlook) => void,
) {
  let time = 0;
  const scheduler = new Scheduler({ now: () => 1000 * time, ...policy?.options });
  for (const id of HOSTS) scheduler.setHost({ id, capacity: { cpu: 1 } });
  const jobs = starts.map((start) => ({
    ...start,
    phases: start.phases.map((phase) => ({
      works: 'work' in phase,
      left: 'work' in phase ? phase.work : phase.wait,
    })),
    monitor: policy?.monitor(start.job),
    ticks: 0,
    busyTicks: 0,
    landing: undefined as { time: number; move: Move } | undefined,
  }));
  const result = { seconds: 0, moves: 0 };
  const begin = (move: Move) => {
    scheduler.beginMove(move);
    jobs.find(({ job }) => job === move.workload)!.landing = { time: time + MOVE_DELAY_SECONDS, move };
    result.moves++;
  };

  for (; jobs.some(({ phases }) => phases.length > 0); time += TICK_SECONDS) {
    const live = jobs.filter(({ afterSeconds, phases }) => afterSeconds <= time && phases.length > 0);
    const workingOn = live.filter(({ phases }) => phases[0]!.works).map(({ host }) => host);
    for (const one of live) {
      const { job, host, phases } = one;
      if (one.ticks++ === 0) scheduler.setWorkload({ id: job, host });
      result.seconds += TICK_SECONDS;
      const phase = phases[0]!;
      if (phase.works) one.busyTicks++;
      phase.left -= TICK_SECONDS / (phase.works ? workingOn.filter((other) => other === host).length : 1);
      if (phase.left < 1e-9) phases.shift();
      if (phases.length === 0) scheduler.removeWorkload(job);
      if (one.landing && (one.landing.time <= time || phases.length === 0)) {
        scheduler.completeMove(job);
        [one.host, one.landing] = [one.landing.move.to, undefined];
      }
      if (!one.monitor || phases.length === 0 || one.ticks % TICKS_PER_STEP !== 0) continue;
      const { outlook, event } = one.monitor.push({
        time: 1000 * time,
        cpu: one.busyTicks / TICKS_PER_STEP,
        waiting: 0,
      });
      one.busyTicks = 0;
      onOutlook?.(job, outlook);
      scheduler.report(job, outlook);
      if (!policy!.onNotice) scheduler.plan().forEach(begin);
      const decision = policy!.onNotice && event ? scheduler.decide(job) : undefined;
      if (decision?.action === 'move') begin(decision);
    }
  }
  return result;
}
