import type * as Prom from 'prom-client';

/** From 10 ms to 11.7 h, four times wider each. */
const DURATION_BUCKETS = Array.from({ length: 12 }, (_, index) => 0.01 * 4 ** index);
const ERROR_BUCKETS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2];

export interface Instruments {
  state: Prom.Gauge;
  runs: Prom.Counter;
  duration: Prom.Histogram;
  predicted: Prom.Gauge;
  error: Prom.Histogram;
  ranges: Prom.Counter;
  shifts: Prom.Counter;
  overdue: Prom.Counter;
  probe: Prom.Gauge;
  contention: Prom.Gauge;
  probedAt: Prom.Gauge;
  signal: Prom.Gauge;
}

/**
 * The metrics, in no registry yet. Each has a label, since one without would show 0 before anything is known.
 * Jobs go by `job_name`, because Prometheus puts a `job` label of its own on every series.
 */
export function instrumentsOf(
  { Counter, Gauge, Histogram }: typeof Prom,
  prefix: string,
  collectStates: (gauge: Prom.Gauge) => Promise<void>,
): Instruments {
  const metric = (
    name: string,
    help: string,
    ...labelNames: string[]
  ): Prom.CounterConfiguration<string> & { collect?: never } => ({
    name: prefix + name,
    help,
    labelNames,
    registers: [],
  });
  return {
    state: new Gauge({
      ...metric('job_state', '1 for the state that a job is in, and 0 for the others', 'job_name', 'state'),
      collect() {
        return collectStates(this);
      },
    }),
    runs: new Counter(metric('runs_total', 'Runs that have ended', 'job_name', 'outcome')),
    duration: new Histogram({
      ...metric('run_duration_seconds', 'How long successful runs took', 'job_name'),
      buckets: DURATION_BUCKETS,
    }),
    predicted: new Gauge(
      metric('predicted_seconds', 'The prediction for the latest run', 'job_name', 'estimate'),
    ),
    error: new Histogram({
      ...metric('prediction_error_ratio', '|measured - predicted| / measured', 'job_name'),
      buckets: ERROR_BUCKETS,
    }),
    ranges: new Counter(
      metric('predictions_total', 'Runs below, within and above their 90 % range', 'job_name', 'result'),
    ),
    shifts: new Counter(metric('shifts_total', 'Lasting changes in run time', 'job_name')),
    overdue: new Counter(
      metric('overdue_total', 'Runs that were still going at the top of their 90 % range', 'job_name'),
    ),
    probe: new Gauge(metric('probe_seconds', 'The latest time for a fixed amount of work', 'resource')),
    contention: new Gauge(
      metric('contention_ratio', 'The latest probe time over that of a quiet moment', 'resource'),
    ),
    probedAt: new Gauge(metric('probe_timestamp_seconds', 'When the latest probe was taken', 'resource')),
    signal: new Gauge(
      metric('signal', 'Pressure, steal, throttling and run queue at the latest probe', 'signal'),
    ),
  };
}
