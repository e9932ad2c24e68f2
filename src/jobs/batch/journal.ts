import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf } from '../../core/errors.js';
import type { Notices } from '../../core/notices.js';
import { stateFolder } from '../../store/address.js';
import { makePrivateFolder, replaceFile } from '../../system/file-system.js';

/** Older successes in one folder are forgotten, and those commands run again. */
const MOST_ENTRIES = 1_000_000;

function folder(): string {
  const path = join(stateFolder(), 'forerun', 'batch');
  makePrivateFolder(path);
  return path;
}

/** This user's key for hashing commands. It stays out of the store, so that a reader of that cannot test guesses at them. */
export function hashKey(notices: Pick<Notices, 'warn'>): Uint8Array {
  const key = randomBytes(32);
  try {
    // Of several first batches, all take the bytes that were appended first. A full disk leaves no empty key for good.
    const path = join(folder(), 'key');
    if (!statSync(path, { throwIfNoEntry: false })?.size) appendFileSync(path, key, { mode: 0o600 });
    return readFileSync(path).subarray(0, key.length);
  } catch (error) {
    notices.warn(error, 'these commands will not be recognised again, nor can they be resumed');
    return key;
  }
}

/** The hashes of the commands that succeeded when they last ran from one folder. Each is on disk at once, to outlast a crash. */
export class Journal {
  readonly succeeded: ReadonlySet<string> = new Set();
  readonly #notices: Pick<Notices, 'warn'>;
  #path?: string;

  constructor(name: string, notices: Pick<Notices, 'warn'>) {
    this.#notices = notices;
    try {
      this.#path = join(folder(), `${name}.done`);
      this.succeeded = new Set(readFileSync(this.#path, 'latin1').match(/.+/g));
    } catch (error) {
      if (codeOf(error) !== 'ENOENT') this.#giveUp(error);
    }
  }

  /** For commands that are about to run again. */
  forget(hashes: ReadonlySet<string>): void {
    const kept = [...this.succeeded].filter((hash) => !hashes.has(hash)).slice(-MOST_ENTRIES);
    if (kept.length === this.succeeded.size) return;
    this.#write((path) => replaceFile(path, kept.map((hash) => `${hash}\n`).join('')));
  }

  add(hash: string): void {
    this.#write((path) => appendFileSync(path, `${hash}\n`));
  }

  #write(write: (path: string) => void): void {
    try {
      if (this.#path) write(this.#path);
    } catch (error) {
      this.#giveUp(error);
    }
  }

  #giveUp(error: unknown): void {
    this.#path = undefined;
    this.#notices.warn(error, 'this batch cannot be resumed');
  }
}
