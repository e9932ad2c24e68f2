#!/usr/bin/env node
// `run` precedes every job, so it is built into one CommonJS file, which starts sooner than a graph of ES modules and
// whose compiled code can be cached. The other commands share the library's modules.
import { closeSync, fstatSync, openSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, isAbsolute, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';
import { attempt } from '../core/errors.js';
import { makePrivateFolder, replaceFile } from '../system/file-system.js';

/** V8 saves only the functions that have run, and a job's first runs do not predict. So the first few save again. */
const SAVES = 8;
/** Each pair of a build and a Node has its own cache. Only so many are kept. */
const MOST_CACHES = 4;

if (['run', '--version', '-V'].includes(process.argv[2] ?? '')) runCached(join(__dirname, 'run.cjs'));
else void import(pathToFileURL(join(__dirname, 'commands.js')).href);

/**
 * Runs a CommonJS file with the bytecode that earlier processes compiled. The cache file holds a checksum (4 bytes),
 * the number of saves (1 byte) and V8's data. One that is stale, damaged or not this user's is ignored.
 */
function runCached(path: string): void {
  const source = readFileSync(path);
  const build = crc32(source);
  const file = cacheFile(`${build}-${process.version}-${process.arch}`);
  // V8 itself checks only the source's length, and crashes on damaged data.
  const checksum = (bytes: Buffer): number => crc32(bytes.subarray(4), build);
  const found = attempt(() => readOwn(file!));
  const cache = found && found.length > 5 && found.readUInt32LE() === checksum(found) ? found : undefined;
  const script = new Script(`(function (require, __filename) {${String(source)}\n})`, {
    filename: path,
    cachedData: cache?.subarray(5),
  });
  const saves = cache && !script.cachedDataRejected ? cache[4]! : 0;
  const save = (target: string): void => {
    makePrivateFolder(dirname(target));
    const bytes = Buffer.concat([Buffer.of(0, 0, 0, 0, saves + 1), script.createCachedData()]);
    bytes.writeUInt32LE(checksum(bytes));
    attempt(() => replaceFile(target, bytes));
    prune(dirname(target));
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

/** Removes the older caches, and every draft. A process that is still writing one only loses that save. */
function prune(folder: string): void {
  const files = readdirSync(folder).flatMap((name) => (/^run-.*\.v8/.test(name) ? join(folder, name) : []));
  const caches = files.filter((file) => file.endsWith('.v8'));
  const kept = caches
    .sort((one, other) => statSync(other).mtimeMs - statSync(one).mtimeMs)
    .slice(0, MOST_CACHES);
  for (const file of files) if (!kept.includes(file)) rmSync(file, { force: true });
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
