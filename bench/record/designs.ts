import { readLimits } from '../../src/probe/limits.js';
import { runTasks } from '../../src/probe/reading.js';
import { nativeKernels } from '../../src/probe/kernels.js';
import { planTasks, PRESETS } from '../../src/probe/plan.js';
import { watchSignals } from '../../src/probe/signals.js';
import { PROBE_KINDS, type ProbeKind } from '../../src/core/run.js';

/** The quick preset with each kernel's work and time limit scaled, and optionally on one thread. */
export const DESIGNS: Record<string, { scale: number; oneThread?: boolean }> = {
  '1/16': { scale: 1 / 16 },
  '1/4': { scale: 1 / 4 },
  quick: { scale: 1 },
  '3×': { scale: 3 },
  'quick, one thread': { scale: 1, oneThread: true },
};

export interface Trial {
  probe: Partial<Record<ProbeKind, number>>;
  /** What each kernel cost, with setting it up. */
  costs: Partial<Record<ProbeKind, number>>;
  signals: Record<string, number>;
}

export async function tryDesign(name: string, directory: string): Promise<Trial> {
  const kernels = nativeKernels();
  if (kernels instanceof Error) throw kernels;
  const { scale, oneThread } = DESIGNS[name]!;
  const signals = watchSignals();
  const tasks = planTasks(PRESETS.quick, readLimits());
  const trial: Trial = { probe: {}, costs: {}, signals: {} };
  for (const kind of PROBE_KINDS) {
    const task = tasks[kind];
    if (typeof task === 'string') throw new Error(task);
    const scaled = {
      ...task,
      operations: Math.ceil(task.operations * scale),
      limitSeconds: task.limitSeconds * scale,
    };
    if (oneThread) Object.assign(scaled, { threads: 1, shareBytes: task.shareBytes * task.threads });
    const start = performance.now();
    trial.probe[kind] = (
      await runTasks(kernels, { [kind]: scaled }, directory, new AbortController().signal)
    )[kind];
    trial.costs[kind] = (performance.now() - start) / 1000;
  }
  return { ...trial, signals: signals() };
}
