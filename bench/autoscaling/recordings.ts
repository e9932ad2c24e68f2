import { join } from 'node:path';
import { RuntimeModel } from '../../src/index.js';
import { Random } from '../../src/core/random.js';
import { mean } from '../../src/core/statistics.js';
import { readFolder } from '../scheduling/csv.js';
import type { Kind, Queue } from './queue.js';

export const FOLDERS = ['contended', 'azure', 'history'];
export const WARM_UP_RUNS = 50;
const JOBS = 280;
/** In mean run times. */
const TICK = 0.25;
const STARTUP = 0.5;
const DEADLINE = 6;
/** Two recordings open with runs of about 400 days. */
const LONGEST_REAL_RUN_SECONDS = 86_400;

export type Recording = Kind & { name: string; meanSeconds: number; all: Kind['runs'] };

/** Run times and sizes only: an autoscaler is not on the workers' machine, so it has no probes. */
export async function readRecordings(data: string, folder: string): Promise<Recording[]> {
  const recordings: Recording[] = [];
  for (const { name, rows } of readFolder(join(data, 'runs', folder))) {
    const all = rows
      .map((row) => ({ seconds: row.t_app!, size: row.size }))
      .filter(({ seconds }) => seconds > 0 && seconds < LONGEST_REAL_RUN_SECONDS);
    const warmUp = all.slice(0, WARM_UP_RUNS);
    const model = new RuntimeModel();
    for (const run of warmUp) await model.learn(run);
    const meanSeconds = mean(warmUp.map(({ seconds }) => seconds));
    recordings.push({ name, all, runs: all.slice(WARM_UP_RUNS), warmed: model.toJSON(), meanSeconds });
  }
  return recordings;
}

/**
 * Bursts of 1 to 30 jobs of one kind, at random times, that keep four replicas busy on average. No run is used
 * twice, and each kind's runs come in their recorded order.
 */
export function queueOf(kinds: Recording[], seed: number): Queue {
  const random = new Random(seed);
  const unitSeconds = mean(kinds.map(({ meanSeconds }) => meanSeconds));
  const used = kinds.map(() => 0);
  const arrivals: Queue['arrivals'] = [];
  for (let time = 0; arrivals.length < JOBS; time -= (Math.log(1 - random.next()) * 15.5 * unitSeconds) / 4) {
    const kind = random.below(kinds.length);
    for (let left = 1 + random.below(30); left > 0 && arrivals.length < JOBS; left--) {
      if (used[kind]! < kinds[kind]!.runs.length) arrivals.push({ time, kind, run: used[kind]!++ });
    }
  }
  return {
    kinds,
    arrivals,
    meanSeconds: unitSeconds,
    tickSeconds: TICK * unitSeconds,
    startupSeconds: STARTUP * unitSeconds,
    deadlineSeconds: DEADLINE * unitSeconds,
    learnEvery: 1,
  };
}
