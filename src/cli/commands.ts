import type { Commands } from './program.js';

/** Every command, in the order of `--help`. */
export const COMMANDS: Commands = [
  ['run', () => import('./commands/run.js')],
  ['batch', () => import('./commands/batch.js')],
  ['predict', () => import('./commands/predict.js')],
  ['recommend', () => import('./commands/recommend.js')],
  ['status', () => import('./commands/status.js')],
  ['check', () => import('./commands/check.js')],
  ['record', () => import('./commands/record.js')],
  ['history', () => import('./commands/history.js')],
  ['import', () => import('./commands/import.js')],
  ['report', () => import('./commands/report.js')],
  ['replay', () => import('./commands/replay.js')],
  ['jobs', () => import('./commands/jobs.js')],
  ['forget', () => import('./commands/forget.js')],
  ['rename', () => import('./commands/rename.js')],
  ['probe', () => import('./commands/probe.js')],
  ['watch', () => import('./commands/watch.js')],
  ['agent', () => import('./commands/agent.js')],
];
