import { Option } from 'commander';
import { Agent } from '../../act/agent/agent.js';
import type { AgentOptions } from '../../act/agent/options.js';
import { messageOf } from '../../core/errors.js';
import type { Resource } from '../../core/sample.js';
import { durationArgument, numberArgument } from '../options.js';
import { say } from '../run/terminal.js';
import { TupleStore } from '../../store/tuple-store.js';
import { type Meter, perSecond } from '../../usage/sampling.js';
import type { WorkloadSource } from '../../usage/source.js';
import type { WatchStep } from './view.js';

export interface WatchSettings {
  workload: string;
  step: number;
  horizons?: number[];
  resources?: Resource[];
  retention?: number;
  count?: number;
  store?: string;
  save: boolean;
}

/** A watch has nothing to gain from a long wait for its store, and a command's exit would be held up. */
const STORE_TIMEOUT_SECONDS = 5;

/** A view of an agent that has one workload and plans nothing. Building it checks the settings and starts nothing. */
export class Watch {
  private readonly options: AgentOptions;

  constructor(private readonly settings: WatchSettings) {
    const { step, horizons, resources, retention, save } = settings;
    this.options = {
      watchOnly: { save },
      hosts: { read: async () => [] },
      stepSeconds: step,
      forecasts: { horizons, resources },
      retentionSeconds: retention,
      onWarning: (warning) => say(`warning: ${messageOf(warning)}`),
    };
    new Agent(this.options);
  }

  openStore(): Promise<TupleStore> {
    return TupleStore.open(this.settings.store || undefined, { timeoutSeconds: STORE_TIMEOUT_SECONDS });
  }

  /** Shows each sample until the workload ends, `stop` aborts or the count is reached. It closes the store. */
  async follow(
    openMeter: () => Meter,
    store: TupleStore | undefined,
    stop: AbortSignal,
    show: (step: WatchStep) => void,
  ): Promise<void> {
    const { workload, count = Infinity } = this.settings;
    let shown = 0;
    try {
      const agent = new Agent({ ...this.options, store, sources: [sourceOf(workload, openMeter())] });
      await agent.run({
        signal: stop,
        onStep({ workloads: [watched] }) {
          const { sample, source, forecasts } = watched ?? {};
          if (sample) show({ workload, sample, source: source!, forecasts: forecasts! });
          return !watched || (sample && ++shown >= count) ? agent.close() : undefined;
        },
      });
    } catch (error) {
      if (error !== stop.reason) throw error;
    } finally {
      await store?.close();
    }
  }
}

/** The agent's first step comes as the meter opens, when there is nothing to measure yet. */
function sourceOf(id: string, meter: Meter): WorkloadSource {
  const rates = perSecond(meter);
  let readings = 0;
  return {
    async read() {
      if (readings++ === 0) return [{ id }];
      const use = rates();
      return use ? [{ id, use }] : [];
    },
  };
}

const checkStep = numberArgument('a step from 10ms to 1d', (seconds) => seconds >= 0.01 && seconds <= 86_400);

export function stepOption(): Option {
  return new Option('--step <duration>', 'time between samples, such as 500ms or 10')
    .argParser((text) => checkStep(String(durationArgument(text))))
    .default(3);
}
