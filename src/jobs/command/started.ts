import type { Duplex } from 'node:stream';
import type { CpuTrace } from '../../core/run.js';
import type { Situation } from '../history/first-runs/predictor.js';
import type { RunContext, RunOptions } from '../types.js';

/** Options of {@link Forerun.runCommand}. A timeout or an abort ends the program's whole process tree. */
export interface CommandOptions extends RunOptions {
  cwd?: string;
  /** The program's whole environment. By default this process's. */
  env?: NodeJS.ProcessEnv;
  /** As for `child_process.spawn`, without pipes. Default `inherit`. */
  stdio?: 'inherit' | 'ignore' | ('inherit' | 'ignore' | number)[];
  /** For wrappers: while the program runs, signals sent to this process go to it instead, once each. */
  forwardSignals?: boolean;
  /** How long the tree gets between SIGTERM and SIGKILL. Default 3. */
  graceSeconds?: number;
  /** Called once the program is running. */
  onStart?: (started: Omit<RunContext, 'signal'> & { pid: number }) => void;
  /**
   * What the command line's parent had set and Node has since changed: the soft limit of open files, and `nohup`.
   * @internal
   */
  inherited?: { openFiles?: number; ignoreHangup?: boolean };
  /**
   * Gives `timeoutSeconds` once the machine has been probed.
   * @internal
   */
  chooseTimeout?: (situation: Situation | undefined) => number | undefined;
  /**
   * Called after 20 ms, then ten times a second, and once a second from 20 s on.
   * @internal
   */
  onSample?: (command: RunningCommand) => void;
}

export interface SpawnOptions extends Omit<CommandOptions, 'onStart'> {
  /** Gives a path. The supervisor tells in `PATH.end` how the program ended, and touches `PATH` once it is alone. */
  beforeStart?: (supervisorPid: number | undefined) => string | undefined;
  onSpawn?: (command: RunningCommand) => void;
  /** Ends the whole tree if this process dies, or if a signal such as Ctrl-C ends the program. */
  leaveNothing?: boolean;
  /** Keeps the supervisor for a later order with the same `cwd` and `stdio`, which spares Node a fork. */
  standby?: Standby;
}

/** What `spawnCommand` hands to the two ways of starting a program: under the supervisor, and directly. */
export interface Order extends SpawnOptions {
  command: readonly string[];
  env: NodeJS.ProcessEnv;
  /** The caller gave no environment of its own. */
  inheritsEnv: boolean;
  stdio: ('inherit' | 'ignore' | number)[];
  report: (sample: Sample) => void;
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
  /** It was told to stop. It may then tidy up and exit with 0, which says nothing about its full time. */
  stopped?: boolean;
}

/** A program that is running. */
export interface Started {
  pid: number;
  supervisorPid?: number;
  /** Without an exit code or a signal if the supervisor was killed, in which case the program may still run. */
  exit: Promise<Exit>;
  /** Passes on a signal that this process got, unless the program got it too. */
  relay: (signal: NodeJS.Signals) => void;
  /** Stops or continues the tree. Paused time counts neither towards the run nor its timeout. It needs the supervisor. */
  setPaused?: (paused: boolean) => void;
  /** Has the supervisor end the whole tree. Absent where it cannot see the tree. */
  end?: () => void;
}

/** The live view of a command, as of its latest sample. */
export interface RunningCommand extends Sample, Pick<Started, 'pid' | 'supervisorPid' | 'setPaused'> {
  cpuTrace: CpuTrace;
  /** It has come near its container's memory limit, or is about to. */
  nearLimit: boolean;
  /** Set it to hear when `nearLimit` changes. */
  onNearLimit?: () => void;
  /** Ends the whole tree now, as its timeout would. */
  timeOut(): void;
}
