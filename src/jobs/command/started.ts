import type { RunUsage } from '../../core/run.js';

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
}

/** How a program ended. What could not be seen is absent. */
export interface Exit {
  exitCode?: number;
  signalNumber?: number;
  /** How long it ran, without the time that it was stopped. */
  seconds?: number;
  usage?: RunUsage;
}

/** A program that is running. */
export interface Started {
  pid: number;
  exit: Promise<Exit>;
}
