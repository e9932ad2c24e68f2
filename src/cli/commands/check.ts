import type { Command } from 'commander';
import { codeOf } from '../../core/errors.js';
import { stateName } from '../../jobs/health/health.js';
import { addFlags, jsonFlag } from '../flags.js';
import { EXIT, noHistory, print, printable, printJson } from '../output.js';
import { readingForerun, refuse } from '../with-store.js';

const HELP = `
It prints a line for each job that is failing, timing out, missing, slower or
near its limit, and nothing when all are well, so cron mails only bad news.

Exit codes: 0 if all are well; 4 if one is not; 3 if a job, or the store, has no
runs; 1 if the store cannot be read.`;

export function define(command: Command): void {
  addFlags(command, { json: jsonFlag() })
    .description('say which jobs are unwell, for cron and CI')
    .argument('[jobs...]', 'the jobs to check (default: all)')
    .addHelpText('after', HELP)
    .action(check);
}

async function check(jobs: string[], { json, store }: { json?: boolean; store?: string }): Promise<void> {
  const options = jobs.length > 0 ? { jobs } : {};
  const all = await readingForerun({ store }, (forerun) => forerun.health(options), refuse).catch(
    (error: Error) => {
      throw codeOf(error) === 'NOT_FOUND' ? noHistory(error.message) : error;
    },
  );
  const unwell = all.filter(({ state }) => state !== 'ok');
  if (json) printJson(all);
  else for (const health of unwell) print(printable(`${health.job}: ${stateName(health)}: ${health.reason}`));
  if (unwell.length > 0) process.exitCode = EXIT.unwell;
  // Under cron, another user's empty store must not pass for good health.
  if (all.length === 0) throw noHistory('The store has no runs to check');
}
