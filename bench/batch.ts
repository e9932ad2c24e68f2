// `forerun batch` beside GNU parallel and xargs, on trivial commands and on a mixed batch of real ones. Needs xz and
// parallel, and a quiet machine.   npm run bench -- batch [trivial|mixed]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { Random } from '../src/core/random.js';
import { mean } from '../src/core/statistics.js';
import { spawnCommand } from '../src/jobs/command/spawn.js';
import { readLimits } from '../src/probe/limits.js';
import { fieldOf, readText } from '../src/system/kernel-files.js';
import { packageFile } from '../src/system/package-file.js';
import { workFolder } from './probes/folder.js';

const MIB = 2 ** 20;
const BUDGET_MIB = 600;
const cores = availableParallelism();
const cwd = workFolder();
const env = { PATH: process.env.PATH, HOME: cwd, XDG_STATE_HOME: cwd };
const forerun = `${process.execPath} ${packageFile('dist/cli.cjs')} batch`;

async function trivial(): Promise<void> {
  writeFileSync(join(cwd, 'trivial'), Array.from({ length: 2000 }, (_, index) => `true ${index}\n`).join(''));
  const runners = {
    xargs: `xargs -d '\\n' -n 1 -P ${cores} sh -c`,
    parallel: 'parallel --will-cite',
    forerun: `${forerun} -q`,
  };
  const table: Record<string, unknown> = {};
  for (let round = 1; round <= 2; round++)
    for (const [name, runner] of Object.entries(runners)) {
      const start = performance.now();
      const child = spawn('sh', ['-c', `exec ${runner} < trivial`], { cwd, env, stdio: 'inherit' });
      let peak = 0;
      const watch = setInterval(
        () => (peak = fieldOf(readText(`/proc/${child.pid}/status`), 'VmHWM') ?? peak),
        50,
      );
      await once(child, 'exit');
      clearInterval(watch);
      table[`${name}, round ${round}`] = {
        seconds: +((performance.now() - start) / 1000).toFixed(1),
        'launcher MB': Math.round(peak * 1.024e-3),
      };
    }
  console.table(table);
}

/** Files of 0.1 to 12 MB, each compressed or sorted in one of five ways, in random order. */
function writeMixed(): void {
  const random = new Random(1);
  const hold = `${process.execPath} -e "b = Array.from({ length: 40 }, () => fs.readFileSync(process.argv[1])); b.map((c) => crypto.createHash('md5').update(c).digest())"`;
  const ways = ['xz -T1 -9 -c', 'xz -T1 -1 -c', 'gzip -9 -c', 'sort --parallel=1 -R', hold];
  const lines = Array.from({ length: 60 }, (_, index) => {
    const rows = Math.round(6000 * 120 ** random.next());
    writeFileSync(
      join(cwd, `in${index}`),
      Array.from({ length: rows }, (_, row) => `${random.below(1e6)},${row},abc\n`).join(''),
    );
    return `${ways[random.below(ways.length)]} in${index} > /dev/null\n`;
  });
  writeFileSync(join(cwd, 'mixed'), lines.join(''));
}

/** Each line that a runner prints is kept with its time, so that its predicted ends can be scored. */
async function playMixed(runner: string): Promise<Record<string, unknown>> {
  const log = join(cwd, 'log');
  writeFileSync(log, '');
  const said: { at: number; left: number; low?: number; high?: number }[] = [];
  const start = performance.now();
  const watch = setInterval(() => {
    const text = readText(log) ?? '';
    const at = (performance.now() - start) / 1000;
    const eta = [...text.matchAll(/ETA: (\d+)s/g)].at(-1)?.[1];
    const ours = [...text.matchAll(/"forecast":(\{.*?\})/g)].at(-1)?.[1];
    if (eta) said.push({ at, left: Number(eta) });
    if (ours) said.push({ at, ...JSON.parse(ours), left: JSON.parse(ours).seconds });
  }, 500);
  const {
    seconds = NaN,
    usage,
    exitCode,
  } = await spawnCommand(['sh', '-c', `${runner} < mixed >> log 2>&1`], { cwd, env });
  clearInterval(watch);
  const scored = said.filter(({ at }) => at > 0.1 * seconds && at < 0.9 * seconds);
  const percent = (values: number[]): number | undefined =>
    values.length > 0 ? Math.round(100 * mean(values)) : undefined;
  return {
    seconds: +seconds.toFixed(1),
    'peak MiB': Math.round(usage!.peakMemory! / MIB),
    'end: log error': percent(scored.map(({ at, left }) => Math.abs(Math.log((at + left) / seconds)))),
    'in range %': percent(
      scored.flatMap(({ at, low, high }) => (high ? +(low! <= seconds - at && seconds - at <= high) : [])),
    ),
    exitCode,
  };
}

async function mixed(): Promise<void> {
  writeMixed();
  // parallel starts a job only while this much is free, which stands for the same budget.
  const memfree = (): string => `--memfree ${Math.round(readLimits().freeBytes / MIB - BUDGET_MIB / 2)}M`;
  const runners: Record<string, () => string> = {
    'forerun, cold': () => `${forerun} --json --memory ${BUDGET_MIB}M`,
    'forerun, warm': () => `${forerun} --json --memory ${BUDGET_MIB}M`,
  };
  for (const slots of [cores, 2 * cores]) {
    runners[`xargs -P ${slots}`] = () => `xargs -d '\\n' -n 1 -P ${slots} sh -c`;
    runners[`parallel -j ${slots}`] = () => `parallel --will-cite --eta -j ${slots} ${memfree()}`;
  }
  const table: Record<string, unknown> = {};
  for (const [name, runner] of Object.entries(runners)) table[name] = await playMixed(runner());
  console.table(table);
}

for (const [name, part] of Object.entries({ trivial, mixed }))
  if ((process.argv[2] ?? name) === name) await part();
