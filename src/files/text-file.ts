import { randomUUID } from 'node:crypto';
import { createReadStream, read } from 'node:fs';
import { type FileHandle, open, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pipeline as pipe, type Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { stripVTControlCharacters, TextDecoder } from 'node:util';
import { createGunzip } from 'node:zlib';
import { checkPath } from '../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../core/errors.js';
import type { ReadOptions } from './options.js';
import { FileProblem } from './problems.js';

export const LINE_END = /\r\n|\n|\r/;
/** A longer line is refused before it is held in memory. */
export const LONGEST_LINE = 2 ** 20;
/** Small chunks keep a chunk's rows short-lived, which the collector frees cheaply. */
const CHUNK_BYTES = 16_384;

const NOT_TEXT: [start: string, what: string][] = [
  ['PK\x03\x04', 'is a zip archive or a workbook; unpack it, or save the sheet as CSV'],
  ['\xd0\xcf\x11\xe0', 'is an Excel workbook; save the sheet as CSV'],
  ['SQLite format 3\0', 'is a SQLite database, not text'],
  ['PAR1', 'is a Parquet file; export it as CSV'],
];

const BYTE_ORDER_MARKS: Record<string, string> = { '\xff\xfe': 'utf-16le', '\xfe\xff': 'utf-16be' };

/** A file as text that can be read any number of times. It may be gzipped, and is UTF-8 unless it or the user says otherwise. */
export class TextFile {
  /** How much of the file the latest pass has read, from 0 to 1. */
  progress = 0;
  /** A program that redraws the terminal, as `docker stats` does, starts with a control sequence. */
  #redraws = false;

  private constructor(
    readonly name: string,
    private readonly handle: FileHandle,
    private readonly size: number,
    private readonly options: ReadOptions,
  ) {}

  /** `-` is standard input. What cannot be read twice is first copied to a temporary file. */
  static async open(path: string, options: ReadOptions): Promise<TextFile> {
    const name = checkPath('path', path) === '-' ? 'stdin' : path;
    let handle: FileHandle | undefined;
    try {
      const stats = path === '-' ? undefined : await stat(path);
      if (stats?.isDirectory()) throw new FileProblem('this is a folder, not a file');
      if (stats?.isCharacterDevice() && path !== '/dev/stdin')
        throw new FileProblem('this is a device, not a file');
      if (stats?.isFile()) handle = await open(path);
      else {
        const copy = join(tmpdir(), `forerun-import-${randomUUID()}`);
        handle = await open(copy, 'wx+', 0o600);
        // Without a name, the copy goes with this process however that ends.
        await rm(copy);
        const input = path === '-' ? process.stdin : createReadStream(path);
        await pipeline(input, (chunks) => writeFile(handle!, chunks), { signal: options.signal });
      }
      // The size is fixed now, so that every pass sees the same rows of a log that is still growing.
      const { size } = await handle.stat();
      if (size === 0) throw new FileProblem('the file is empty');
      return new TextFile(name, handle, size, options);
    } catch (error) {
      await handle?.close();
      options.signal?.throwIfAborted();
      throw fileError(name, error);
    }
  }

  /** The name without its folder and endings. */
  get stem(): string {
    return basename(this.name).replace(/(?<=.)(\.[a-z][a-z\d]{1,5})?(\.gz)?$/i, '');
  }

  /** At least the first `length` characters, or all if there are fewer. */
  async head(length: number): Promise<string> {
    let text = '';
    for await (const chunk of this.#chunks()) {
      text += chunk;
      if (text.length >= length) break;
    }
    return this.#plain(text);
  }

  /** Blocks of whole lines with their ends, each with the number of its first line. */
  async *blocks(): AsyncIterable<{ first: number; lines: string[] }> {
    let first = 1;
    let rest = '';
    for await (const chunk of this.#chunks()) {
      // A carriage return at the very end may be half of a line end.
      const end = 1 + Math.max(chunk.lastIndexOf('\n'), chunk.slice(0, -1).lastIndexOf('\r'));
      if (rest.length + (end === 0 ? chunk.length : chunk.search(LINE_END)) > LONGEST_LINE) {
        const problem = `it is longer than the limit of ${LONGEST_LINE} characters`;
        throw new FileProblem(problem, 'LIMIT_EXCEEDED').at(this.name, `line ${first}`);
      }
      if (end > 0) {
        const lines = this.#plain(rest + chunk.slice(0, end)).match(/[^\r\n]*(?:\r\n?|\n)/g)!;
        yield { first, lines };
        first += lines.length;
        rest = '';
      }
      rest += chunk.slice(end);
    }
  }

  close(): Promise<void> {
    return this.handle.close();
  }

  #plain(text: string): string {
    return this.#redraws ? stripVTControlCharacters(text) : text;
  }

  /** The text in pieces. A line end is added after the last, so that every line has one. */
  async *#chunks(): AsyncIterable<string> {
    const { buffer: start } = await this.handle.read(Buffer.alloc(2), 0, 2, 0);
    // A stream would close the descriptor, which the next pass needs.
    const fs = { read, close: (_: number, done: () => void) => done() };
    const { fd } = this.handle;
    const raw = createReadStream('', { fd, fs, start: 0, end: this.size - 1, highWaterMark: CHUNK_BYTES });
    const stream: Readable =
      start.toString('hex') === '1f8b' ? pipe(raw, createGunzip(), () => undefined) : raw;
    let decoder: TextDecoder | undefined;
    try {
      for await (const bytes of stream as AsyncIterable<Buffer>) {
        this.options.signal?.throwIfAborted();
        this.progress = raw.bytesRead / this.size;
        if (!decoder) this.#redraws = bytes.indexOf('\x1b[') === 0;
        decoder ??= decoderFor(bytes.toString('latin1'), this.options.encoding);
        yield decoder.decode(bytes, { stream: true });
      }
      yield `${decoder?.decode() ?? ''}\n`;
    } catch (error) {
      this.options.signal?.throwIfAborted();
      throw fileError(this.name, error);
    }
  }
}

export function withoutEnd(line: string): string {
  return line.slice(0, line.endsWith('\r\n') ? -2 : -1);
}

function decoderFor(start: string, encoding?: string): TextDecoder {
  const foreign = NOT_TEXT.find(([magic]) => start.startsWith(magic));
  if (foreign) throw new FileProblem(`this ${foreign[1]}`);
  return new TextDecoder(encoding ?? BYTE_ORDER_MARKS[start.slice(0, 2)], { fatal: true });
}

function fileError(name: string, cause: unknown): ForerunError {
  if (cause instanceof FileProblem) return cause.at(name);
  if (codeOf(cause) === 'ENOENT') return new ForerunError('NOT_FOUND', `There is no file ${name}`, { cause });
  const isUndecoded = codeOf(cause) === 'ERR_ENCODING_INVALID_ENCODED_DATA';
  const hint = isUndecoded ? '; name its encoding, as in --encoding windows-1252' : '';
  return new ForerunError('INVALID_FILE', `${name} cannot be read (${messageOf(cause)})${hint}`, { cause });
}
