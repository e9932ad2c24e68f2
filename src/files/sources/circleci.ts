import type { Source } from './source.js';

/** The builds of API v1.1, and the jobs and workflows of v2. */
export const circleci: Source = {
  format: 'circleci',
  signs: ['buildnum stoptime|buildtimemillis', 'stoppedat jobnumber|projectslug|creditsused|parallelruns'],
  lists: { items: {} },
  columns: {
    job: 'workflowsjobname buildparameterscirclejob jobname name reponame *',
    id: 'id buildnum',
    submitted: 'usagequeuedat queuedat',
    end: '* stoppedat',
    // `duration` is in seconds in some replies and in milliseconds in others.
    seconds: '',
    host: '',
    execution: 'workflowsworkflowid',
  },
  // A build that was run again has this status, and its `outcome` still says how it ended.
  remove: { status: /^retried$/ },
  labels: { branch: 'branch', project: 'reponame' },
  outcomes: {
    fixed: 'ok',
    'notests|infrastructurefail|terminatedunknown': 'failed',
    '': 'unfinished',
    'notrunning|onhold|failing|unauthorized': 'unfinished',
  },
};
