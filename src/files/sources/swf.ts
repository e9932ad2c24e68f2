import type { LineParser } from '../tables/table.js';
import type { Head, OwnText, Source } from './source.js';

const FIELDS =
  'id submit wait seconds allocated cpu memory requested limit askedMemory status user group app queue partition after think'.split(
    ' ',
  );
const LABELS = ['user', 'group', 'app', 'queue', 'processors'];
const COLUMNS =
  'job_id,job,start [s],seconds,outcome,limit_seconds,queued_seconds,cpu_seconds,peak_memory [KB]';
const HEADER = [...COLUMNS.split(','), ...LABELS.map((name) => `label:${name}`)];
const ENDINGS: Record<number, string> = { 0: 'failed', 5: 'killed' };
/** A job that was swapped out has a line for each part, besides the one for the whole. */
const PART_STATUSES = [2, 3, 4];

const isComment = (line: string): boolean => /^\s*[;#]/.test(line);
const figuresOf = (line: string): number[] => line.match(/[^\s,;]+/g)?.map(Number) ?? [];
const isJob = (figures: number[]): boolean => FIELDS.every((_, index) => Number.isFinite(figures[index]));

/** The Standard Workload Format of the Parallel Workloads Archive. Its jobs have no names, so each user's are one job. */
export const swf: Source = { format: 'swf', fromText };

function fromText({ name, lines }: Head): OwnText | undefined {
  const first = figuresOf(lines.find((line) => /[^\s,]/.test(line) && !isComment(line)) ?? '');
  const isDeclared = /\.swf(\.gz)?$/i.test(name) || lines.some((line) => /^\s*;\s*\w+:/.test(line));
  if (!isJob(first) || !(isDeclared || (first.length === FIELDS.length && first.includes(-1))))
    return undefined;
  let origin = 0;
  const parse: LineParser = (line) => {
    if (isComment(line)) return void (origin = Number(/UnixStartTime:\s*(\d+)/i.exec(line)?.[1] ?? origin));
    const figures = figuresOf(line);
    if (!isJob(figures)) return { fault: `it does not have the ${FIELDS.length} numbers of a job` };
    // -1 stands for unknown.
    const job = Object.fromEntries(
      FIELDS.map((name, index) => [name, figures[index]! < 0 ? undefined : figures[index]]),
    );
    const { id, user, submit, wait = 0, seconds, status, limit, allocated } = job;
    if (PART_STATUSES.includes(status!)) return { skip: 'a part of a job' };
    job.processors = job.requested ?? allocated;
    const outcome = ENDINGS[status!] ?? 'ok';
    const isLate = outcome !== 'ok' && limit && seconds! >= limit;
    // CPU time and memory are averages over the processors.
    const total = (each?: number): number | undefined => each && each * (allocated ?? job.processors ?? 0);
    const start = submit === undefined ? undefined : origin + submit + wait;
    const use = [total(job.cpu), total(job.memory)];
    const labels = LABELS.map((name) => job[name]);
    return {
      cells: [id, user, start, seconds, isLate ? 'timeout' : outcome, limit, job.wait, ...use, ...labels],
    };
  };
  return { header: HEADER, parse };
}
