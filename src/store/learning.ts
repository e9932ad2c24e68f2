import { checkConditions } from '../core/run.js';
import { parseRow, withRuns } from './rows.js';
import type { Session } from './session.js';
import type { HostReading, RunLog, WaitOptions } from './types.js';

/** What models need of a store: runs in stored order, each job's choice of model and snapshots, and hosts' readings. */
export class Learning {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  async readLog(
    job: string,
    after: number,
    limit: number,
    { signal }: WaitOptions = {},
  ): Promise<RunLog & { model?: string }> {
    const page = await this.#session.read((backend) => backend.readLog(job, after, limit), signal);
    return { ...page, rows: withRuns(page.rows, this.#session.name) };
  }

  /** The runs that have labels, of all jobs. */
  async readLabelled(
    after: number,
    limit: number,
    { signal }: WaitOptions = {},
  ): Promise<Required<RunLog<{ job: string }>>> {
    const page = await this.#session.read((backend) => backend.readLabelled(after, limit), signal);
    return { ...page, rows: withRuns(page.rows, this.#session.name) };
  }

  setModel(job: string, model: string, { signal }: WaitOptions = {}): Promise<void> {
    return this.#session.write((backend) => backend.setModel(job, model), signal);
  }

  readSnapshot(job: string, key: string, { signal }: WaitOptions = {}): Promise<string | undefined> {
    return this.#session.read((backend) => backend.readSnapshot(job, key), signal);
  }

  writeSnapshot(job: string, key: string, text: string, { signal }: WaitOptions = {}): Promise<void> {
    return this.#session.write((backend) => backend.writeSnapshot(job, key, text), signal);
  }

  writeReading(reading: HostReading, { signal }: WaitOptions = {}): Promise<void> {
    const json = JSON.stringify(reading);
    return this.#session.write((backend) => backend.writeReading(reading.host, reading.time, json), signal);
  }

  async readReadings(since: number, host?: string, { signal }: WaitOptions = {}): Promise<HostReading[]> {
    const rows = await this.#session.read((backend) => backend.readReadings(since, host), signal);
    return rows.map((json) => parseRow<HostReading>(json, this.#session.name, checkConditions));
  }
}
