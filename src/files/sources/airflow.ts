import type { Source } from './source.js';

const execution = 'runid dagrunid logicaldate executiondate';

/** Task instances or DAG runs, from the database, the API or the command line. */
export const airflow: Source = {
  format: 'airflow',
  signs: ['dagid startdate|duration'],
  lists: { task_instances: {}, dag_runs: {} },
  columns: { job: 'job jobname task taskname dagid+taskid', execution, submitted: 'queueddttm queuedwhen *' },
  joiner: '.',
  units: { duration: 's' },
  labels: { operator: 'operator', pool: 'pool', queue: 'queue' },
  outcomes: { '': 'unfinished' },
};

/** The tasks of one DAG, which does not stand in the file. */
export const airflowTasks: Source = {
  format: 'airflow',
  signs: ['taskid startdate enddate|duration trynumber|state'],
  columns: { job: '* taskid', execution },
  outcomes: airflow.outcomes,
};
