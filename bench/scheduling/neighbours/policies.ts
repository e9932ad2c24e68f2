import {
  Agent,
  type AgentOptions,
  type HostSource,
  type Mover,
  type WorkloadSource,
} from '../../../src/index.js';
import { MOVE, STEP_SECONDS } from './scenarios.js';

/** All that a policy can see and do. Every policy gets the same measurements. */
export interface World {
  now(): number;
  hosts: HostSource;
  jobs: WorkloadSource;
  mover: Mover;
}

export interface Controller {
  step(): Promise<unknown>;
  /** Waits for moves and training. */
  settled?(): Promise<void>;
  close(): Promise<void>;
}

export type Policy = (world: World) => Controller;

export interface ReactiveSettings {
  /** The weight of the newest sample in the moving averages. */
  alpha: number;
  /** The share of its demand that a job must be waiting for. */
  trigger: number;
  /** How busy the other host may be. */
  busiest: number;
  cooldownSeconds: number;
}

/** Moves a job that has been waiting to the other host, if that has not been busy. It shares no code with the agent. */
export function reactive({ alpha, trigger, busiest, cooldownSeconds }: ReactiveSettings): Policy {
  return (world) => {
    const { signal } = new AbortController();
    const averages = new Map<string, number>();
    const smooth = (key: string, value: number) =>
      averages.set(key, alpha * value + (1 - alpha) * (averages.get(key) ?? 0)).get(key)!;
    let restsUntil = 0;
    let moving: Promise<unknown> | undefined;
    return {
      async step() {
        const [hosts, jobs] = await Promise.all([world.hosts.read({ signal }), world.jobs.read({ signal })]);
        for (const { id, use } of hosts) smooth(id, use?.cpu ?? 1);
        for (const { id, host, use: { cpu = 0, waiting = 0 } = {} } of jobs) {
          const to = hosts.find((other) => other.id !== host)!.id;
          const suffers = smooth(id, waiting / (cpu + waiting || 1)) > trigger;
          if (!suffers || averages.get(to)! > busiest || world.now() < restsUntil) continue;
          restsUntil = Infinity;
          moving = world.mover
            .move({ workload: id, from: host!, to, reason: '' }, { signal })
            .catch(() => undefined)
            .then(() => {
              averages.delete(id);
              restsUntil = world.now() + 1000 * cooldownSeconds;
            });
        }
      },
      close: async () => void (await moving),
    };
  };
}

export interface AgentSettings {
  lookaheadSeconds: number;
  moveCostSeconds: number;
  cooldownSeconds: number;
}

export function agent(settings: AgentSettings, forecasts: AgentOptions['forecasts']): Policy {
  return ({ now, hosts, jobs, mover }) =>
    new Agent({
      now,
      hosts,
      sources: [jobs],
      mover,
      dryRun: false,
      stepSeconds: STEP_SECONDS,
      forecasts,
      scheduler: { ...settings, moveSeconds: MOVE.delaySeconds + MOVE.pauseSeconds, noReturnSeconds: 0 },
    });
}
