import type { Command } from 'commander';

type Loader = () => Promise<{ define(command: Command): void }>;

/** Every command, in the order of `--help`. */
export const COMMANDS: [name: string, load: Loader][] = [
  ['run', () => import('./commands/run.js')],
  ['predict', () => import('./commands/predict.js')],
  ['record', () => import('./commands/record.js')],
  ['history', () => import('./commands/history.js')],
  ['import', () => import('./commands/import.js')],
  ['replay', () => import('./commands/replay.js')],
  ['jobs', () => import('./commands/jobs.js')],
  ['forget', () => import('./commands/forget.js')],
  ['probe', () => import('./commands/probe.js')],
  ['watch', () => import('./commands/watch.js')],
];
