import type { Source } from './source.js';

/** GitHub cancels a job on its own runners after six hours, and takes a few minutes to do so. */
const HOSTED_LIMIT = { seconds: 6 * 3600, graceSeconds: 600 };

const shared = {
  format: 'github',
  // A run has no conclusion until it has ended.
  outcomes: { '': 'unfinished' },
} satisfies Source;

function isCancelledAtLimit({ outcome, seconds }: { outcome?: string; seconds: number }): boolean {
  return (
    outcome === 'killed' &&
    Math.abs(seconds - HOSTED_LIMIT.seconds - HOSTED_LIMIT.graceSeconds / 2) <=
      HOSTED_LIMIT.graceSeconds / 2 + 5
  );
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
      if (isCancelledAtLimit(run)) run.outcome = 'timeout';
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
      if (isCancelledAtLimit(run)) run.outcome = 'timeout';
      // A later attempt may repeat only some of the jobs, and did not wait since the run was created.
      const attempt = row.text('runattempt') ?? row.text('attempt');
      if (attempt) run.labels = { ...run.labels, attempt: Number(attempt) > 1 ? 'rerun' : 'first' };
      if (Number(attempt) > 1) run.queuedSeconds = undefined;
    },
  hint: 'export with gh run list --json workflowName,status,conclusion,startedAt,updatedAt',
};
