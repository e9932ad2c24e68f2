import { closeSync, ftruncateSync, openSync, readSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { defaultDirectory } from '../../probe/disk.js';
import type { Standby } from '../command/started.js';
import { newId } from '../../store/ids.js';
import type { BatchOptions, BatchOutput } from './types.js';

type Sink = NonNullable<BatchOptions['onOutput']>;

const PIECE_BYTES = 65_536;
const piece = Buffer.alloc(PIECE_BYTES);

/** Resolves once the piece has left this process, so a slow reader holds the batch back and fills no memory. */
export function writeOutput({ stream, bytes }: BatchOutput): Promise<void> {
  return new Promise((resolve, reject) =>
    process[stream].write(bytes, (error) => (error ? reject(error) : resolve())),
  );
}

/**
 * Holds what a command writes, in two files without names, which go with the process however it ends. The supervisor
 * that has them open serves the next command too.
 */
export class Capture {
  readonly standby: Standby = {};
  readonly stdout: number;
  readonly stderr: number;

  constructor(folder: string) {
    const open = (path = join(folder, `forerun-${newId()}`)): number => {
      const descriptor = openSync(path, 'ax+', 0o600);
      unlinkSync(path);
      return descriptor;
    };
    this.stdout = open();
    this.stderr = open();
  }

  async deliver(id: string, stream: BatchOutput['stream'], sink: Sink): Promise<void> {
    for (let at = 0, length; (length = readSync(this[stream], piece, 0, PIECE_BYTES, at)) > 0; at += length)
      await sink({ id, stream, bytes: Buffer.from(piece.subarray(0, length)) });
  }

  close(): void {
    this.standby.channel?.destroy();
    closeSync(this.stdout);
    closeSync(this.stderr);
  }
}

/** The captures of one batch that are not in use. */
export class Captures {
  readonly #folder = defaultDirectory();
  readonly #spare = new Set<Capture>();

  take(): Capture {
    for (const capture of this.#spare) {
      const { free, channel } = capture.standby;
      if (free && this.#spare.delete(capture)) return capture;
      if ((channel?.destroyed ?? true) && this.#spare.delete(capture)) capture.close();
    }
    return new Capture(this.#folder);
  }

  giveBack(capture: Capture): void {
    for (const file of [capture.stdout, capture.stderr]) ftruncateSync(file);
    this.#spare.add(capture);
  }

  close(): void {
    for (const capture of this.#spare) capture.close();
  }
}
