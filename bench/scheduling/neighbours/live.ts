import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { machineHosts } from '../../../src/act/agent/sources.js';
import { allowedCpus, CpuSets, pinTree } from '../../../src/act/cpu-sets.js';
import { processTrees, type WorkloadSource } from '../../../src/index.js';
import { listProcesses, treeOf } from '../../../src/system/process-tree.js';
import { pacer } from '../../../src/usage/sampling.js';
import type { Policy, World } from './policies.js';
import {
  CYCLE_SECONDS,
  HISTORY_SECONDS,
  HOSTS,
  isBusy,
  MOVE,
  SOLO_SECONDS,
  STEP_SECONDS,
  type Trial,
  WORKERS,
} from './scenarios.js';
import { type Result, Simulation } from './simulated.js';

export interface LiveResult extends Result {
  /** What the policy and this benchmark took, on the same two cores. */
  ownCpuSeconds: number;
}

/**
 * Says that it is ready, waits for a line, and then hashes and sleeps in turns. Its work is counted in CPU time,
 * because a VM's own speed varies by more than the policies differ.
 */
const JOB = `
  const [cycles, workMs, sleepMs] = process.argv.slice(1).map(Number);
  const { pbkdf2Sync } = require('node:crypto');
  const cpuMs = () => Object.values(process.cpuUsage()).reduce((user, system) => user + system) / 1000;
  console.log();
  process.stdin.once('data', () => {
    const start = cpuMs();
    for (let cycle = 1; cycle <= cycles; cycle++) {
      while (cpuMs() - start < cycle * workMs) pbkdf2Sync('a', 'b', 500, 32, 'sha256');
      if (sleepMs > 0) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, sleepMs);
    }
    process.exit();
  });`;

/** Starts stress-ng on a CPU. It is switched on and off by signals, which is quicker than starting it. */
async function startNeighbour(cpu: number) {
  const stress = ['stress-ng', '--cpu', `${WORKERS}`, '--cpu-method', 'int64', '--timeout', '120', '--quiet'];
  const child = spawn('taskset', ['-c', `${cpu}`, ...stress], { stdio: 'ignore' });
  const workers = () =>
    treeOf(listProcesses()!, [child.pid!])
      .slice(1)
      .map(({ pid }) => pid);
  while (workers().length < WORKERS) await sleep(20);
  const pids = workers();
  let running = true;
  const setBusy = (busy: boolean) => {
    if (busy !== running) for (const pid of pids) process.kill(pid, busy ? 'SIGCONT' : 'SIGSTOP');
    running = busy;
  };
  setBusy(false);
  const end = () => {
    setBusy(true);
    child.kill();
  };
  process.once('exit', end);
  const stop = () => {
    process.off('exit', end);
    end();
    return once(child, 'exit');
  };
  return { setBusy, stop };
}

/**
 * Runs a trial's jobs as real processes beside real stress-ng. The policy first sees the trial's earlier minutes in
 * simulation, to save time. Without a policy nothing watches the jobs, so that watching counts against the policies.
 */
export async function runLive(trial: Trial, policy: Policy | undefined): Promise<LiveResult> {
  execFileSync('stress-ng', ['--version']);
  const simulation = new Simulation(trial);
  let world: World = simulation;
  const controller = policy?.({
    now: () => world.now(),
    hosts: { read: (options) => world.hosts.read(options) },
    jobs: { read: (options) => world.jobs.read(options) },
    mover: { move: (move, options) => world.mover.move(move, options) },
  });
  if (controller) await simulation.playHistory(controller);
  await controller?.settled?.();

  const sets = new CpuSets(
    'sets',
    Object.fromEntries(HOSTS.map((host, index) => [host, [allowedCpus()[index]!]])),
  );
  const neighbours = await Promise.all([...sets.byHost.values()].map(([cpu]) => startNeighbour(cpu!)));
  const children = trial.jobs.map(({ host, busyShare }) => {
    const cycleMs = 1000 * CYCLE_SECONDS;
    const args = [SOLO_SECONDS / CYCLE_SECONDS, busyShare * cycleMs, (1 - busyShare) * cycleMs].map(String);
    return spawn('taskset', ['-c', String(sets.cpusOf(host)), process.execPath, '-e', JOB, ...args]);
  });
  await Promise.all(children.map(({ stdout }) => once(stdout, 'data')));

  const result = { seconds: 0, moves: 0 };
  const trees = processTrees({ pids: children.map(({ pid }) => pid!) });
  const jobs: WorkloadSource = {
    read: async (options) =>
      (await trees.read(options)).map((job) => ({
        ...job,
        id: `${job.pid}`,
        kind: 'job',
        host: sets.holding(job.cpus),
      })),
  };
  const hosts = machineHosts('', sets);
  // The first readings only set the counters' starting points.
  const { signal } = new AbortController();
  await Promise.all([jobs.read({ signal }), hosts.read({ signal })]);
  const [start, cpuAtStart] = [performance.now(), process.cpuUsage()];
  const seconds = () => HISTORY_SECONDS + (performance.now() - start) / 1000;
  world = {
    now: () => 1000 * seconds(),
    hosts,
    jobs,
    mover: {
      async move({ workload, to }) {
        const child = children.find(({ pid }) => `${pid}` === workload)!;
        await sleep(1000 * MOVE.delaySeconds);
        if (!child.kill('SIGSTOP')) return;
        result.moves++;
        await Promise.allSettled([pinTree([child.pid!], sets.cpusOf(to)), sleep(1000 * MOVE.pauseSeconds)]);
        child.kill('SIGCONT');
      },
    },
  };

  const switchNeighbours = () =>
    neighbours.forEach(({ setBusy }, host) => setBusy(isBusy(trial.spells[host]!, seconds() + 0.002)));
  const changes = trial.spells.flat(2).filter((time) => time > HISTORY_SECONDS);
  const timers = changes.map((time) => setTimeout(switchNeighbours, 1000 * (time - seconds())));
  switchNeighbours();
  let running = children.length;
  const ended = children.map(async (child) => {
    child.stdin.write('\n');
    const [code] = await once(child, 'exit');
    running--;
    if (code !== 0) throw new Error(`A job ended with code ${code}`);
    result.seconds += seconds() - HISTORY_SECONDS;
  });
  try {
    for (const nextStep = pacer(STEP_SECONDS); controller && running > 0;) {
      await nextStep();
      await controller.step();
    }
    await Promise.all(ended);
    const { user, system } = process.cpuUsage(cpuAtStart);
    return { ...result, ownCpuSeconds: (user + system) / 1e6 };
  } finally {
    timers.forEach(clearTimeout);
    for (const child of children) child.kill('SIGKILL');
    await Promise.all([controller?.close(), ...neighbours.map(({ stop }) => stop())]);
  }
}
