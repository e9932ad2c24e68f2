import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { hostname, userInfo } from 'node:os';
import { join } from 'node:path';
import { execa } from 'execa';
import { findProgram, serverFolder, startServer } from './process.js';

const NODE = 'node1';

/** Without cgroups, Slurm enforces memory by sampling it. Nothing here reboots, suspends or mails. */
function settingsIn(home, socket) {
  const [host] = hostname().split('.');
  const { username } = userInfo();
  const shared = { AuthType: 'auth/munge', AuthInfo: `socket=${socket}`, SlurmUser: username };
  return {
    'slurmdbd.conf': {
      ...shared,
      DbdHost: 'localhost',
      DbdAddr: '127.0.0.1',
      PidFile: join(home, 'slurmdbd.pid'),
      StorageType: 'accounting_storage/mysql',
      StorageHost: '127.0.0.1',
      StorageUser: 'root',
    },
    'slurm.conf': {
      ...shared,
      ClusterName: 'test',
      SlurmctldHost: `${host}(127.0.0.1)`,
      SlurmdUser: username,
      SlurmctldPidFile: join(home, 'slurmctld.pid'),
      SlurmdPidFile: join(home, 'slurmd.pid'),
      StateSaveLocation: join(home, 'state'),
      SlurmdSpoolDir: join(home, 'spool'),
      MailProg: findProgram('true'),
      MpiDefault: 'none',
      ProctrackType: 'proctrack/linuxproc',
      TaskPlugin: 'task/none',
      JobAcctGatherType: 'jobacct_gather/linux',
      JobAcctGatherFrequency: 'task=1',
      JobAcctGatherParams: 'OverMemoryKill',
      AccountingStorageType: 'accounting_storage/slurmdbd',
      AccountingStorageHost: '127.0.0.1',
      AccountingStoragePass: socket,
      SelectType: 'select/cons_tres',
      SelectTypeParameters: 'CR_CPU_Memory',
      SchedulerParameters: 'batch_sched_delay=0,sched_interval=1',
      SlurmdParameters: 'config_overrides',
      KillWait: 2,
      NodeName: `${NODE} NodeAddr=127.0.0.1 CPUs=4 RealMemory=4096`,
      PartitionName: 'main Nodes=ALL Default=YES State=UP',
    },
  };
}

/**
 * A Slurm of one node, with accounting. Its daemons listen on every interface, so they get a network namespace that has
 * only loopback, where their default ports are free as well. It needs root.
 */
export async function startSlurm() {
  const folder = serverFolder('slurm');
  const home = folder.path;
  const file = (name) => join(home, name);
  const socket = file('munge.socket');
  const env = { PATH: process.env.PATH, HOME: home, SLURM_CONF: file('slurm.conf'), TZ: 'UTC' };
  const options = { env, cwd: home, extendEnv: false, timeout: 60_000 };
  const stops = [];
  let enter;

  const run = async (...command) =>
    (await execa(findProgram('nsenter'), [...enter, ...command], options)).stdout;
  const start = async ([program, ...args], isReady) =>
    stops.unshift(
      await startServer('nsenter', [...enter, findProgram(program), ...args], isReady, { env, cwd: home }),
    );
  async function stop() {
    for (const stopOne of stops) await stopOne();
    folder.remove();
  }

  try {
    // munged wants its socket's folder open to all.
    chmodSync(home, 0o755);
    for (const name of ['state', 'spool']) mkdirSync(file(name));
    writeFileSync(file('munge.key'), randomBytes(128), { mode: 0o600 });
    for (const [name, settings] of Object.entries(settingsIn(home, socket))) {
      const lines = Object.entries(settings).map(([key, value]) => `${key}=${value}\n`);
      writeFileSync(file(name), lines.join(''), { mode: 0o600 });
    }

    // Slurm resolves with AI_ADDRCONFIG, which finds nothing while 127.0.0.1 is the only address.
    const loopback = 'ip link set lo up && ip address add 127.0.0.2/8 dev lo';
    const holder = ['--net', 'sh', '-c', `${loopback} && echo "holder $$." && exec sleep 900`];
    stops.unshift(
      await startServer('unshare', holder, async (log) => {
        const [, pid] = /holder (\d+)\./.exec(log) ?? [];
        return (enter = pid && [`--net=/proc/${pid}/ns/net`]);
      }),
    );
    const mungeFiles = ['key', 'pid', 'seed'].map((kind) => `--${kind}-file=${file(`munge.${kind}`)}`);
    await start(['munged', '--foreground', `--socket=${socket}`, ...mungeFiles], async () =>
      existsSync(socket),
    );

    const database = [
      '--no-defaults',
      `--datadir=${file('database')}`,
      '--user=root',
      '--innodb-log-file-size=8M',
    ];
    await run(
      'mariadb-install-db',
      ...database,
      '--skip-test-db',
      '--auth-root-authentication-method=normal',
    );
    await start(
      ['mariadbd', ...database, '--bind-address=127.0.0.1', `--socket=${file('mariadb.socket')}`],
      async (log) => log.includes('ready for connections'),
    );
    await start(['slurmdbd', '-D'], () => run('sacctmgr', 'show', 'cluster'));
    await start(['slurmctld', '-D'], async () => /is UP/.test(await run('scontrol', 'ping')));
    await start(['slurmd', '-D', '-N', NODE], async () => (await run('sinfo', '-h', '-o', '%t')) === 'idle');
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    /** Runs one of Slurm's commands, and gives what it printed. */
    run,
    async stop() {
      try {
        // Jobs would outlive slurmd.
        await run('scancel', '--partition=main');
        await run('sh', '-c', 'while [ -n "$(squeue -h)" ]; do sleep 0.2; done');
      } finally {
        await stop();
      }
    },
  };
}
