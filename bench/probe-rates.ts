// The kernels' rates beside sysbench and fio with the same access pattern, taken in turns. Needs both programs.
import { availableParallelism } from 'node:os';
import { execa } from 'execa';
import { jsKernels, type Kernels, nativeKernels } from '../src/probe/kernels.js';
import { runTasks } from '../src/probe/reading.js';
import type { Task } from '../src/probe/plan.js';
import { median } from '../src/core/statistics.js';
import { workFolder } from './probes/folder.js';

const ROUNDS = 7;
const MIB = 2 ** 20;
const directory = workFolder();
const threads = availableParallelism();
const native = nativeKernels();
if (native instanceof Error) throw native;

const limits = { limitSeconds: 60, setupSeconds: 60 };
// sysbench has no stride, so here the kernel too reads every 8-byte word: 16 passes over 256 MiB a thread.
const memory: Task = {
  ...limits,
  kind: 'memory',
  threads,
  operations: 2 ** 29,
  chunk: 65_536,
  shareBytes: 256 * MIB,
  strideBytes: 8,
};
const disk: Task = {
  ...limits,
  kind: 'disk',
  threads: 4,
  operations: 8192,
  chunk: 1,
  shareBytes: 32 * MIB,
  strideBytes: 4096,
};

async function ours(kernels: Kernels, task: Task): Promise<number> {
  const times = await runTasks(kernels, { [task.kind]: task }, directory, new AbortController().signal);
  kernels.close();
  if (times.absent) throw new Error(JSON.stringify(times.absent));
  return (task.threads * task.operations * task.strideBytes) / MIB / times[task.kind]!;
}

async function sysbench(): Promise<number> {
  const pattern = '--memory-oper=read --memory-access-mode=seq --memory-scope=local --memory-block-size=256M';
  const { stdout } = await execa(
    'sysbench',
    `memory ${pattern} --threads=${threads} --memory-total-size=${4 * threads}G run`.split(' '),
  );
  return Number(/([\d.]+) MiB\/sec/.exec(stdout)?.[1]);
}

async function fio(): Promise<number> {
  const pattern =
    '--rw=read --bs=4k --direct=1 --ioengine=psync --thread --numjobs=4 --size=32M --offset_increment=32M';
  const args = `--name=probe --filename=pages --filesize=128M ${pattern} --group_reporting --output-format=json`;
  const { stdout } = await execa('fio', args.split(' '), { cwd: directory });
  return (JSON.parse(stdout) as { jobs: { read: { bw_bytes: number } }[] }).jobs[0]!.read.bw_bytes / MIB;
}

const rows: Record<string, object> = {};
for (const [name, task, peer] of [
  ['memory, sysbench', memory, sysbench],
  ['disk, fio', disk, fio],
] as const) {
  const rates = { peer: [] as number[], native: [] as number[], js: [] as number[] };
  for (let round = 0; round < ROUNDS; round++) {
    rates.peer.push(await peer());
    rates.native.push(await ours(native, task));
    rates.js.push(await ours(jsKernels(), task));
  }
  const [peerRate, nativeRate, jsRate] = Object.values(rates).map(median) as [number, number, number];
  rows[name] = {
    'peer MiB/s': Math.round(peerRate),
    'native MiB/s': Math.round(nativeRate),
    'JS MiB/s': Math.round(jsRate),
    'native / peer': (nativeRate / peerRate).toFixed(2),
    'JS / native': (jsRate / nativeRate).toFixed(2),
  };
}
console.table(rows);
