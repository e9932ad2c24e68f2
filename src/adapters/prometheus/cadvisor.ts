import { checkInteger, checkName, checkObject, invalid } from '../../core/checks.js';
import type { UsageQueries } from './range-query.js';

/** Which pods {@link cadvisorQueries} is about. With nothing set, all of them. Values are text, not patterns. */
export interface CadvisorOptions {
  namespace?: string;
  pod?: string;
  /** The start of their names. */
  podPrefix?: string;
  /** Only this container of each pod. */
  container?: string;
  /** Further labels that must match, such as `cluster`. */
  labels?: Record<string, string>;
  /** The window of rates, which has to span at least two scrapes. Default 60. */
  windowSeconds?: number;
}

/** Devices built on others, whose bytes would be counted twice. */
const STACKED_DEVICES = '/dev/(dm-|md|mapper/).*';

/** Queries for the kubelet's cAdvisor metrics. Each pod is a workload, named `namespace/pod`. */
export function cadvisorQueries(options: CadvisorOptions = {}): UsageQueries {
  const {
    namespace,
    pod,
    podPrefix,
    container,
    labels = {},
    windowSeconds = 60,
  } = checkObject('options', options);
  const window = `[${checkInteger('windowSeconds', windowSeconds, 1)}s]`;
  // A pod's own cgroup has no container label and holds the sum of the others; POD is its pause container.
  const matchers = ['container!=""', 'container!="POD"', 'pod!=""'];
  const named = Object.entries({ namespace, pod, container }).filter(([, value]) => value !== undefined);
  for (const [label, value] of [...named, ...Object.entries(checkObject('labels', labels))]) {
    if (!/^[a-z_]\w*$/i.test(label)) throw invalid('A key of labels', 'the name of a label', label);
    matchers.push(`${label}=${JSON.stringify(checkName(label, value))}`);
  }
  if (podPrefix !== undefined) {
    const literal = checkName('podPrefix', podPrefix).replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    matchers.push(`pod=~${JSON.stringify(`${literal}.*`)}`);
  }
  const total = (over: string, metric: string, ...more: string[]): string =>
    `sum by (namespace, pod) (${over}(container_${metric}{${[...matchers, ...more].join(',')}}${window}))`;
  const disk = (metric: string): string => total('rate', metric, `device!~"${STACKED_DEVICES}"`);
  return {
    cpu: total('rate', 'cpu_usage_seconds_total'),
    io: `${disk('fs_reads_bytes_total')} + ${disk('fs_writes_bytes_total')}`,
    // A plain selector would repeat the last value of a deleted pod for five minutes.
    memory: total('last_over_time', 'memory_working_set_bytes'),
    waiting: ['cpu_schedstat_runqueue_seconds_total', 'pressure_cpu_waiting_seconds_total']
      .map((metric) => total('rate', metric))
      .join(' or '),
    workloadLabels: ['namespace', 'pod'],
  };
}
