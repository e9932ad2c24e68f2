import type { Tuple } from '../../core/run.js';
import type { Source } from './source.js';

/** GitHub cancels a job on its own runners after six hours, and may take some minutes to do so. */
const CANCELLED_AFTER_SECONDS = { least: 6 * 3600 - 5, most: 6 * 3600 + 600 };
/** A run has no conclusion until it has ended. */
const shared = { format: 'github', outcomes: { '': 'unfinished' } } satisfies Source;

function markTimeout(run: Tuple): void {
  const { least, most } = CANCELLED_AFTER_SECONDS;
  if (run.outcome === 'killed' && run.seconds >= least && run.seconds <= most) run.outcome = 'timeout';
}

/** The jobs of workflow runs, from the API or from `gh run view --json`. */
export const githubJobs: Source = {
  ...shared,
  signs: ['conclusion startedat completedat'],
  lists: {
    jobs: { workflowName: ['workflowName'], execution: ['databaseId'], headBranch: ['headBranch'] },
    check_runs: {},
  },
  columns: { job: 'job jobname task taskname workflowname+name *', execution: 'runid+runattempt *' },
  joiner: ' / ',
  labels: { branch: 'headbranch', runner: 'labels' },
  amendRuns() {
    const attempts = new Map<string, string | undefined>();
    return ({ run }, row) => {
      markTimeout(run);
      // "Re-run failed jobs" lists the jobs that it did not repeat again, with new ids and their old times.
      const key = [row.text('runid'), row.name, run.time, run.seconds].join();
      if (!attempts.has(key)) attempts.set(key, row.text('runattempt'));
      return attempts.get(key) !== row.text('runattempt') && 'a job that was carried over to another attempt';
    };
  },
};

/** Workflow runs, from the API or from `gh run list --json`. */
export const githubRuns: Source = {
  ...shared,
  signs: ['conclusion updatedat', 'databaseid|workflowid|headbranch workflowname|conclusion|updatedat'],
  lists: { workflow_runs: {} },
  columns: { end: '* updatedat' },
  labels: { branch: 'headbranch', event: 'event' },
  longestDays: 35,
  amendRuns:
    ({ options, style }) =>
    ({ run }, row) => {
      if (!options.columns?.end) style.note("A run's last update was taken as its end.");
      markTimeout(run);
      // A later attempt may repeat only some of the jobs, and did not wait since the run was created.
      const attempt = row.number('runattempt') ?? row.number('attempt') ?? 0;
      if (attempt) run.labels = { ...run.labels, attempt: attempt > 1 ? 'rerun' : 'first' };
      if (attempt > 1) run.queuedSeconds = undefined;
    },
  hint: 'export with gh run list --json workflowName,status,conclusion,startedAt,updatedAt',
};
