import { checkName, invalid } from '../../core/checks.js';
import { readOptions } from '../../core/options.js';
import { integer, optional, fullRecord } from '../../core/shapes.js';
import type { UsageQueries } from './source.js';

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
  /**
   * The window of rates, which has to span at least two scrapes. By default it is 60, and where that holds fewer than
   * three the last two are used, which serves scrape intervals of up to a minute.
   */
  windowSeconds?: number;
}

/** Devices built on others, whose bytes would be counted twice. */
const STACKED_DEVICES = '/dev/(dm-|md|mapper/).*';
const DEFAULT_WINDOW_SECONDS = 60;
/** A container is gone when its last sample is older: a one-minute scrape, and the age of cAdvisor's own reading. */
const DEFAULT_GONE_SECONDS = 90;
/** Closer to 1, the estimate of waiting cores would rest on too little CPU time. */
const MOST_STALLED = 0.95;
const CONTAINER = 'namespace, pod, container';

/** Queries for the kubelet's cAdvisor metrics. Each pod is a workload, named `namespace/pod`. */
export function cadvisorQueries(options: CadvisorOptions = {}): UsageQueries {
  const { windowSeconds: window, ...chosen } = readOptions('cadvisorQueries', options, {
    namespace: optional(checkName),
    pod: optional(checkName),
    podPrefix: optional(checkName),
    container: optional(checkName),
    labels: optional(fullRecord(checkName)),
    windowSeconds: optional(integer(1)),
  });
  const matchers = matchersOf(chosen);
  const select = (metric: string, ...more: string[]): string =>
    `container_${metric}{${[...matchers, ...more].join(',')}}`;
  // A container's parts add up within one scrape. A kubelet that is scraped twice must count once.
  const byContainer = (series: string): string =>
    `sum by (${CONTAINER}) (max by (${CONTAINER}, device) (sum without (id, name, image, cpu) (${series})))`;
  const byPod = (containers: string): string => `sum by (namespace, pod) (${containers})`;

  // A plain selector would repeat the last value of a deleted pod for five minutes.
  const current = (series: string): string =>
    `(last_over_time(${series}[${window ?? DEFAULT_GONE_SECONDS}s]) and ${newest(series)})`;
  const rate = (series: string): string => {
    const range = `${series}[${window ?? DEFAULT_WINDOW_SECONDS}s]`;
    if (window !== undefined) return byContainer(`rate(${range})`);
    // From two samples that lie close together in its window, `rate` can read a third too low.
    const overWindow = byContainer(`rate(${range}) and count_over_time(${range}) > 2`);
    return `(${overWindow} or ${byContainer(`irate(${series}[5m]) and ${current(series)}`)})`;
  };
  // Where the kernel keeps no such count, the kubelet exports a counter that stays at zero.
  const rateIfKept = (series: string): string => `(${rate(series)} and on (${CONTAINER}) ${series} > 0)`;
  const disk = (metric: string): string => byPod(rate(select(metric, `device!~"${STACKED_DEVICES}"`)));

  const cpu = rate(select('cpu_usage_seconds_total'));
  const queued = rateIfKept(select('cpu_schedstat_runqueue_seconds_total'));
  const someWait = rateIfKept(select('pressure_cpu_waiting_seconds_total'));
  const allWait = rate(select('pressure_cpu_stalled_seconds_total'));
  // Pressure is a share of time, averaged over the CPUs on which the container has work. Those number its cores in
  // use over the share in which any of it runs, and at least one.
  const busyCpus = `clamp_min(${cpu} / (1 - clamp_max(${allWait}, ${MOST_STALLED})) or ${cpu}, 1)`;
  return {
    cpu: byPod(cpu),
    io: `${disk('fs_reads_bytes_total')} + ${disk('fs_writes_bytes_total')}`,
    memory: byPod(current(select('memory_working_set_bytes'))),
    waiting: byPod(`${queued} or ${someWait} * ${busyCpus}`),
    workloadLabels: ['namespace', 'pod'],
  };
}

/**
 * After a restart, the old and the new container have a series each for a while. This keeps the one with the latest
 * sample and, if they tie, the one with fewer samples.
 */
function newest(series: string): string {
  return `topk by (${CONTAINER}, cpu, device) (1, timestamp(${series}) - count_over_time(${series}[10m]) / 1000)`;
}

function matchersOf({ namespace, pod, podPrefix, container, labels = {} }: CadvisorOptions): string[] {
  // A pod's own cgroup has no container label and holds the sum of the others; POD is its pause container.
  const matchers = ['container!=""', 'container!="POD"', 'pod!=""'];
  const named = Object.entries({ namespace, pod, container }).filter(([, value]) => value !== undefined);
  for (const [label, value] of [...named, ...Object.entries(labels)]) {
    if (!/^[a-z_]\w*$/i.test(label)) throw invalid('A key of labels', 'the name of a label', label);
    matchers.push(`${label}=${JSON.stringify(value)}`);
  }
  if (podPrefix !== undefined) {
    const literal = podPrefix.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    matchers.push(`pod=~${JSON.stringify(`${literal}.*`)}`);
  }
  return matchers;
}
