import type { ProbeTimes, Tuple } from '../core/run.js';
import type { Sample } from '../core/sample.js';
import { bytesPer, secondsPer } from '../core/units.js';

/** What a column can stand for: a field of a run or a sample, whose it is, or when a run was submitted or ended. */
export type ColumnField =
  | Exclude<keyof Tuple, 'probe' | 'usage' | 'signals' | 'labels' | 'beside'>
  | `probe.${keyof ProbeTimes}`
  | `usage.${'peakMemory' | 'cpuSeconds' | 'outOfMemory'}`
  | keyof Sample
  | ('job' | 'workload' | 'submitted' | 'end');

/** A header's cell, taken apart. */
export interface TableColumn {
  index: number;
  label: string;
  /** The label in lower case, letters and digits only. */
  key: string;
  /** The key without its unit. */
  stem: string;
  unit?: string;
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

export const PERCENT = 0.01;
const SECTOR_BYTES = 512;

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
  const isUnit = ['seconds', 'io', 'cpu'].some((field) => unitFactor(field, last) !== undefined);
  if (parts.length === 0 || KNOWN_NAMES.has(key) || !isUnit) return { index, label, key, stem: key };
  return { index, label, key, stem: keyOf(parts.join(' ').replace(/ in$/, '')), unit: last };
}

/** What turns a number in `unit` into the field's own unit. Undefined when the unit does not fit the field. */
export function unitFactor(field: string, unit: string): number | undefined {
  const name = unit.trim().toLowerCase();
  const share = /^(%|percent|percentage|perc|pct)$/.test(name) ? PERCENT : undefined;
  const bytes = (text: string): number | undefined =>
    text === 'sectors' ? SECTOR_BYTES : /^[pe]i?$/.test(text) ? undefined : bytesPer(text);
  switch (field) {
    case 'cpu':
    case 'waiting':
      return share ?? (/^cores?$/.test(name) ? 1 : /^(m|millicores)$/.test(name) ? 1e-3 : undefined);
    case 'io':
      return share ?? bytes(name.replace(/(\/s(ec|econd)?|ps)$/, ''));
    case 'memory':
      return share ?? bytes(name);
    case 'size':
      // Beside a size, M may as well be millions or metres.
      return name === 'm' ? undefined : bytes(name);
    default:
      if (/^usage\.(peak)?memory/i.test(field)) return bytes(name);
      return /^(time|end|submitted|probe\.(?!method))|seconds$/i.test(field) ? secondsPer(name) : undefined;
  }
}
