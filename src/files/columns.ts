import { isUnit } from './values/amount.js';

/** What a column can stand for. */
export type ColumnField =
  | 'job'
  | 'id'
  | 'time'
  | 'end'
  | 'submitted'
  | 'seconds'
  | 'outcome'
  | 'host'
  | 'size'
  | 'limitSeconds'
  | 'queuedSeconds'
  | 'execution'
  | 'usage.peakMemory'
  | 'usage.cpuSeconds'
  | 'usage.outOfMemory'
  | 'probe.cpu'
  | 'probe.memory'
  | 'probe.disk'
  | 'probe.method'
  | 'workload'
  | 'cpu'
  | 'io'
  | 'memory'
  | 'waiting';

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

/** The usual names of each field's column, as keys, the most telling first. */
const FIELD_NAMES: Record<ColumnField, string> = {
  job: 'job jobname task taskname workflowname workflow process name command cmd benchmark',
  id: 'id runid jobid buildid taskid uuid',
  time:
    'start starttime started startedat runstartedat starttimestamp startdate begin timestamp time datetime ts ' +
    'epoch unixtime when date createdat created',
  end: 'end endtime ended endedat finish finishtime finished finishedat completedat stop stoptime enddate',
  submitted: 'submit submitted submittime submittedat queuedat enqueuedat createdat',
  seconds:
    'seconds tapp duration runtime elapsed elapsedtime walltime wallclock wall realtime real secs took ' +
    'elapsedraw executiontime exectime jobruntime buildduration runduration jobduration timetaken',
  outcome: 'outcome conclusion result state status',
  host: 'host hostname node nodename nodelist machine server runner',
  size: 'size inputsize inputbytes',
  limitSeconds: 'limitseconds timelimit limit timeoutseconds timeout walltimelimit requestedtime',
  queuedSeconds:
    'queuedseconds queueseconds waitseconds waittime queuetime queuewait queueduration queuedduration',
  execution: 'execution executionid pipelinerunid pipelineid workflowrunid dagrunid',
  'usage.peakMemory': 'usagepeakmemory peakmemory peakmem peakrss maxrss maxmemory maxmem memorypeak',
  'usage.cpuSeconds': 'usagecpuseconds cpuseconds totalcpu cputime',
  'usage.outOfMemory': 'usageoutofmemory outofmemory oom oomkilled',
  'probe.cpu': 'probecpu tcpu cpuprobe',
  'probe.memory': 'probememory probemem tmem tmemory memoryprobe',
  'probe.disk': 'probedisk tdisk diskprobe',
  'probe.method': 'probemethod',
  workload: 'workload pod container vm vmid instance instanceid machineid hostname host name service job',
  cpu: 'cpu cpuusage cpuutil cpuutilization cpuutilisation cpuused avgcpu cpuavg',
  io: 'io diskio iobytes diskthroughput disk diskreadthroughput+diskread+ioread+diskwritethroughput+diskwrite+iowrite',
  memory: 'memory mem memoryusage memusage memoryused memused memutil memoryutilization rss',
  waiting: 'waiting',
};

/** Columns that help to work out a field, and that users cannot map. */
const HELPER_NAMES = {
  date: 'date day startdate',
  success: 'success succeeded ok passed',
  failure: 'failed',
  exit: 'exitcode exit exitstatus exitval returncode rc',
  signal: 'signal termsig exitsignal killsignal',
  killed: 'killed cancelled canceled aborted',
  error: 'error errormessage exception',
  timedOut: 'timedout timeout',
  running: 'building inprogress',
  cores: 'cpucores vcpus',
};

export const COLUMN_FIELDS = Object.keys(FIELD_NAMES) as ColumnField[];
export const NAMES = Object.fromEntries(
  Object.entries({ ...FIELD_NAMES, ...HELPER_NAMES }).map(([role, names]) => [role, names.split(' ')]),
) as Record<ColumnField | keyof typeof HELPER_NAMES, string[]>;

/** Only this much of a cell is matched against patterns, which bounds their cost. */
export const LONGEST_LABEL = 200;

export const KNOWN_NAMES = new Set(Object.values(NAMES).flatMap((names) => names.join('+').split('+')));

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
  if (parts.length === 0 || KNOWN_NAMES.has(key) || !isUnit(last.replace(/\/s$/, '')))
    return { index, label, key, stem: key };
  return { index, label, key, stem: keyOf(parts.join(' ').replace(/ in$/, '')), unit: last };
}
