import { keyOf } from '../columns.js';
import type { TableRow, Table } from './table.js';

const STEP_ID = /^\d[\d_+]*[.,]/;
const STEP_NAME = /^(batch|extern|interactive|(bat|batc|ext|exte|exter|interacti)\+)$/;
/** sacct fills these on a job's row, and leaves them empty on its steps. */
const JOB_ONLY = ['user', 'partition', 'timelimit', 'timelimitraw', 'qos', 'uid', 'group'];

/** sacct has a row for each job and one for each of its steps. This hands the steps' cells to the job's row. */
export function withSteps(table: Table): Table {
  const keys = table.header.map(keyOf);
  const reader = (...names: string[]): ((row?: TableRow) => string | undefined) => {
    const index = names.map((name) => keys.indexOf(name)).find((each) => each >= 0);
    return (row) => (index === undefined ? undefined : String(row?.cells[index] ?? '').trim());
  };
  const [id, name, memory] = [reader('jobid', 'jobidraw'), reader('jobname'), reader('maxrss')];
  const jobOnly = reader(...JOB_ONLY);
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
    if (STEP_NAME.test(name(row) ?? '')) return true;
    if (!belongs(row, job)) return false;
    if (jobOnly(job) || (memory(row) && !memory(job))) return true;
    const startsJob = name(next) === 'batch' || (name(next) === 'extern' && name(row) !== 'batch');
    return !startsJob && (job!.parts!.length > 0 || !isCut(job!));
  }

  async function* rows(): AsyncIterable<TableRow[]> {
    let job: TableRow | undefined;
    let waiting: TableRow | undefined;
    // In a file that is newest first, steps come before their job.
    let early: TableRow[] = [];
    function place(row: TableRow, next?: TableRow): TableRow[] {
      if (isStep(row, job, next)) {
        if (belongs(row, job)) job!.parts!.push(row.cells);
        else if (early.length > 0 && id(early[0])?.split('.')[0] === id(row)?.split('.')[0]) early.push(row);
        else early = [row];
        return [{ ...row, skip: 'a step of a job' }];
      }
      const done = job ? [job] : [];
      job = { ...row, parts: early.filter((step) => belongs(step, row)).map(({ cells }) => cells) };
      early = [];
      return done;
    }
    for await (const batch of table.rows())
      yield batch.flatMap((row) => {
        if (row.skip !== undefined) return [row];
        const ready = waiting ? place(waiting, row) : [];
        waiting = row;
        return ready;
      });
    if (waiting) yield place(waiting);
    if (job) yield [job];
  }

  return { ...table, rows };
}
