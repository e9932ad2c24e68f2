// Statements that list, forget, reorder and rename jobs' runs.
import { JOB_KEY, keyOf, LOCK_LOG, LOG_REVISION, SHOWN } from './dialects.js';
import { newId } from './ids.js';
import { counted, given, type Sql, sql } from './sql.js';
import type { ForgetOptions } from './types.js';

/** So many runs bring any model up to date, and moving them holds the lock only briefly. */
const MOST_MOVED = 1000;

export const LIST_JOBS = sql`
  SELECT name, count(ok) AS runs, count(*) FILTER (WHERE NOT ok) AS unsuccessful, max(time) AS "lastTime", model
  FROM jobs LEFT JOIN runs ON job = ${JOB_KEY} AND ${SHOWN}
  GROUP BY ${JOB_KEY} HAVING count(ok) > 0 OR model IS NOT NULL ORDER BY name`;

export function runsOf(job: string): Sql {
  return sql`runs WHERE job = ${keyOf(job)} AND ${SHOWN}`;
}

/** If there are any `runs`, voids what was learnt of a job and of all jobs together. */
function unlearn(job: string, runs: Sql): Sql[] {
  const any = sql`EXISTS (SELECT 1 FROM ${runs})`;
  return [
    sql`UPDATE jobs SET revision = ${newId()} WHERE name = ${job} AND ${any}`,
    sql`DELETE FROM snapshots WHERE job = ${keyOf(job)} AND ${any}`,
    sql`UPDATE records SET text = ${newId()} WHERE ${LOG_REVISION} AND ${any}`,
    sql`DELETE FROM records WHERE kind = 'first-runs' AND ${any}`,
  ];
}

/** For a job that has no runs to show. Its row stays while an import has hidden ones for it. */
function dropJob(job: string): Sql[] {
  return [
    sql`DELETE FROM snapshots WHERE job = ${keyOf(job)}`,
    sql`UPDATE jobs SET model = NULL, revision = ${newId()} WHERE name = ${job}`,
    sql`DELETE FROM jobs WHERE name = ${job} AND NOT EXISTS (SELECT 1 FROM runs WHERE job = ${JOB_KEY})`,
  ];
}

export function removeRuns(job: string, runs: Sql): Sql[] {
  return [LOCK_LOG, ...unlearn(job, runs), counted(sql`DELETE FROM ${runs}`)];
}

/** With no condition, the job goes as well. */
export function forgetRuns(job: string, { before, since, id }: ForgetOptions): Sql[] {
  const runs = sql`${runsOf(job)} ${given(before, sql`AND time < ${before}`)}
    ${given(since, sql`AND time >= ${since}`)} ${given(id, sql`AND id = ${id}`)}`;
  const whole = (before ?? since ?? id) === undefined;
  return [...removeRuns(job, runs), ...(whole ? dropJob(job) : [])];
}

/** The run with this id, if it was stored as lost. A quote inside a run's own text is always escaped. */
export function lostRun({ job, id }: { job: string; id: string }): Sql {
  return sql`${runsOf(job)} AND id = ${id} AND json LIKE '%"lost":true%'`;
}

/** The newest of a job's runs that started after `time`, if one that did not was stored after any of them. */
export function overtakenRuns(job: string, time: number): Sql {
  const newest = sql`
    SELECT * FROM ${runsOf(job)} AND time > ${time} AND json LIKE '%,"time":%' ORDER BY time DESC LIMIT ${MOST_MOVED}`;
  const lastOlder = sql`SELECT max(position) FROM ${runsOf(job)} AND time <= ${time}`;
  return sql`WITH newest AS (${newest}) SELECT * FROM newest WHERE (SELECT min(position) FROM newest) < (${lastOlder})`;
}

/** Stores the runs of `select` anew, in order of time, so that they are the last to be learnt. */
export function moveToEnd(job: string, select: Sql): Sql[] {
  return [
    LOCK_LOG,
    sql`CREATE TEMP TABLE moved AS ${select}`,
    ...removeRuns(job, sql`runs WHERE position IN (SELECT position FROM moved)`),
    sql`INSERT INTO runs (job, id, time, ok, json) SELECT job, id, time, ok, json FROM moved ORDER BY time, position`,
    sql`DROP TABLE moved`,
  ];
}

/** The runs of `job` whose id a run of `other` has, and which meet `condition`. */
export function twinsOf(job: string, other: string, condition: Sql): Sql {
  return sql`${runsOf(job)} AND EXISTS (
    SELECT 1 FROM runs AS twin WHERE twin.job = ${keyOf(other)} AND twin.id = runs.id AND ${SHOWN} AND ${condition})`;
}

/** Runs keep their positions. Two that share an id and differ break a constraint, and then nothing changes. */
export function renameJob(job: string, to: string): Sql[] {
  return [
    LOCK_LOG,
    sql`
      INSERT INTO jobs (name, model) SELECT ${to}, model FROM jobs WHERE name = ${job}
      ON CONFLICT (name) DO UPDATE SET model = coalesce(jobs.model, excluded.model)`,
    ...unlearn(to, runsOf(job)),
    counted(sql`DELETE FROM ${twinsOf(job, to, sql`twin.json = runs.json`)}`),
    counted(sql`UPDATE runs SET job = ${keyOf(to)} WHERE job = ${keyOf(job)} AND ${SHOWN}`),
    ...dropJob(job),
  ];
}
