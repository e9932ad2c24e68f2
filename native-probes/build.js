// Compiles the probes and the supervisor of jobs into prebuilds/: for this machine with $CC or cc, or with --all for
// every target with $ZIG or zig. Having no compiler is no failure, since the library then does without them.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import headers from 'node-api-headers';

const ZIG_TARGETS = {
  'linux-x64-glibc': 'x86_64-linux-gnu.2.28',
  'linux-arm64-glibc': 'aarch64-linux-gnu.2.28',
  'linux-x64-musl': 'x86_64-linux-musl',
  'linux-arm64-musl': 'aarch64-linux-musl',
  'darwin-x64': 'x86_64-macos.11.0',
  'darwin-arm64': 'aarch64-macos.11.0',
};
const SOURCES = {
  node: ['binding.c', 'kernels.c'],
  supervisor: ['supervisor.c', 'order.c', 'job.c', 'tree.c', 'memory.c'],
};
/** Zig would first compile its own runtime for each target, and all of musl to link it statically: minutes in all. */
const ZIG_FLAGS = ['-dynamic', '-rtlib=none'];
/** These tie a build to no version of this machine's C library. The addon then uses the one that Node has loaded. */
const PORTABLE_FLAGS = { node: ['-nostdlib', '-lgcc'], supervisor: ['-static'] };

const here = import.meta.dirname;
const run = promisify(execFile);

const outputOf = (target, kind) => join(here, 'prebuilds', `${target}.${kind}`);

async function compile([compiler, ...compilerArgs], target, kind, lastFlags = []) {
  const darwin = target.startsWith('darwin');
  const addon = ['-fPIC', '-shared', '-pthread', '-fvisibility=hidden', '-I', headers.include_dir];
  if (darwin) addon.push('-undefined', 'dynamic_lookup');
  const flags = [
    '-std=c11',
    '-O2',
    '-Wall',
    '-Wextra',
    ...(darwin ? [] : ['-s']),
    ...(kind === 'node' ? addon : []),
  ];
  const files = SOURCES[kind].map((file) => join(here, file));
  const draft = `${outputOf(target, kind)}.${process.pid}`;
  try {
    await run(compiler, [...compilerArgs, ...flags, ...files, ...lastFlags, '-o', draft]);
    // Renamed into place, because overwriting a loaded library crashes the process that has it.
    renameSync(draft, outputOf(target, kind));
  } finally {
    rmSync(draft, { force: true });
  }
}

const bothKinds = (build) => Promise.all(Object.keys(SOURCES).map(build));

async function buildAll() {
  // Builds of older sources must not be packed.
  for (const target of Object.keys(ZIG_TARGETS))
    for (const kind of Object.keys(SOURCES)) rmSync(outputOf(target, kind), { force: true });
  const zig = process.env.ZIG || 'zig';
  if (await run(zig, ['version']).catch(() => undefined)) {
    for (const [target, triple] of Object.entries(ZIG_TARGETS))
      await bothKinds((kind) => compile([zig, 'cc', '-target', triple], target, kind, ZIG_FLAGS));
  } else if (process.env.npm_command === 'publish') {
    throw new Error('A release needs the native builds for every system: put zig on PATH or in ZIG');
  } else
    console.error("forerun: zig was not found, so the package will hold only this machine's native build");
}

async function buildForHost() {
  const linux = process.platform === 'linux';
  const libc = linux && (process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl');
  const target = [process.platform, process.arch, libc].filter(Boolean).join('-');
  const cc = (process.env.CC || 'cc').split(' ');
  // When packing, zig has just built this target, or else `buildAll` has removed what was there.
  if (/^(pack|publish)$/.test(process.env.npm_command) && existsSync(outputOf(target, 'node'))) return;
  await bothKinds((kind) =>
    // Not every system has a static C library installed.
    compile(cc, target, kind, linux ? PORTABLE_FLAGS[kind] : []).catch(() => compile(cc, target, kind)),
  ).catch(({ message }) =>
    console.error(`forerun: the native code was not built, so JS will be used (${message.trim()})`),
  );
}

mkdirSync(join(here, 'prebuilds'), { recursive: true });
await (process.argv.includes('--all') ? buildAll() : buildForHost());
