// Records real jobs under changing neighbours, one CSV per job, for `forerun replay`. Needs stress-ng, fio, xz and cc.
//   npm run bench -- record --out DIR [--runs 100] [--seed 1] [--change-seconds 6]
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { Probe } from '../src/probe/index.js';
import { workFolder } from './probes/folder.js';
import { prepareJobs } from './record/jobs.js';
import { changeNeighbours } from './record/neighbours.js';
import { timeCommand } from './record/timing.js';

const SIGNALS = ['psi_cpu', 'psi_mem', 'psi_io', 'runnable'];

const { values } = parseArgs({
  options: {
    out: { type: 'string' },
    runs: { type: 'string', default: '100' },
    seed: { type: 'string', default: '1' },
    'change-seconds': { type: 'string', default: '6' },
  },
});
if (!values.out) throw new Error('Name the folder for the traces with --out');
mkdirSync(values.out, { recursive: true });

const directory = workFolder();
const jobs = prepareJobs(directory);
const probe = new Probe({ directory });
const done = new AbortController();
const neighbours = changeNeighbours(
  directory,
  Number(values.seed),
  Number(values['change-seconds']),
  done.signal,
);
try {
  for (const [name, command] of Object.entries(jobs)) {
    const file = join(values.out, `${name}.csv`);
    writeFileSync(file, `time,t_cpu,t_mem,t_disk,${SIGNALS.join()},t_app\n`, { flag: 'wx' });
    for (let run = 0; run < Number(values.runs); run++) {
      const { time, cpu, memory, disk, signals } = await probe.measure();
      const seconds = await timeCommand(command, directory);
      const measured = [cpu, memory, disk, ...SIGNALS.map((signal) => signals[signal]), seconds];
      appendFileSync(file, `${time / 1000},${measured.map((value) => value?.toPrecision(5)).join()}\n`);
    }
    console.log(`Wrote ${file}`);
  }
} finally {
  done.abort();
  await neighbours;
}
