// Times jobs without the time that this process was stopped, as by Ctrl-Z. A process is not told when it stops, only
// when it continues, so the stop is measured as the gap in a heartbeat.
import { setImmediate } from 'node:timers/promises';

const BEAT_MS = 100;

let users = 0;
let heartbeat: NodeJS.Timeout | undefined;
let lastBeat = { at: 0, cpuMs: 0 };
/** The latest gap in which the process used no CPU, until SIGCONT shows it to have been a stop. */
let gap: { endedAt: number; ms: number } | undefined;
let stoppedMs = 0;

function beat(): void {
  const { user, system } = process.cpuUsage();
  const now = { at: performance.now(), cpuMs: (user + system) / 1000 };
  const idleMs = now.at - lastBeat.at - (now.cpuMs - lastBeat.cpuMs) - BEAT_MS;
  if (idleMs > BEAT_MS) gap = { endedAt: now.at, ms: idleMs };
  else if (gap && now.at - gap.endedAt > BEAT_MS) gap = undefined;
  lastBeat = now;
}

/** The heartbeat outlasts a job by one beat, since starting it for each of many short jobs would slow them. */
function beatOrEnd(): void {
  if (users > 0) return beat();
  clearInterval(heartbeat);
  heartbeat = undefined;
  process.off('SIGCONT', onContinue);
}

function onContinue(): void {
  beat();
  stoppedMs += gap?.ms ?? 0;
  gap = undefined;
}

/** A job's running time. */
export class Stopwatch {
  readonly #start: number;
  readonly #stoppedBefore = stoppedMs;

  constructor() {
    if (users++ === 0) {
      if (!heartbeat || performance.now() - lastBeat.at > BEAT_MS) beat();
      gap = undefined;
      if (!heartbeat) process.on('SIGCONT', onContinue);
      heartbeat ??= setInterval(beatOrEnd, BEAT_MS).unref();
    }
    this.#start = performance.now();
  }

  get seconds(): number {
    return this.#secondsAt(performance.now());
  }

  /** The final time. Call it once. */
  async stop(): Promise<number> {
    const end = performance.now();
    if (end - lastBeat.at > 2 * BEAT_MS) beat();
    // A job can end in the moment after a stop, before the event loop has delivered the signal.
    for (let turn = 0; gap && turn < 2; turn++) await setImmediate();
    users--;
    return this.#secondsAt(end);
  }

  #secondsAt(end: number): number {
    return Math.max(0, end - this.#start - (stoppedMs - this.#stoppedBefore)) / 1000;
  }
}
