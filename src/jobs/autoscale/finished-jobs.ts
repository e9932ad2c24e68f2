import type { Tuple } from '../../core/run.js';
import { SHORTEST_SECONDS } from '../ticket.js';
import type { QueueReader } from './queue-reader.js';
import { checkJobs, RUN_ID, runId, type SourceJob } from './source.js';

/** Of more jobs than this in one turn, the latest are learnt. */
const MOST_PER_TURN = 2000;
/** Jobs do not show in the exact order in which they ended, so each reading goes back a little into the last. */
const OVERLAP_MS = 2000;
/** How far a worker's clock may be from the queue's. */
const CLOCK_SKEW_MS = 60_000;

type Run = Tuple & { id: string; time: number };

/** Stores a queue's finished jobs as runs, unless their workers are wrapped and store them themselves. */
export class FinishedJobs<Job extends SourceJob> {
  #since = 0;
  #lastRead = new Set<string>();
  /** What the store has yet to take, by job name. */
  readonly #unstored = new Map<string, Run[]>();

  constructor(private readonly reader: QueueReader<Job>) {}

  /** The jobs that have ended since the last call, and a few from just before it. */
  async read(signal: AbortSignal): Promise<readonly Job[]> {
    const given = await this.reader.source.finished?.({
      since: new Date(this.#since),
      limit: MOST_PER_TURN,
      signal,
    });
    signal.throwIfAborted();
    const jobs = checkJobs('What finished gives', given ?? [], 'readyAt', 'startedAt', 'finishedAt');
    for (const job of jobs.toSorted((one, other) => +one.finishedAt! - +other.finishedAt!)) {
      const id = runId(job);
      const time = +job.startedAt!;
      const end = +job.finishedAt!;
      this.#since = Math.max(this.#since, Math.min(end, Date.now()) - OVERLAP_MS);
      const described = !this.#lastRead.has(id) && end >= time && this.reader.describe(job);
      if (!described) continue;
      const { name, ...known } = described;
      const runs = this.#unstored.get(name) ?? this.#unstored.set(name, []).get(name)!;
      const seconds = (end - time) / 1000 || SHORTEST_SECONDS;
      const queuedSeconds = Math.max(0, time - +job.readyAt) / 1000;
      runs.push({ ...known, id, time, seconds, queuedSeconds, outcome: job.failed ? 'failed' : 'ok' });
      if (runs.length > MOST_PER_TURN) runs.shift();
    }
    this.#lastRead = new Set(jobs.map(runId));
    return jobs;
  }

  async store(signal: AbortSignal): Promise<void> {
    for (const [name, runs] of this.#unstored) {
      const fresh = await this.#notStoredByWorkers(name, runs, signal);
      await Promise.all(fresh.map((run) => this.reader.forerun.record(name, run, { signal })));
      signal.throwIfAborted();
      this.#unstored.delete(name);
    }
  }

  /**
   * A worker's own runs name their host. If they have ids like ours, the store itself skips the second copy. Otherwise
   * any job that started before the latest of them, or soon after, is taken to be stored.
   */
  async #notStoredByWorkers(name: string, runs: Run[], signal: AbortSignal): Promise<Run[]> {
    const since = Math.min(...runs.map(({ time }) => time)) - CLOCK_SKEW_MS;
    const store = await this.reader.forerun.openStore();
    const stored = await store.read(name, { since, limit: runs.length + 10, all: true, signal });
    const wrapped = stored.findLast(({ host, id }) => host !== undefined && !RUN_ID.test(id));
    return runs.filter(({ time }) => !wrapped || time > wrapped.time! + CLOCK_SKEW_MS);
  }
}
