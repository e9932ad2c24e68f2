import { existsSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { codeOf, ForerunError, messageOf } from '../core/errors.js';
import { makePrivateFolder } from '../system/file-system.js';
import { stateFolder } from './address.js';
import { newId } from './ids.js';
import { type RunRow, runRow } from './rows.js';
import type { TupleStore } from './tuple-store.js';
import type { StoredRun } from './types.js';

export interface FinishedEntry {
  job: string;
  run: StoredRun;
}

interface SpoolFile {
  format: typeof FORMAT;
  version: number;
  store: string;
  runs: FinishedEntry[];
}

const FORMAT = 'forerun-spool';
const VERSION = 1;
const RUNS_AT_ONCE = 200;
/** A file that cannot be parsed and is younger than this may still be being written. */
const WRITING_MS = 60_000;

/**
 * Finished runs that one store has not taken yet, as files in the state folder. A file is removed only after its
 * runs are stored, and a store ignores an id that it knows. So each run is stored exactly once, however many
 * processes deliver it and wherever they are killed.
 */
export class Spool {
  readonly #identity: string;
  readonly #prefix: string;

  /** @param identity - Tells the store from others, and holds no password. */
  constructor(identity: string) {
    this.#identity = identity;
    this.#prefix = `${crc32(identity).toString(16)}-`;
  }

  get folder(): string {
    return join(stateFolder(), 'forerun', 'spool');
  }

  /** Gives the path of the new file. */
  add(runs: FinishedEntry[]): string {
    makePrivateFolder(this.folder);
    const path = join(this.folder, `${this.#prefix}${Date.now()}-${newId()}.json`);
    const file: SpoolFile = { format: FORMAT, version: VERSION, store: this.#identity, runs };
    try {
      writeFileSync(path, JSON.stringify(file), { flag: 'wx', mode: 0o600 });
    } catch (error) {
      this.remove([path]);
      throw error;
    }
    return path;
  }

  remove(paths: string[]): void {
    for (const path of paths) rmSync(path, { force: true });
  }

  /** Oldest first. A spool that cannot be read has none. */
  files(): string[] {
    try {
      const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
      const own = names.filter((name) => name.startsWith(this.#prefix) && name.endsWith('.json'));
      return own.sort().map((name) => join(this.folder, name));
    } catch {
      return [];
    }
  }

  /** Stores what is waiting. A damaged file is renamed and reported, and does not hold up the others. */
  async deliver(
    store: TupleStore,
    onDamage: (error: ForerunError) => void,
    signal?: AbortSignal,
  ): Promise<void> {
    const waiting = this.files().reverse();
    while (waiting.length > 0) {
      const paths: string[] = [];
      let rows: RunRow[] = [];
      while (waiting.length > 0 && rows.length < RUNS_AT_ONCE) {
        const path = waiting.pop()!;
        const read = this.#read(path, onDamage);
        if (read) paths.push(path);
        rows = rows.concat(read ?? []);
      }
      await store.session.change(rows, signal);
      this.remove(paths);
    }
  }

  /** Undefined for a file that is not ours to deliver. */
  #read(path: string, onDamage: (error: ForerunError) => void): RunRow[] | undefined {
    try {
      const { version, store, runs } = JSON.parse(readFileSync(path, 'utf8')) as SpoolFile;
      if (version > VERSION || store !== this.#identity) return undefined;
      return runs.map(({ job, run }) => runRow(job, run));
    } catch (cause) {
      // Another process has just delivered it, or it belongs to another user.
      if (codeOf(cause) !== undefined && !(cause instanceof ForerunError)) return undefined;
      if (Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Infinity) < WRITING_MS)
        return undefined;
      renameSync(path, `${path}.damaged`);
      onDamage(
        new ForerunError(
          'INVALID_FILE',
          `The spool file ${path}.damaged is unreadable (${messageOf(cause)})`,
          { cause },
        ),
      );
      return undefined;
    }
  }
}
