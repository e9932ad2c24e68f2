// What passes between `spawnCommand` and the two ways of starting a program: under the supervisor, and directly.
import type { Duplex } from 'node:stream';
import type { CpuTrace } from '../../core/run.js';

/** What a program is started with. */
export interface Order {
  command: readonly string[];
  cwd?: string;
  env: NodeJS.ProcessEnv;
  /** The caller gave no environment of its own. */
  inheritsEnv: boolean;
  stdio: ('inherit' | 'ignore' | number)[];
  /** The soft limit of open files, where it is not to be this process's. */
  openFiles?: number;
  /** As under `nohup`. */
  ignoreHangup?: boolean;
  timeoutSeconds?: number;
  graceSeconds: number;
  leaveNothing?: boolean;
  /** A file in which the supervisor tells how the program ended, if this process dies before it calls `dismiss`. */
  reportPath?: string;
  /** Keeps the supervisor for a later order with the same `cwd` and `stdio`, which spares Node a fork. */
  standby?: Standby;
  onSample: (sample: Sample) => void;
  onTimeout: () => void;
}

/** A supervisor that takes one order after another. Destroying its channel dismisses it. */
export interface Standby {
  channel?: Duplex;
  pid?: number;
  /** It is waiting for an order. */
  free?: boolean;
}

/** A program's process tree at one moment. What could not be seen is absent. */
export interface Sample {
  /** How long it has run, without the time that it was stopped or paused. */
  seconds: number;
  cpuSeconds?: number;
  /** Bytes, as is `memory`. */
  peakMemory?: number;
  memory?: number;
  /** What its living processes have read and written. Counted only where there is a timeout. */
  ioBytes?: number;
  /** For how long it has included a daemon's client, such as `docker`, whose work is done outside the tree. */
  clientSeconds?: number;
}

/** How a program ended. */
export interface Exit extends Sample {
  exitCode?: number;
  signalNumber?: number;
  timedOut?: boolean;
}

/** A program that is running. */
export interface Started {
  pid: number;
  supervisorPid?: number;
  /** Without an exit code or a signal if the supervisor was killed, in which case the program may still run. */
  exit: Promise<Exit>;
  /** Passes on a signal that this process got, unless the program got it too. */
  relay: (signal: NodeJS.Signals) => void;
  dismiss?: () => void;
  /** Has the supervisor act on the whole tree. Absent where it cannot see the tree. */
  request?: (action: 'pause' | 'resume' | 'end') => void;
}

/** The live view of a command, as of its latest sample. */
export interface RunningCommand extends Sample, Pick<Started, 'pid' | 'supervisorPid'> {
  cpuTrace: CpuTrace;
  /** It has come near its container's memory limit, or is about to. */
  nearLimit: boolean;
  /** Set it to hear when `nearLimit` changes. */
  onNearLimit?: () => void;
  /** Stops the whole tree. Until `resume`, time counts neither towards the run's seconds nor towards its timeout. */
  pause(): void;
  resume(): void;
  /** Ends the whole tree now, as its timeout would. */
  timeOut(): void;
  /** Lets a supervisor that was given a `reportPath` go, once the run is safe in the store or the spool. */
  dismiss?: () => void;
}
