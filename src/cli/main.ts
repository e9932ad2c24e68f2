import { workerThreads } from '../act/training/threads.js';
import { provideThreads } from '../forecast/usage/threads.js';
import { runProgram } from './program.js';

provideThreads(workerThreads);

// In the order of `--help`.
void runProgram({
  run: () => import('./commands/run.js'),
  batch: () => import('./commands/batch.js'),
  predict: () => import('./commands/predict.js'),
  recommend: () => import('./commands/recommend.js'),
  status: () => import('./commands/status.js'),
  check: async () => ({ define: (await import('./commands/jobs.js')).defineCheck }),
  record: () => import('./commands/record.js'),
  history: () => import('./commands/history.js'),
  import: () => import('./commands/import.js'),
  report: () => import('./commands/report.js'),
  replay: () => import('./commands/replay.js'),
  jobs: () => import('./commands/jobs.js'),
  forget: () => import('./commands/forget.js'),
  rename: async () => ({ define: (await import('./commands/forget.js')).defineRename }),
  probe: () => import('./commands/probe.js'),
  watch: () => import('./commands/watch.js'),
  agent: () => import('./commands/agent.js'),
});
