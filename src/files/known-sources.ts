import type { Role } from './columns.js';
import type { FileFormat } from './options.js';

/**
 * The export of a known program. Columns are written as keys: in lower case, letters and digits only. What a source
 * leaves unsaid is read as in any other file.
 */
export interface KnownSource {
  format: FileFormat;
  /** Any one of these identifies it: columns that are all there, where `a|b` is either and `{}` asks for JSON. */
  signs: string[];
  /** The columns of each role, the best first. `a+b` combines those that are there, and `*` is the usual names. */
  columns?: Partial<Record<Role, string>>;
  /** What stands between the parts of a combined name. */
  joiner?: string;
  /** The unit of each column's bare numbers. */
  units?: Record<string, string>;
  /** What to remove from each column's cells. */
  remove?: Record<string, RegExp>;
  /** The columns of each label, the best first. */
  labels?: Record<string, string>;
  /** The exit code that stands for a lack of memory. */
  outOfMemoryExit?: number;
  /** The program lets no run last longer. */
  longestDays?: number;
  /** What to do about an export that lacks the columns that we need. */
  hint?: string;
}

/** sacct ends a cell that is too wide with a plus sign. A time that has lost only its seconds is still of use. */
const CUT_SECONDS = /(?<=[-T]\d\d:\d\d)(:\d?)?\+$/;

const SOURCES: KnownSource[] = [
  {
    format: 'sacct',
    signs: [
      'jobid jobname elapsed state',
      'jobid|jobidraw|jobname elapsedraw|alloccpus|timelimitraw|totalcpu|reqmem|nodelist elapsed|elapsedraw|state',
    ],
    columns: {
      id: 'jobid jobidraw',
      time: '* submit',
      seconds: 'elapsed elapsedraw *',
      limitSeconds: 'timelimit timelimitraw',
      'usage.cpuSeconds': 'totalcpu',
      memoryLimit: 'reqmem',
    },
    units: { elapsed: 's', elapsedraw: 's', totalcpu: 's', timelimit: 's', timelimitraw: 'min', maxrss: 'B' },
    remove: {
      start: CUT_SECONDS,
      end: CUT_SECONDS,
      elapsed: CUT_SECONDS,
      timelimit: CUT_SECONDS,
      reqmem: /[nc?]$/,
    },
    labels: { user: 'user', account: 'account', partition: 'partition' },
    hint: 'export with sacct -P -S DATE -o JobID,JobName,State,Start,Elapsed',
  },
  {
    format: 'nextflow',
    signs: ['nativeid', 'hash|taskid realtime'],
    columns: {
      job: 'process name',
      id: 'hash taskid',
      time: 'start submit',
      seconds: 'realtime',
      limitSeconds: 'time',
      cpuShare: 'cpu',
      memoryLimit: 'memory',
    },
    units: { realtime: 'ms', duration: 'ms', time: 'ms', peakrss: 'B', memory: 'B' },
    remove: { name: /(?<=.) \(.*\)$/s, process: /(?<=.) \(.*\)$/s },
    labels: { queue: 'queue', cpus: 'cpus' },
    outOfMemoryExit: 137,
    hint: '"realtime" is missing and "duration" includes queueing; take it with --column seconds=duration',
  },
  {
    format: 'github',
    signs: ['conclusion startedat completedat'],
    columns: { job: 'job jobname task taskname workflowname+name *', execution: 'runid+runattempt *' },
    joiner: ' / ',
    labels: { branch: 'headbranch', runner: 'labels' },
  },
  {
    format: 'github',
    signs: ['conclusion updatedat', 'databaseid|workflowid|headbranch workflowname|conclusion|updatedat'],
    columns: { end: '* updatedat' },
    labels: { branch: 'headbranch', event: 'event' },
    longestDays: 35,
    hint: 'export with gh run list --json workflowName,status,conclusion,startedAt,updatedAt',
  },
  {
    format: 'jenkins',
    signs: [
      'duration timestamp building|builton|estimatedduration|fulldisplayname|queueid',
      '{} duration timestamp number result',
      '{} class number|result url|duration',
    ],
    columns: { job: 'job jobname fulldisplayname *', host: '* builton' },
    units: { duration: 'ms' },
    remove: { fulldisplayname: / #\d+.*$/s },
    hint: 'ask Jenkins for api/json?tree=name,allBuilds[number,result,building,timestamp,duration]',
  },
  { format: 'jenkins', signs: ['starttimemillis durationmillis status'], remove: { name: /^#\d+.*$/s } },
  {
    format: 'airflow',
    signs: ['dagid startdate|duration'],
    columns: {
      job: 'job jobname task taskname dagid+taskid',
      execution: 'runid dagrunid logicaldate executiondate',
    },
    joiner: '.',
    units: { duration: 's' },
    labels: { operator: 'operator', pool: 'pool', queue: 'queue' },
  },
  {
    format: 'airflow',
    signs: ['taskid startdate enddate|duration trynumber|state'],
    columns: { job: '* taskid', execution: 'runid dagrunid logicaldate executiondate' },
  },
  {
    format: 'snakemake',
    signs: ['s hms|maxrss'],
    columns: { job: 'rulename rule *', seconds: 's', size: '' },
    units: { s: 's', maxrss: 'MiB', cputime: 's' },
    labels: { threads: 'threads' },
  },
  { format: 'parallel', signs: ['jobruntime exitval'], units: { jobruntime: 's' }, remove: { host: /^:$/ } },
  {
    format: 'docker',
    signs: ['cpuperc|memusagelimit', 'memusage memperc|netio|blockio'],
    columns: {
      workload: 'name containername container containerid id *',
      cpu: 'cpuperc cpupercent *',
      memory: 'memusagelimit memusage * memperc',
      ioTotals: 'blockio',
    },
    units: { cpuperc: '%', cpupercent: '%', memperc: '%' },
  },
  {
    format: 'sadf',
    signs: ['hostname interval timestamp'],
    columns: {
      workload: 'command+pid+tgid hostname',
      cpu: 'user+usr+nice+system+sys+irq+soft+guest+gnice',
      io: 'breads+bwrtns rkbs+wkbs rdsecs+wrsecs kbrds+kbwrs',
      memory: 'kbmemused rss',
    },
    joiner: '/',
    units: {
      ...{ breads: 'sectors', bwrtns: 'sectors', rdsecs: 'sectors', wrsecs: 'sectors' },
      ...{ rkbs: 'KB', wkbs: 'KB', kbrds: 'KB', kbwrs: 'KB', kbmemused: 'KB', rss: 'KB' },
    },
    // pidstat writes -1 for a process whose figures it may not read.
    remove: { kbrds: /^-1.*/, kbwrs: /^-1.*/ },
    hint: 'export with sadf -d -- -u -b -r',
  },
];

/** The columns that identify some source, and so help to find a header among title lines. */
export const SIGN_KEYS = new Set(SOURCES.flatMap(({ signs }) => signs.join(' ').split(/[ |]/)));

export function sourceWith(keys: readonly string[], isJson = false): KnownSource | undefined {
  const present = new Set(isJson ? ['{}', ...keys] : keys);
  const shows = (sign: string): boolean =>
    sign.split(' ').every((choices) => choices.split('|').some((key) => present.has(key)));
  return SOURCES.find(({ signs }) => signs.some(shows));
}
