import type { Command } from 'commander';
import { codeOf } from '../../core/errors.js';
import { stateName } from '../../jobs/health/health.js';
import { jsonOption, storeOption } from '../options.js';
import { EXIT, print, printable, printError, printJson } from '../output.js';
import { readingForerun } from '../with-store.js';

const HELP = `
It prints a line for each job that is failing, timing out, missing, slower or
near its limit, and nothing when all are well, so cron mails only bad news.

Exit codes: 0 if all are well; 4 if one is not; 3 if a job, or the store, has no
runs; 1 if the store cannot be read.`;

export function define(command: Command): void {
  command
    .description('say which jobs are unwell, for cron and CI')
    .argument('[jobs...]', 'the jobs to check (default: all)')
    .addOption(jsonOption())
    .addOption(storeOption())
    .addHelpText('after', HELP)
    .action(check);
}

async function check(jobs: string[], { json, store }: { json?: boolean; store?: string }): Promise<void> {
  const options = jobs.length > 0 ? { jobs } : {};
  const all = await readingForerun({ store, probe: false }, (forerun) => forerun.health(options), {}).catch(
    (error: unknown) => {
      if (codeOf(error) === 'NOT_FOUND') process.exitCode = EXIT.noHistory;
      throw error;
    },
  );
  const unwell = all.filter(({ state }) => state !== 'ok');
  if (json) printJson(all);
  else for (const health of unwell) print(printable(`${health.job}: ${stateName(health)}: ${health.reason}`));
  if (unwell.length > 0) process.exitCode = EXIT.unwell;
  if (all.length > 0) return;
  // Under cron, another user's empty store must not pass for good health.
  printError('The store has no runs to check');
  process.exitCode = EXIT.noHistory;
}
