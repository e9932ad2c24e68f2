import { mkdirSync, rmdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { ownCgroup } from '../../src/system/cgroup.js';
import { cli, cliPath } from '../support/cli.js';
import { scratchFolder } from '../support/folders.js';

const LIMIT = 100 * 2 ** 20;
const own = ownCgroup('memory');

// Under version 2 a group that holds processes cannot limit the groups below it.
test.runIf(own?.version === 1 && process.getuid() === 0)(
  "a kill at a cgroup's memory limit is told from another",
  async () => {
    const group = join(own.path, `forerun-test-${process.pid}`);
    mkdirSync(group);
    onTestFinished(() => rmdirSync(group));
    writeFileSync(join(group, 'memory.limit_in_bytes'), String(LIMIT));
    writeFileSync(join(group, 'memory.swappiness'), '0');
    const store = join(scratchFolder(), 'runs.db');
    for (const job of ['exec dd if=/dev/zero of=/dev/null bs=400M count=1', 'kill -9 $$']) {
      const command = ['sh', '-c', `echo $$ > "$0/cgroup.procs"; ${job}`, group];
      await execa(
        process.execPath,
        [cliPath, 'run', '--no-probe', '--job', 'j', '--store', store, ...command],
        { reject: false },
      );
    }
    const [tooLarge, killed] = JSON.parse(
      (await cli(['history', 'j', '--all', '--json', '--store', store])).stdout,
    );
    expect(tooLarge).toMatchObject({ outcome: 'killed', usage: { outOfMemory: true } });
    expect(tooLarge.usage.peakMemory / LIMIT).toBeCloseTo(1, 0);
    expect(killed).toMatchObject({ outcome: 'killed', usage: { outOfMemory: false } });
  },
);
