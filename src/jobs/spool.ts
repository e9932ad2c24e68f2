import { readdirSync, readFileSync, renameSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { crc32 } from 'node:zlib';
import { attempt, codeOf, ForerunError, messageOf } from '../core/errors.js';
import { stateFolder } from '../store/address.js';
import { newId } from '../store/ids.js';
import { runRow } from '../store/rows.js';
import { chunksOf } from '../store/sql.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun } from '../store/types.js';
import { makePrivateFolder, replaceFile } from '../system/file-system.js';
import { readText } from '../system/kernel-files.js';
import { resultOf } from './command/result.js';
import type { Exit } from './command/started.js';
import { isAlive, type ProcessEntry, SILENT_SECONDS } from './running.js';

export interface Entry {
  job: string;
  run: StoredRun;
}

interface SpoolFile {
  format: 'forerun-spool';
  version: number;
  store: string;
  runs: Entry[];
  /** A command that has not ended, with its wrapper and supervisor. Its run is then what to store should they die. */
  processes?: ProcessEntry[];
}

const VERSION = 1;
/** A shared home folder can hold the files of thousands of running commands, and a job must not wait to read them. */
const LONGEST_SEARCH_MS = 50;
/** A file that cannot be parsed and is younger than this may still be being written. */
const WRITING_MS = 60_000;

/**
 * Runs that one store has not taken yet, as files in the state folder. A file is removed only after its runs are
 * stored, and a store ignores an id that it knows. So each run is stored exactly once, however many processes deliver
 * it and wherever they are killed.
 */
export class Spool {
  readonly #prefix: string;

  /** @param identity - Tells the store from others, and holds no password. */
  constructor(private readonly identity: string) {
    this.#prefix = `${crc32(identity).toString(16)}-`;
  }

  get folder(): string {
    return join(stateFolder(), 'forerun', 'spool');
  }

  /** Writes a new file, or replaces the one at `path`, and gives its path. Those with `processes` sort last. */
  add(runs: Entry[], processes?: ProcessEntry[], path?: string): string {
    makePrivateFolder(this.folder);
    path ??= join(this.folder, `${this.#prefix}${processes ? 'running-' : ''}${Date.now()}-${newId()}.json`);
    const file: SpoolFile = {
      format: 'forerun-spool',
      version: VERSION,
      store: this.identity,
      runs,
      processes,
    };
    replaceFile(path, JSON.stringify(file));
    return path;
  }

  /** A file that cannot be removed is delivered again, which adds nothing. */
  remove(path: string): void {
    for (const file of [path, `${path}.end`]) attempt(() => rmSync(file, { force: true }));
  }

  /** Oldest first. A spool that cannot be read has none. */
  files(): string[] {
    const names = attempt(() => readdirSync(this.folder)) ?? [];
    const own = names.filter((name) => name.startsWith(this.#prefix) && name.endsWith('.json'));
    return own.sort().map((name) => join(this.folder, name));
  }

  /** Stores what is waiting. A damaged file is renamed and reported, and does not hold up the others. */
  async deliver(
    store: TupleStore,
    onDamage: (error: ForerunError) => void,
    signal?: AbortSignal,
  ): Promise<void> {
    let searchEnd = performance.now() + LONGEST_SEARCH_MS;
    for (const paths of chunksOf(this.files())) {
      const found = paths.map((path) => this.#read(path, onDamage));
      const ready = paths.filter((_, index) => found[index]);
      if (ready.length === 0 && performance.now() > searchEnd) return;
      if (ready.length === 0) continue;
      await store.appendRuns(
        found.flatMap((runs) => runs ?? []),
        signal,
      );
      for (const path of ready) this.remove(path);
      searchEnd = performance.now() + LONGEST_SEARCH_MS;
    }
  }

  /** Undefined for a file that is not ours to deliver, or not yet. */
  #read(path: string, onDamage: (error: ForerunError) => void): Entry[] | undefined {
    let ageMs = 0;
    try {
      ageMs = Math.abs(Date.now() - statSync(path).mtimeMs);
      const { version, store, runs, processes } = JSON.parse(readFileSync(path, 'utf8')) as SpoolFile;
      if (version > VERSION || store !== this.identity) return undefined;
      if (processes?.some((each) => isAlive(each, ageMs < 1000 * SILENT_SECONDS))) return undefined;
      // The supervisor writes this file before it tells anyone that the command has ended.
      const end = processes && readText(`${path}.end`);
      for (const { job, run } of runs) {
        const known = { limitSeconds: run.limitSeconds, memoryLimit: () => run.usage?.memoryLimit };
        if (end) Object.assign(run, { usage: undefined }, resultOf(JSON.parse(end) as Exit, known));
        runRow(job, run);
      }
      return runs;
    } catch (cause) {
      // Another process has just delivered it, or it belongs to another user.
      if (codeOf(cause) !== undefined && !(cause instanceof ForerunError)) return undefined;
      if (ageMs < WRITING_MS) return undefined;
      attempt(() => renameSync(path, `${path}.damaged`));
      const message = `The spool file ${path}.damaged is unreadable (${messageOf(cause)})`;
      onDamage(new ForerunError('INVALID_FILE', message, { cause }));
      return undefined;
    }
  }
}
