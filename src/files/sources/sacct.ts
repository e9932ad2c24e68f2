import type { RunUsage } from '../../core/run.js';
import { keyOf } from '../columns.js';
import { endForMemory, type RunDraft, UNFINISHED } from '../entries/run-rows.js';
import { quoted } from '../problems.js';
import { type Batches, flatMapped, type Table, type TableRow, textOf } from '../tables/table.js';
import type { Style } from '../values/style.js';
import type { Row, Source } from './source.js';

const STEP_ID = /^\d[\d_+]*[.,]/;
const STEP_NAME = /^(batch|extern|interactive|(bat|batc|ext|exte|exter|interacti)\+)$/;
/** sacct fills these on a job's row, and leaves them empty on its steps. */
const JOB_ONLY = ['user', 'partition', 'timelimit', 'timelimitraw', 'qos', 'uid', 'group'];

/** In its table, sacct cuts a heading to the width of its column, and ends a cell that is too wide with a plus sign. */
const HEADINGS =
  'JobName State Start Elapsed ElapsedRaw ExitCode NodeList Timelimit TimelimitRaw Partition Account MaxRSS TotalCPU ReqMem';
const STATES =
  'COMPLETED CANCELLED FAILED TIMEOUT OUT_OF_MEMORY NODE_FAIL BOOT_FAIL DEADLINE PREEMPTED PENDING RUNNING REQUEUED SUSPENDED';
/** A time that has lost only its seconds is still of use. */
const CUT_SECONDS = /(?<=[-T]\d\d:\d\d)(:\d?)?\+$/;
/** Slurm's default `JobAcctGatherFrequency`. The first sample is taken as a step starts, before its memory has grown. */
const SAMPLE_SECONDS = 30;
const SEVERAL_CORES = 1.5;

/** Slurm's accounting. */
export const sacct: Source = {
  format: 'sacct',
  signs: [
    // `job_id` is anybody's; Slurm's names have no separators.
    '=jobid|=jobidraw elapsed|elapsedraw|state|alloccpus',
    'jobid jobname elapsed state',
    'jobid|jobidraw|jobname elapsedraw|alloccpus|timelimitraw|totalcpu|reqmem|nodelist elapsed|elapsedraw|state',
    '=elapsed =maxrss =reqmem|=timelimit|=maxvmsize state',
  ],
  regroup,
  columns: {
    id: 'jobid jobidraw',
    time: '* submit',
    submitted: 'eligible submit',
    seconds: 'elapsed elapsedraw *',
    limitSeconds: 'timelimit timelimitraw',
    'usage.cpuSeconds': 'totalcpu',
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
  amendRuns: ({ table, style }) => {
    const hasStart = table.header.some((label) => /^\s*start\s*$/i.test(label));
    return (draft, job) => {
      if (hasStart && draft.run.time === undefined) return UNFINISHED;
      if (job.name?.endsWith('+'))
        style.note('sacct cut some job names short; export with --parsable2 to keep them whole.');
      // The components of a heterogeneous job share its name, and each has resources of its own.
      const component = /^\d+\+(\d+)$/.exec(job.text('jobid') ?? '')?.[1];
      if (component) draft.run.labels = { ...draft.run.labels, component };
      return addUsage(draft, job, style);
    };
  },
  hint: 'export with sacct -P -S DATE -o JobID,JobName,State,Start,Elapsed',
};

/** `NodeList` names the nodes as in `n[1-4,7],gpu2`. */
function nodesOf(row: Row): number | undefined {
  const [count, list = ''] = [row.number('nnodes'), row.text('nodelist')];
  if (count !== undefined || !/[,[]/.test(list)) return count ?? (list ? 1 : undefined);
  const groups = [...list.matchAll(/[^,[]+(?:\[([\d,-]+)\][^,]*)?/g)];
  const ranges = groups.flatMap(([, inBrackets = '0']) => inBrackets.split(','));
  return ranges.reduce((sum, range) => sum + 1 + Number(range.split('-').at(-1)) - parseInt(range), 0);
}

/** What a job was given, with its memory for each node. */
function allocationOf(job: Row): RunUsage {
  const nodes = nodesOf(job) || 1;
  const cores = job.number('alloccpus') ?? job.number('ncpus') ?? job.number('reqcpus');
  const tasks = job.parts.reduce((most, step) => Math.max(most, step.number('ntasks') ?? 1), 1);
  // Before Slurm 21.08 a request ends in `c` (for each CPU) or `n` (for each node). Since then it is the job's total.
  const suffix = job.text('reqmem')?.at(-1);
  const share = suffix === 'n' ? 1 : (suffix === 'c' ? (cores ?? 0) : 1) / nodes;
  const memoryLimit = Math.round(share * (job.amount('usage.peakMemory', 'reqmem') ?? 0));
  return {
    memoryLimit,
    memoryPerCore: suffix === 'c',
    cores,
    ...(tasks > 1 && { tasks }),
    ...(nodes > 1 && { nodes }),
  };
}

/** Memory is that of one node. Slurm tells it on the rows of steps, and there for the largest task alone. */
function addUsage({ run, plain }: RunDraft, job: Row, style: Style): void {
  const sampleSeconds = style.options.stepSeconds ?? SAMPLE_SECONDS;
  const usage = allocationOf(job);
  const { nodes = 1, memoryLimit } = usage;
  const peakOf = (row: Row): number => {
    const ranks = row.number('ntasks') ?? 1;
    const onNode = ranks > 1 ? Math.ceil(ranks / (nodesOf(row) || nodes)) : 1;
    return onNode * (row.amount('usage.peakMemory') ?? 0);
  };
  const peak = job.parts.reduce((most, step) => Math.max(most, peakOf(step)), peakOf(job));
  const cpuSeconds =
    run.usage?.cpuSeconds ?? job.parts.reduce((sum, step) => sum + (step.amount('usage.cpuSeconds') ?? 0), 0);
  // Where Slurm enforces memory by sampling and not by cgroups, it cancels the step and fails the job.
  const wasOver = (step: Row): boolean =>
    step.text('state') === 'OUT_OF_MEMORY' ||
    (job.text('state') === 'FAILED' &&
      !!step.text('state')?.startsWith('CANCELLED by') &&
      peakOf(step) > (memoryLimit || Infinity));
  const isKilled = plain.outcome !== 'timeout' && (run.usage?.outOfMemory ?? job.parts.some(wasOver));
  // A step that kept several cores busy may have been one task or many, which call for very different requests.
  const isUncounted = (step: Row): boolean => !step.text('ntasks') && /\.\d+$/.test(step.text('jobid') ?? '');
  if ((nodes > 1 || cpuSeconds > SEVERAL_CORES * run.seconds) && job.parts.some(isUncounted))
    style.note('The use of jobs with parallel steps was left out; export NTasks to have it read.');
  else {
    // Of a job that it ended, Slurm may not count the child processes' CPU time, and the job would seem to have hung.
    if (plain.outcome !== 'timeout') usage.cpuSeconds = cpuSeconds;
    // A kill shows a need at least as large as any sample, however few there were.
    if (isKilled || run.seconds >= 2 * sampleSeconds) usage.peakMemory = peak;
    else if (peak > 0)
      style.note(
        `The memory of jobs under ${2 * sampleSeconds} s was left out, since Slurm samples it every ${sampleSeconds} s (--step).`,
      );
  }
  const known = Object.entries(usage).filter(([, value]) => value);
  run.usage = known.length > 0 ? Object.fromEntries(known) : undefined;
  // Without a count of its CPUs, a job had at least those that it kept busy.
  const leastCores = Math.max(1, Math.ceil(cpuSeconds / Math.max(run.seconds, 1) / nodes));
  if (isKilled)
    endForMemory(run, memoryLimit || leastCores * (job.amount('usage.peakMemory', 'reqmem') ?? 0));
}

/** The word that begins like this. */
function uncut(start: string, words: string): string | undefined {
  return words.split(' ').find((word) => word.startsWith(start));
}

function regroup(table: Table): Table {
  const mayBeCut = (label: string): boolean =>
    table.delimiter === ' ' && label.length >= 4 && label !== 'Time';
  const header = table.header.map((label) => (mayBeCut(label) && uncut(label, HEADINGS)) || label);
  const state = header.map(keyOf).indexOf('state');
  const isCut = (text = ''): boolean => text.endsWith('+') && !CUT_SECONDS.test(text);
  function mend(row: TableRow): TableRow {
    if (row.header === table.header) row.header = header;
    const [word, ...times] = ['state', 'start', 'elapsed'].map((key) => textOf(row, key));
    const whole = isCut(word) && uncut(word!.slice(0, -1), STATES);
    if (whole) row.cells[state] = whole === 'CANCELLED' ? 'CANCELLED by' : whole;
    const cut = times.find(isCut);
    if (cut) row.fault = `sacct cut ${quoted(cut)} short; export with --parsable2`;
    return row;
  }
  return { ...table, header, rows: () => withSteps(flatMapped(table.rows(), mend)) };
}

/** sacct has a row for each job and one for each of its steps. This hands the steps to the job's row. */
function withSteps(rows: Batches<TableRow>): Batches<TableRow> {
  const id = (row?: TableRow): string | undefined => textOf(row, 'jobid', 'jobidraw');
  const jobOnly = (row?: TableRow): string | undefined => textOf(row, ...JOB_ONLY);
  const isCut = (row: TableRow): boolean => id(row)?.endsWith('+') ?? true;

  function belongs(step: TableRow, job?: TableRow): boolean {
    const [own = '', dot] = (id(step) ?? '').split(/([.,])/);
    return job !== undefined && (dot ? id(job) === own : (id(job) ?? '').startsWith(own.slice(0, -1)));
  }

  /** An id that was cut before its dot does not tell, so the other columns and the neighbouring rows have to. */
  function isStep(row: TableRow, job: TableRow | undefined, next: TableRow | undefined): boolean {
    if (STEP_ID.test(id(row) ?? '')) return true;
    if (!isCut(row)) return id(row) === id(job) && jobOnly(row) === '' && jobOnly(job) !== '';
    if (jobOnly(row)) return false;
    const [name = '', nextName] = [textOf(row, 'jobname'), textOf(next, 'jobname')];
    if (STEP_NAME.test(name)) return true;
    if (!belongs(row, job)) return false;
    if (jobOnly(job) || (textOf(row, 'maxrss') && !textOf(job, 'maxrss'))) return true;
    const startsJob = nextName === 'batch' || (nextName === 'extern' && name !== 'batch');
    return !startsJob && (job!.parts!.length > 0 || !isCut(job!));
  }

  let job: TableRow | undefined;
  let waiting: TableRow | undefined;
  // In a file that is newest first, steps come before their job.
  let early: TableRow[] = [];
  function place(row: TableRow, next?: TableRow): TableRow[] {
    if (isStep(row, job, next)) {
      if (belongs(row, job)) job!.parts!.push(row);
      else if (early.length > 0 && id(early[0])?.split('.')[0] === id(row)?.split('.')[0]) early.push(row);
      else early = [row];
      row.skip = 'a step of a job';
      return [row];
    }
    const done = job ? [job] : [];
    row.parts = early.filter((step) => belongs(step, row));
    job = row;
    early = [];
    return done;
  }
  function step(next: TableRow): TableRow[] {
    if (next.skip !== undefined) return [next];
    const ready = waiting ? place(waiting, next) : [];
    waiting = next;
    return ready;
  }
  return flatMapped(rows, step, () => [...(waiting ? place(waiting) : []), ...(job ? [job] : [])]);
}
