import type { Sample } from '../core/sample.js';
import type {
  Backend,
  LabelledPage,
  LogPage,
  Range,
  RecordChange,
  RunRow,
  SampleRow,
  Staging,
} from './backend.js';
import { newId } from './ids.js';
import { MemoryRecords } from './memory-records.js';
import { knownFields, runningKey } from './rows.js';
import type { HeldLock, JobSummary, StoreRecord, WorkloadSummary } from './types.js';

interface Job {
  revision: string;
  model?: string;
  /** In the order they were stored, which is that of their positions. */
  runs: (RunRow & { position: number })[];
  ids: Set<string>;
  snapshots: Map<string, string>;
}

interface Workload {
  samples: Map<number, Sample>;
  events: Map<string, { time: number; json: string }>;
}

export class MemoryBackend implements Backend {
  readonly #jobs = new Map<string, Job>();
  readonly #workloads = new Map<string, Workload>();
  readonly #readings = new Map<string, { host: string; time: number; json: string }>();
  readonly #records = new MemoryRecords();
  #labelled: LabelledPage = { revision: newId(), rows: [] };
  #position = 0;

  async appendRuns(rows: RunRow[]): Promise<boolean[]> {
    this.#records.change(rows.map((row) => ({ kind: 'running', key: runningKey(row) })));
    return rows.map((row) => this.#addRun(row));
  }

  async stage(): Promise<Staging> {
    const runs: RunRow[] = [];
    const samples: SampleRow[] = [];
    return {
      add: async (moreRuns, moreSamples) => {
        runs.push(...moreRuns);
        samples.push(...moreSamples);
      },
      prepare: async () => true,
      commit: async () =>
        inRange(runs, {}).filter((row) => this.#addRun(row)).length +
        samples.filter((row) => this.#addSample(row.workload, row)).length,
      discard: async () => undefined,
    };
  }

  async readRuns(job: string, range: Range, onlyOk: boolean): Promise<string[]> {
    const runs = this.#jobs.get(job)?.runs.filter(({ ok }) => ok || !onlyOk) ?? [];
    return inRange(runs, range).map(({ json }) => json);
  }

  async readLog(job: string, afterPosition: number, limit: number): Promise<LogPage> {
    const { revision, model, runs = [] } = this.#jobs.get(job) ?? {};
    const rows = pageOf(runs, afterPosition, limit).map(({ position, json }) => ({ position, json }));
    return { revision, model, rows };
  }

  async readLabelled(afterPosition: number, limit: number): Promise<LabelledPage> {
    return { ...this.#labelled, rows: pageOf(this.#labelled.rows, afterPosition, limit) };
  }

  async listJobs(): Promise<JobSummary[]> {
    return [...this.#jobs].map(([name, { runs, model }]) => ({
      name,
      runs: runs.length,
      unsuccessful: runs.filter(({ ok }) => !ok).length,
      lastTime: inRange(runs, { limit: 1 })[0]?.time,
      model,
    }));
  }

  async setModel(job: string, model: string): Promise<void> {
    this.#job(job).model = model;
  }

  async removeRuns(name: string, { before, id }: { before?: number; id?: string }): Promise<number> {
    const job = this.#jobs.get(name);
    if (!job) return 0;
    const runs = job.runs.filter((run) => run.time >= (before ?? Infinity) || run.id !== (id ?? run.id));
    const kept = new Set(runs.map(({ position }) => position));
    const rows = this.#labelled.rows.filter((row) => row.job !== name || kept.has(row.position));
    if (rows.length < this.#labelled.rows.length) {
      this.#labelled = { revision: newId(), rows };
      this.#records.clear('first-runs');
    }
    if (before === undefined && id === undefined) {
      this.#jobs.delete(name);
    } else if (runs.length < job.runs.length) {
      const ids = new Set(runs.map((run) => run.id));
      this.#jobs.set(name, { revision: newId(), model: job.model, runs, ids, snapshots: new Map() });
    }
    return job.runs.length - runs.length;
  }

  async readSnapshot(job: string, key: string): Promise<string | undefined> {
    return this.#jobs.get(job)?.snapshots.get(key);
  }

  async writeSnapshot(job: string, key: string, text: string): Promise<void> {
    this.#jobs.get(job)?.snapshots.set(key, text);
  }

  async changeRecords(changes: RecordChange[], lock?: HeldLock): Promise<boolean> {
    return this.#records.change(changes, lock);
  }

  async readRecords(kind: string, key?: string): Promise<StoreRecord[]> {
    return this.#records.read(kind, key);
  }

  async takeLock(lock: HeldLock, leaseMs: number): Promise<boolean> {
    return this.#records.takeLock(lock, leaseMs);
  }

  async writeReading(host: string, time: number, json: string): Promise<void> {
    this.#readings.set(host, { host, time, json });
  }

  async readReadings(since: number, host?: string): Promise<string[]> {
    const readings = [...this.#readings.values()].filter(
      (reading) => reading.host === (host ?? reading.host),
    );
    return inRange(readings, { since }).map(({ json }) => json);
  }

  async appendSamples(workload: string, samples: Sample[], keepFrom?: number): Promise<number> {
    const added = samples.filter((sample) => this.#addSample(workload, sample)).length;
    if (keepFrom !== undefined) {
      const { samples: kept, events } = this.#workload(workload);
      for (const time of kept.keys()) if (time < keepFrom) kept.delete(time);
      for (const [json, { time }] of events) if (time < keepFrom) events.delete(json);
    }
    return added;
  }

  async readSamples(workload: string, range: Range): Promise<Sample[]> {
    return inRange(this.#workloads.get(workload)?.samples.values() ?? [], range).map(knownFields);
  }

  async appendEvent(workload: string, time: number, json: string): Promise<void> {
    this.#workload(workload).events.set(json, { time, json });
  }

  async readEvents(workload: string, range: Range): Promise<string[]> {
    return inRange(this.#workloads.get(workload)?.events.values() ?? [], range).map(({ json }) => json);
  }

  async listWorkloads(): Promise<WorkloadSummary[]> {
    return [...this.#workloads].map(([name, { samples }]) => ({
      name,
      samples: samples.size,
      lastTime: inRange(samples.values(), { limit: 1 })[0]?.time,
    }));
  }

  async removeWorkload(workload: string): Promise<number> {
    const removed = this.#workloads.get(workload)?.samples.size ?? 0;
    this.#workloads.delete(workload);
    return removed;
  }

  async close(): Promise<void> {
    for (const map of [this.#jobs, this.#workloads, this.#readings]) map.clear();
  }

  #addRun(row: RunRow): boolean {
    const { ids, runs } = this.#job(row.job);
    if (ids.has(row.id)) return false;
    ids.add(row.id);
    const position = ++this.#position;
    runs.push({ ...row, position });
    if (row.labelled) this.#labelled.rows.push({ position, job: row.job, json: row.json });
    return true;
  }

  #addSample(workload: string, sample: Sample): boolean {
    const { samples } = this.#workload(workload);
    if (samples.has(sample.time)) return false;
    samples.set(sample.time, sample);
    return true;
  }

  #job(name: string): Job {
    if (!this.#jobs.has(name))
      this.#jobs.set(name, { revision: newId(), runs: [], ids: new Set(), snapshots: new Map() });
    return this.#jobs.get(name)!;
  }

  #workload(name: string): Workload {
    if (!this.#workloads.has(name)) this.#workloads.set(name, { samples: new Map(), events: new Map() });
    return this.#workloads.get(name)!;
  }
}

function pageOf<T extends { position: number }>(rows: T[], afterPosition: number, limit: number): T[] {
  const first = rows.findLastIndex(({ position }) => position <= afterPosition) + 1;
  return rows.slice(first, first + limit);
}

function inRange<T extends { time: number }>(items: Iterable<T>, { since = -Infinity, limit }: Range): T[] {
  const sorted = [...items].filter(({ time }) => time >= since).sort((a, b) => a.time - b.time);
  return limit === undefined ? sorted : sorted.slice(Math.max(0, sorted.length - limit));
}
