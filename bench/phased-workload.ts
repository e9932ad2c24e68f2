// Records a real workload that compiles, compresses and copies in turn, and scores forecasts of it. Needs cc, gzip and dd.
// usage: phased-workload [--seconds N] [--step SECONDS] [--out CSV]
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { stringify } from 'csv-stringify/sync';
import { execa } from 'execa';
import { printUsageScores } from '../src/cli/replay/print-scores.js';
import { collectProcessTree, replayUsage, type Sample } from '../src/index.js';

const { values } = parseArgs({
  options: {
    seconds: { type: 'string', default: '150' },
    step: { type: 'string', default: '0.05' },
    out: { type: 'string' },
  },
});

const WORKLOAD = `
set -e
for i in $(seq 120); do echo "double f$i(double *v, int n) { double s = 0; for (int k = 0; k < n; k++) s += v[k] * (k % $i); return s; }"; done > unit.c
head -c 40000000 "$1" > data
while [ $SECONDS -lt "$2" ]; do
  for round in 1 2 3; do cc -O2 -c unit.c -o a.o & cc -O2 -c unit.c -o b.o; wait; done
  gzip -c data > data.gz
  for round in 1 2 3 4; do dd if=data of=copy bs=64k iflag=direct oflag=direct,dsync status=none; done
done`;

const folder = mkdtempSync(join(tmpdir(), 'forerun-phases-'));
const samples: Sample[] = [];
try {
  const workload = execa('bash', ['-c', WORKLOAD, 'workload', process.execPath, values.seconds], {
    cwd: folder,
  });
  const record = async (): Promise<void> => {
    for await (const sample of collectProcessTree(workload.pid!, { stepSeconds: Number(values.step) }))
      samples.push(sample);
  };
  await Promise.all([workload, record()]);
} finally {
  rmSync(folder, { recursive: true });
}
if (values.out) {
  const rows = samples.map((sample) => ({ ...sample, time: sample.time / 1000 }));
  writeFileSync(
    values.out,
    stringify(rows, { header: true, columns: ['time', 'cpu', 'io', 'memory', 'waiting'] }),
  );
}
printUsageScores(await replayUsage(samples));
