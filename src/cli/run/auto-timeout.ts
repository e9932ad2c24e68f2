// `--timeout auto`. Ending a healthy run loses all its work, while a stuck one only costs the wait. So a run past its
// limit is left alone for as long as it is doing something.
import { formatDuration } from '../../core/format.js';
import type { RunningCommand, Sample } from '../../jobs/command/started.js';

/** A run is stuck once it has been idle for a minute, or for a tenth of its limit if that is longer. */
const LEAST_IDLE_SECONDS = 60;
const IDLE_PER_LIMIT = 0.1;
/** The timers of a hung program use less than this in that time. */
const IDLE_CPU_SECONDS = 0.05;
const IDLE_IO_BYTES = 4096;

/** When even a busy run is ended, since it may be in an endless loop. */
export function ceilingOf(limitSeconds: number): number {
  return Math.max(10 * limitSeconds, 3600);
}

/** Gives what to call with each sample of the run. */
export function endWhenStuck(
  limitSeconds: number,
  warn: (message: string) => void,
): (command: RunningCommand) => void {
  const idleSeconds = Math.max(LEAST_IDLE_SECONDS, IDLE_PER_LIMIT * limitSeconds);
  let active: Sample = { seconds: 0 };
  let stage: 'in time' | 'late' | 'ended' = 'in time';
  return (command) => {
    const change = (key: keyof Sample): number => Math.abs((command[key] ?? Infinity) - (active[key] ?? 0));
    // What cannot be seen, such as a daemon's work, may be going on.
    if (
      change('cpuSeconds') > IDLE_CPU_SECONDS ||
      change('ioBytes') > IDLE_IO_BYTES ||
      change('clientSeconds') > 0
    )
      active = { ...command };
    if (command.seconds < limitSeconds || stage === 'ended') return;
    if (stage === 'in time')
      warn(
        `is past its limit of ${formatDuration(limitSeconds)}. It will be ended once it has used no CPU or disk ` +
          `for ${formatDuration(idleSeconds)}, or after ${formatDuration(ceilingOf(limitSeconds))} in all`,
      );
    stage = change('seconds') < idleSeconds ? 'late' : 'ended';
    if (stage === 'late') return;
    warn(`is being ended: it has used no CPU or disk for ${formatDuration(change('seconds'))}`);
    command.timeOut();
  };
}
