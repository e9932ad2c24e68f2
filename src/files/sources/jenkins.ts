import type { Source } from './source.js';

const job = { job: ['fullName', 'name'] };

/** Builds from `api/json`, of a job or of a folder of jobs. */
export const jenkins: Source = {
  format: 'jenkins',
  signs: [
    'duration timestamp building|builton|estimatedduration|fulldisplayname|queueid',
    '{} duration timestamp number result',
    '{} class number|result url|duration',
  ],
  lists: { allBuilds: job, builds: job, lastBuild: job },
  columns: { job: 'job jobname fulldisplayname *' },
  units: { duration: 'ms' },
  remove: { fulldisplayname: /\s#\d+.*$/s },
  outcomes: { '': 'unfinished' },
  amendRuns:
    ({ options }) =>
    ({ run, plain }, row) => {
      if (run.host === options.host && options.columns?.host === undefined)
        run.host = row.text('builton') ?? run.host;
      // Ids are made from the run time as Jenkins writes it.
      if (!options.units?.seconds && !options.columns?.seconds)
        plain.seconds = Math.round(1000 * run.seconds);
    },
  hint: 'ask Jenkins for api/json?tree=name,allBuilds[number,result,building,timestamp,duration]',
};

/** Runs or stages from `wfapi`. */
export const jenkinsPipeline: Source = {
  format: 'jenkins',
  signs: ['starttimemillis durationmillis status'],
  remove: { name: /^#\d+.*$/s },
  outcomes: jenkins.outcomes,
};
