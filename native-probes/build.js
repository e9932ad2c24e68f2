// Compiles the probes and the supervisor of jobs into prebuilds/: for this machine with $CC or cc, or with --all for
// every target with $ZIG or zig. Having no compiler is no failure, since the library then does without them.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import headers from 'node-api-headers';

const ZIG_TARGETS = {
  'linux-x64-glibc': 'x86_64-linux-gnu.2.28',
  'linux-arm64-glibc': 'aarch64-linux-gnu.2.28',
  'linux-x64-musl': 'x86_64-linux-musl',
  'linux-arm64-musl': 'aarch64-linux-musl',
  'darwin-x64': 'x86_64-macos.11.0',
  'darwin-arm64': 'aarch64-macos.11.0',
};

const here = import.meta.dirname;

const outputOf = (name) => join(here, 'prebuilds', name);

/** Builds a target's probes and its supervisor. Gives the reason when it fails. */
function compile(compiler, target) {
  const darwin = target.startsWith('darwin');
  const strip = darwin ? [] : ['-s'];
  const addon = ['-fPIC', '-shared', '-pthread', '-fvisibility=hidden', '-I', headers.include_dir];
  const link = darwin ? ['-undefined', 'dynamic_lookup'] : strip;
  return (
    compileOne(compiler, `${target}.node`, ['binding.c', 'kernels.c'], [...addon, ...link]) ??
    compileOne(compiler, `${target}.supervisor`, ['supervisor.c', 'tree.c', 'memory.c'], strip)
  );
}

function compileOne([compiler, ...compilerArgs], name, sources, flags) {
  const draft = `${outputOf(name)}.${process.pid}`;
  const files = sources.map((file) => join(here, file));
  const args = [...compilerArgs, '-std=c11', '-O2', '-Wall', '-Wextra', ...flags, ...files, '-o', draft];
  const { error, status, stderr } = spawnSync(compiler, args, { encoding: 'utf8' });
  // Renamed into place, because overwriting a loaded library crashes the process that has it.
  if (status === 0) return void renameSync(draft, outputOf(name));
  rmSync(draft, { force: true });
  return error?.message ?? `${compiler} exited with ${status}\n${stderr}`;
}

function hostTarget() {
  if (process.platform !== 'linux') return `${process.platform}-${process.arch}`;
  return `linux-${process.arch}-${process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl'}`;
}

mkdirSync(join(here, 'prebuilds'), { recursive: true });
const zig = process.env.ZIG || 'zig';
if (process.argv.includes('--all') && spawnSync(zig, ['version']).status !== 0) {
  console.error("forerun: zig was not found, so the package will hold only this machine's native probes");
} else if (process.argv.includes('--all')) {
  for (const [target, triple] of Object.entries(ZIG_TARGETS)) {
    const failure = compile([zig, 'cc', '-target', triple], target);
    if (failure) throw new Error(`Could not build ${target}: ${failure}`);
  }
} else if (!(
  process.env.npm_command?.match(/^(pack|publish)$/) && existsSync(outputOf(`${hostTarget()}.node`))
)) {
  // When packing, zig's build is kept: it runs on older systems than this machine's.
  const failure = compile((process.env.CC || 'cc').split(' '), hostTarget());
  if (failure)
    console.error(`forerun: the native probes were not built, so JS will be used (${failure.trim()})`);
}
