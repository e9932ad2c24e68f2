import { resolve } from 'node:path';
import { checkFlag, checkOneOf, invalid } from '../core/checks.js';
import { ForerunError, messageOf } from '../core/errors.js';
import { checkOptions, signalOf } from '../core/options.js';
import { PROBE_KINDS } from '../core/run.js';
import { defaultDirectory } from './disk.js';
import { isTightlyLimited, measureApart } from './isolated.js';
import { JsKernels, WORKER_BYTES } from './js.js';
import { readLimits } from './limits.js';
import { runTasks } from './measure.js';
import { nativeKernels } from './native.js';
import { checkAddress, measureNetwork } from './network.js';
import { longestSeconds, planTasks, PRESETS, PROBE_VERSION } from './plan.js';
import type { Reading } from './reading.js';
import { SharedWork } from './share.js';
import { instantSignals, watchSignals } from './signals.js';
import { meetingPlace, takeTurn } from './turns.js';

/** Settings of a {@link Probe}. */
export interface ProbeOptions {
  /** `auto`, the default, is `native` where it loads and `js` elsewhere. */
  backend?: 'auto' | 'native' | 'js';
  /** `quick`, the default, takes about 0.25 s. `paper` has the published sizes and takes about 3 s a kernel. */
  preset?: 'quick' | 'paper';
  /** A folder on the disk that the job uses. By default the temporary folder, or `/var/tmp` if that is in memory. */
  directory?: string;
  /** `HOST:PORT` of a `forerun probe --serve`, to which latency and throughput are measured too. By default none. */
  network?: string;
  /** Leaves the memory kernel out, and with it an array of 64 MiB or more. Default false. */
  skipMemory?: boolean;
}

const inFlight = new SharedWork<Reading>();

/** Times a fixed amount of CPU, memory and disk work, off the event loop, to learn how busy the machine is now. */
export class Probe {
  readonly #backend: 'auto' | 'native' | 'js';
  readonly #preset: keyof typeof PRESETS;
  readonly #directory?: string;
  readonly #network?: string;
  readonly #skipMemory: boolean;
  /** As at the latest reading. */
  #cores?: number;

  constructor(options: ProbeOptions = {}) {
    const {
      backend = 'auto',
      preset = 'quick',
      directory,
      network,
    } = checkOptions('Probe', options, ['backend', 'preset', 'directory', 'network', 'skipMemory']);
    this.#backend = checkOneOf('backend', backend, ['auto', 'native', 'js']);
    this.#preset = checkOneOf('preset', preset, ['quick', 'paper']);
    if (directory !== undefined && (typeof directory !== 'string' || directory === ''))
      throw invalid('directory', 'a path', directory);
    this.#directory = directory && resolve(directory);
    if (network !== undefined) checkAddress('network', network);
    this.#network = network;
    this.#skipMemory = checkFlag('skipMemory', options.skipMemory ?? false);
  }

  /** The `method` of this probe's readings, such as `native/quick/1`. */
  get method(): string {
    const native = this.#backend !== 'js' && !(nativeKernels() instanceof ForerunError);
    const method = `${native ? 'native' : 'js'}/${this.#preset}/${PROBE_VERSION}`;
    return this.#network === undefined ? method : `${method} ${this.#network}`;
  }

  /** Takes a reading. Callers that ask at the same moment, in any of this user's processes, share one. */
  async measure(given: { signal?: AbortSignal } = {}): Promise<Reading> {
    const signal = signalOf('measure', given);
    const native = this.#backend === 'js' ? undefined : nativeKernels();
    const unavailable = native instanceof ForerunError;
    if (unavailable && this.#backend === 'native') throw native;
    const directory = this.#directory ?? defaultDirectory();
    const key = JSON.stringify([this.method, this.#skipMemory, directory, readLimits().identity]);
    const turn = { address: meetingPlace(), key, patienceSeconds: longestSeconds(PRESETS[this.#preset]) };
    const options = {
      backend: this.#backend,
      preset: this.#preset,
      directory,
      network: this.#network,
      skipMemory: this.#skipMemory,
    };
    const measure = (stop: AbortSignal): Promise<Reading> =>
      isTightlyLimited() ? measureApart(options, stop) : this.measureHere(stop);
    const shared = await inFlight.join(key, (stop) => takeTurn(turn, () => measure(stop), stop), signal);
    this.#cores = shared.signals.cores;
    return { ...structuredClone(shared), ...(unavailable && { fallback: native.message }) };
  }

  /** @internal What can be known without timing anything. */
  glance(): Record<string, number> {
    return { ...instantSignals(), cores: (this.#cores ??= readLimits().cores) };
  }

  /** @internal A reading that is neither shared with other callers nor taken in another process. */
  async measureHere(signal: AbortSignal): Promise<Reading> {
    const loaded = this.#backend === 'js' ? undefined : nativeKernels();
    const native = loaded instanceof ForerunError ? undefined : loaded;
    const directory = this.#directory ?? defaultDirectory();
    const start = performance.now();
    const signalsSince = watchSignals();
    const limits = readLimits();
    const kernels = native ?? new JsKernels();
    const tasks = planTasks(PRESETS[this.#preset], limits, native ? 0 : WORKER_BYTES);
    if (this.#skipMemory) tasks.memory = 'it was skipped';
    const times = await runTasks(kernels, tasks, directory, signal).finally(() => kernels.close());
    if (PROBE_KINDS.every((kind) => times[kind] === undefined))
      throw new ForerunError('PROBE_FAILED', `The probe could measure nothing: ${times.absent?.cpu}`);
    const signals = { ...signalsSince(), cores: limits.cores };
    try {
      if (this.#network)
        Object.assign(signals, await measureNetwork(checkAddress('network', this.#network), signal));
    } catch (error) {
      signal.throwIfAborted();
      times.absent = { ...times.absent, network: messageOf(error) };
    }
    return {
      ...times,
      method: this.method,
      backend: native ? 'native' : 'js',
      time: Date.now(),
      seconds: (performance.now() - start) / 1000,
      threads: Math.ceil(limits.cores),
      signals,
    };
  }
}
