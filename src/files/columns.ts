import { SIGN_KEYS } from './known-sources.js';
import type { ColumnField } from './options.js';
import { isUnit } from './values/amount.js';

/** A header's cell, taken apart. */
export interface TableColumn {
  index: number;
  label: string;
  /** The label in lower case, letters and digits only. */
  key: string;
  /** The key without its unit. */
  stem: string;
  unit?: string;
  /** What to remove from its cells before they are read. */
  remove?: RegExp;
}

/** Columns that help to work out a field, and that users cannot map. */
const HELPERS = [
  'date',
  'success',
  'failure',
  'exit',
  'signal',
  'killed',
  'error',
  'timedOut',
  'running',
  'memoryLimit',
  'cpuShare',
  'ioTotals',
  'cores',
] as const;

export type Role = ColumnField | (typeof HELPERS)[number];

/** The usual names of each column, as keys, the most telling first. */
export const NAMES: Record<Role, string[]> = {
  job: words('job jobname task taskname workflowname workflow process name command cmd benchmark'),
  id: words('id runid jobid buildid taskid uuid'),
  time: words(
    'start starttime started startedat runstartedat starttimestamp startdate begin timestamp time datetime ts ' +
      'epoch unixtime when date createdat created',
  ),
  date: words('date day startdate'),
  end: words(
    'end endtime ended endedat finish finishtime finished finishedat completedat stop stoptime enddate',
  ),
  seconds: words(
    'seconds tapp duration runtime elapsed elapsedtime walltime wallclock wall realtime real secs took ' +
      'elapsedraw executiontime exectime jobruntime buildduration runduration jobduration timetaken',
  ),
  outcome: words('outcome conclusion result state status'),
  success: words('success succeeded ok passed'),
  failure: words('failed'),
  exit: words('exitcode exit exitstatus exitval returncode rc'),
  signal: words('signal termsig exitsignal killsignal'),
  killed: words('killed cancelled canceled aborted'),
  error: words('error errormessage exception'),
  timedOut: words('timedout timeout'),
  running: words('building inprogress'),
  limitSeconds: words('limitseconds timelimit limit timeoutseconds timeout walltimelimit requestedtime'),
  execution: words('execution executionid pipelinerunid pipelineid workflowrunid dagrunid'),
  'usage.peakMemory': words('usagepeakmemory peakmemory peakmem peakrss maxrss maxmemory maxmem memorypeak'),
  'usage.cpuSeconds': words('usagecpuseconds cpuseconds cputime totalcpu'),
  'usage.outOfMemory': words('usageoutofmemory outofmemory oom oomkilled'),
  memoryLimit: [],
  cpuShare: [],
  ioTotals: [],
  host: words('host hostname node nodename nodelist machine server runner'),
  size: words('size inputsize inputbytes'),
  'probe.cpu': words('probecpu tcpu cpuprobe'),
  'probe.memory': words('probememory probemem tmem tmemory memoryprobe'),
  'probe.disk': words('probedisk tdisk diskprobe'),
  'probe.method': words('probemethod'),
  workload: words(
    'workload pod container vm vmid instance instanceid machineid hostname host name service job',
  ),
  cpu: words('cpu cpuusage cpuutil cpuutilization cpuutilisation cpuused avgcpu cpuavg'),
  cores: words('cpucores vcpus'),
  io: words(
    'io diskio iobytes diskthroughput disk diskreadthroughput+diskread+ioread+diskwritethroughput+diskwrite+iowrite',
  ),
  memory: words('memory mem memoryusage memusage memoryused memused memutil memoryutilization rss'),
  waiting: words('waiting'),
};

export const COLUMN_FIELDS = Object.keys(NAMES).filter(
  (role) => !HELPERS.some((helper) => helper === role),
) as ColumnField[];

/** Only this much of a cell is matched against patterns, which bounds their cost. */
export const LONGEST_LABEL = 200;

const KNOWN = new Set(Object.values(NAMES).flatMap((names) => names.join('+').split('+')));

function words(text: string): string[] {
  return text.split(' ');
}

export function keyOf(label: string): string {
  return label.toLowerCase().replace(/[^\p{L}\p{N}]/gu, '');
}

/** The unit may stand in brackets, as a last word (`duration_ms`, `durationMs`) or as a percent sign. */
export function columnOf(label: string, index = 0): TableColumn {
  const key = keyOf(label);
  const text = label.trim().slice(0, LONGEST_LABEL);
  const [, name, bracketed] = /^(.+)[[(](?:in )?([^[\]()]+)[\])]$/.exec(text) ?? [];
  if (name !== undefined) return { index, label, key, stem: keyOf(name), unit: bracketed!.trim() };
  if (text.includes('%')) return { index, label, key, stem: key, unit: '%' };
  const parts = text
    .replace(/(?<=[a-z]{2})(?=[A-Z])/g, ' ')
    .toLowerCase()
    .split(/[^\p{L}\p{N}/]+/u);
  const last = parts.pop()!;
  if (parts.length === 0 || KNOWN.has(key) || !isUnit(last.replace(/\/s$/, '')))
    return { index, label, key, stem: key };
  return { index, label, key, stem: keyOf(parts.join(' ').replace(/ in$/, '')), unit: last };
}

export function isKnownName(label: string): boolean {
  const { key, stem } = columnOf(label);
  return KNOWN.has(stem) || (key.length > 1 && SIGN_KEYS.has(key));
}
