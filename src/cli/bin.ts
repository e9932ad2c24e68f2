#!/usr/bin/env node
// `run` precedes every job, so it is built into one CommonJS file, which starts sooner than a graph of ES modules and
// whose compiled code can be cached. The other commands share the library's modules.
import { closeSync, fstatSync, openSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';
import { attempt } from '../core/errors.js';
import { makePrivateFolder } from '../system/file-system.js';

/** V8 saves only the functions that have run, and a job's first runs do not predict. So the first few save again. */
const SAVES = 8;

if (['run', '--version', '-V'].includes(process.argv[2] ?? '')) runCached(join(__dirname, 'run.cjs'));
else void import(pathToFileURL(join(__dirname, 'commands.js')).href);

/**
 * Runs a CommonJS file with the bytecode that earlier processes compiled. The cache file holds a checksum (4 bytes),
 * the number of saves (1 byte) and V8's data. One that is stale, damaged or not this user's is ignored.
 */
function runCached(path: string): void {
  const source = readFileSync(path);
  const file = cacheFile(`${crc32(path)}-${process.version}-${process.arch}`);
  // V8 itself checks only the source's length, and crashes on damaged data.
  const checksum = (bytes: Buffer): number => crc32(bytes.subarray(4), crc32(source));
  const found = attempt(() => readOwn(file!));
  const cache = found && found.length > 5 && found.readUInt32LE() === checksum(found) ? found : undefined;
  const script = new Script(`(function (require, __filename) {${String(source)}\n})`, {
    filename: path,
    cachedData: cache?.subarray(5),
  });
  const saves = cache && !script.cachedDataRejected ? cache[4]! : 0;
  const save = (target: string, draft = `${target}.${process.pid}`): void => {
    makePrivateFolder(dirname(target));
    const descriptor = openSync(draft, 'wx', 0o600);
    const bytes = Buffer.concat([Buffer.of(0, 0, 0, 0, saves + 1), script.createCachedData()]);
    bytes.writeUInt32LE(checksum(bytes));
    try {
      writeFileSync(descriptor, bytes);
      closeSync(descriptor);
      renameSync(draft, target);
    } finally {
      rmSync(draft, { force: true });
    }
  };
  if (file && saves < SAVES) process.on('exit', () => attempt(() => save(file)));
  (script.runInThisContext() as (...scope: unknown[]) => void)(createRequire(path), path);
}

function cacheFile(name: string): string | undefined {
  const { XDG_CACHE_HOME, HOME = '', LOCALAPPDATA } = process.env;
  const folder = [XDG_CACHE_HOME, LOCALAPPDATA, join(HOME, '.cache')].find(
    (each) => each && isAbsolute(each),
  );
  return folder && join(folder, 'forerun', `run-${name}.v8`);
}

/** Under sudo, the folder can be that of another user, whose file must not be run. */
function readOwn(file: string): Buffer | undefined {
  const descriptor = openSync(file, 'r');
  try {
    return fstatSync(descriptor).uid === (process.geteuid?.() ?? 0) ? readFileSync(descriptor) : undefined;
  } finally {
    closeSync(descriptor);
  }
}
