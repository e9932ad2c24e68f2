import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { cli } from '../support/cli.js';
import { serverFolder } from './servers/process.js';
import { startSlurm } from './servers/slurm.js';

const COLUMNS =
  'JobID,JobName,User,Account,Partition,State,ExitCode,Start,Elapsed,Timelimit,NTasks,AllocCPUS,ReqMem,MaxRSS,TotalCPU,NodeList';
const MiB = 2 ** 20;

describe.runIf(process.getuid() === 0).concurrent('a real Slurm', () => {
  let slurm, folder;
  beforeAll(async () => {
    folder = serverFolder('stores');
    slurm = await startSlurm();
  });
  afterAll(async () => {
    await slurm?.stop();
    folder.remove();
  });

  /** A launcher for one job: it asks, submits, waits, and imports all that sacct has of the job, as in the guide. */
  function launcherOf(job) {
    async function forerun(args, input) {
      const env = { FORERUN_STORE: join(folder.path, `${job}.db`), TZ: 'UTC' };
      const { exitCode, stdout, stderr } = await cli(args, { env, input });
      expect(exitCode, stderr).toBe(0);
      return stdout;
    }
    return async ({ mebibytes, seconds, tasks, memory = '--mem=1G' }) => {
      const request =
        (
          await forerun([
            'recommend',
            job,
            '--format',
            'sbatch',
            ...(memory.includes('cpu') ? ['--mem-per-cpu'] : []),
          ])
        ).match(/\S+/g) ?? [];
      const script = `globalThis.held = Buffer.alloc(${mebibytes * MiB}, 1); setTimeout(() => {}, ${1000 * seconds})`;
      const defaults = ['--parsable', `--job-name=${job}`, '--time=10', memory, `--ntasks=${tasks ?? 1}`];
      const id = await slurm.run(
        'sbatch',
        ...defaults,
        ...request,
        '--wrap',
        `${tasks ? 'srun ' : ''}'${process.execPath}' -e '${script}'`,
      );
      // The accounting database gets a job's records seconds late, and not always in order.
      let table = '';
      while (!table.includes(`\n${id}.batch|`) || /PENDING|RUNNING/.test(table)) {
        await sleep(1000);
        table = await slurm.run('sacct', '-P', '-S', 'now-90days', '--name', job, '-o', COLUMNS);
      }
      await forerun(['import', '-', '--time-zone', 'local', '--step', '1s'], table);
      const runs = JSON.parse(await forerun(['history', job, '--all', '--json']));
      return { request: request.join(' '), stored: runs.length, ...runs.at(-1) };
    };
  }

  async function learn(submit) {
    const usual = { mebibytes: 50, seconds: 3 };
    expect(await submit(usual)).toMatchObject({ request: '', outcome: 'ok', limitSeconds: 600 });
    await submit(usual);
    const run = await submit(usual);
    expect(run).toMatchObject({ outcome: 'ok', limitSeconds: 60, stored: 3 });
    expect(run.request).toMatch(/^--time=00:01:00 --mem=1\d\dM --cpus-per-task=1$/);
  }

  test('a job that outgrows its memory is killed, and then given enough', async () => {
    const submit = launcherOf('grows');
    await learn(submit);
    const larger = { mebibytes: 150, seconds: 3 };
    const killed = await submit(larger);
    expect(killed).toMatchObject({ outcome: 'killed', usage: { outOfMemory: true } });
    const retry = await submit(larger);
    expect(retry).toMatchObject({ outcome: 'ok', limitSeconds: 60, stored: 5 });
    expect(retry.request).toMatch(/--mem=[2-4]\d\dM/);
  });

  test.each(['--mem=1G', '--mem-per-cpu=400M'])(
    'a job of several tasks fits its request: %s',
    async (memory) => {
      const submit = launcherOf(memory.includes('cpu') ? 'per-cpu' : 'per-node');
      const job = { mebibytes: 100, seconds: 4, tasks: 2, memory };
      expect(await submit(job)).toMatchObject({ outcome: 'ok', usage: { tasks: 2 } });
      const run = await submit(job);
      expect(run).toMatchObject({ outcome: 'ok', limitSeconds: 60, usage: { tasks: 2, cores: 2 } });
      expect(run.request).toMatch(/^--time=00:01:00 --mem(=[34]|-per-cpu=[12])\d\dM --cpus-per-task=1$/);
    },
  );

  test('a job that outgrows its time is killed, and then given enough', async () => {
    const submit = launcherOf('slows');
    await learn(submit);
    // Slurm's shortest limit is a minute, and it looks for overruns every 30 s.
    const slower = { mebibytes: 50, seconds: 97 };
    const killed = await submit(slower);
    expect(killed).toMatchObject({ outcome: 'timeout', limitSeconds: 60 });
    const retry = await submit(slower);
    expect(retry).toMatchObject({ outcome: 'ok', stored: 5 });
    expect(retry.request).toMatch(/^--time=00:0[34]:00 --mem=1\d\dM/);
  });
});
