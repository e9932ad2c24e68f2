import { setImmediate } from 'node:timers/promises';
import type { Controller, Policy, World } from './policies.js';
import {
  CYCLE_SECONDS,
  HISTORY_SECONDS,
  HOSTS,
  isBusy,
  MOVE,
  SOLO_SECONDS,
  STEP_SECONDS,
  type Trial,
  WORKERS,
} from './scenarios.js';

export interface Result {
  /** The sum of the jobs' run times. */
  seconds: number;
  moves: number;
}

/** The kernel counts CPU time in these. */
const TICK_SECONDS = 0.01;
const ticksIn = (seconds: number) => Math.round(seconds / TICK_SECONDS);

/** A trial with every CPU shared equally among its tasks, and no overheads. */
export class Simulation implements World {
  #tick = 0;
  #jobs: ReturnType<Simulation['newJobs']> = [];
  readonly #used = HOSTS.map(() => 0);

  constructor(readonly trial: Trial) {}

  now = () => 1000 * TICK_SECONDS * this.#tick;

  hosts = {
    read: async () =>
      HOSTS.map((id, index) => {
        const [ticks] = this.#used.splice(index, 1, 0);
        return { id, capacity: { cpu: 1 }, use: { cpu: ticks! / ticksIn(STEP_SECONDS) } };
      }),
  };

  jobs = {
    read: async () =>
      this.#jobs.map((job) => {
        const ran = Math.floor(job.ran);
        const use = { cpu: ran / ticksIn(STEP_SECONDS), waiting: job.waited / ticksIn(STEP_SECONDS) };
        [job.ran, job.waited] = [job.ran - ran, 0];
        return { id: job.id, kind: 'job', host: job.host, use };
      }),
  };

  mover = {
    move: ({ workload, to }: { workload: string; to: string }) =>
      new Promise<void>((landed) => {
        const job = this.#jobs.find(({ id }) => id === workload)!;
        job.move = { to, landed, stopsAt: this.#tick + ticksIn(MOVE.delaySeconds) };
      }),
  };

  newJobs(prefix: string, soloSeconds: number) {
    return this.trial.jobs.map(({ id, host, busyShare }) => ({
      id: prefix + id,
      host,
      workTicks: ticksIn(busyShare * CYCLE_SECONDS),
      /** Ticks of work and sleep done, which would be its age if it were alone. */
      progress: 0,
      length: ticksIn(soloSeconds),
      ran: 0,
      waited: 0,
      move: undefined as { to: string; stopsAt: number; landed: () => void } | undefined,
    }));
  }

  /** Lets a policy watch and move jobs like the timed ones, up to the instant at which those start. */
  async playHistory(controller: Controller): Promise<void> {
    this.#jobs = this.newJobs('earlier ', Infinity);
    await this.#play(controller, ticksIn(HISTORY_SECONDS));
    for (const { move } of this.#jobs) move?.landed();
  }

  playJobs(controller: Controller | undefined): Promise<Result> {
    this.#tick = ticksIn(HISTORY_SECONDS);
    this.#jobs = this.newJobs('', SOLO_SECONDS);
    return this.#play(controller, Infinity);
  }

  async #play(controller: Controller | undefined, lastTick: number): Promise<Result> {
    const result = { seconds: 0, moves: 0 };
    while (this.#jobs.length > 0 && this.#tick < lastTick) {
      result.seconds += TICK_SECONDS * this.#jobs.length;
      HOSTS.forEach((_, host) => this.#share(host));
      this.#tick++;
      for (const job of this.#jobs) {
        const { move } = job;
        if (!move || (this.#tick < move.stopsAt + ticksIn(MOVE.pauseSeconds) && job.progress < job.length))
          continue;
        [job.host, job.move] = [move.to, undefined];
        result.moves++;
        move.landed();
        await setImmediate();
      }
      this.#jobs = this.#jobs.filter(({ progress, length }) => progress < length);
      if (this.#tick % ticksIn(STEP_SECONDS) !== 0) continue;
      await controller?.step();
      // Training takes no simulated time.
      if (!this.#jobs.some(({ move }) => move)) await controller?.settled?.();
    }
    return result;
  }

  #share(host: number): void {
    const awake = this.#jobs.filter(
      (job) => job.host === HOSTS[host] && this.#tick < (job.move?.stopsAt ?? Infinity),
    );
    const working = awake.filter(({ progress, workTicks }) => progress % ticksIn(CYCLE_SECONDS) < workTicks);
    const tasks =
      working.length + (isBusy(this.trial.spells[host]!, TICK_SECONDS * this.#tick) ? WORKERS : 0);
    if (tasks > 0) this.#used[host]!++;
    for (const job of awake) {
      const works = working.includes(job);
      job.progress += works ? 1 / tasks : 1;
      job.ran += works ? 1 / tasks : 0;
      job.waited += works ? 1 - 1 / tasks : 0;
    }
  }
}

/** With `cold`, the policy has seen nothing when the jobs start. */
export async function simulate(trial: Trial, policy: Policy | undefined, cold = false): Promise<Result> {
  const simulation = new Simulation(trial);
  const controller = policy?.(simulation);
  if (controller && !cold) await simulation.playHistory(controller);
  const result = await simulation.playJobs(controller);
  await controller?.close();
  return result;
}
