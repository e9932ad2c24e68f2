import type { ReadOptions, RunEntry, UsageEntry } from './options.js';

/** A group of ties is held back only up to this size. */
const MOST_TIES = 10_000;
/** How many other samples may stand between the rows of one instant, unless a file is known to be in sections. */
const NEAR_SAMPLES = 2000;

export function timeOf(entry: RunEntry | UsageEntry): number | undefined {
  return 'run' in entry ? entry.run.time : entry.sample.time;
}

/** Runs that started together keep the order in which they happened: in a file that is newest first, the reverse. */
export async function* withTiesInOrder<Entry extends RunEntry | UsageEntry>(
  batches: AsyncIterable<Entry[]>,
): AsyncIterable<Entry[]> {
  let ties: Entry[] = [];
  let tied: number | undefined;
  let [fell, rose] = [false, false];
  const release = (): Entry[] => (fell && !rose && tied !== undefined ? ties.reverse() : ties);
  for await (const batch of batches) {
    const ready: Entry[] = [];
    for (const entry of batch) {
      const time = timeOf(entry);
      if (time !== tied || ties.length === MOST_TIES) {
        fell ||= time! < tied!;
        rose ||= time! > tied!;
        ready.push(...release());
        ties = [];
        tied = time;
      }
      ties.push(entry);
    }
    yield ready;
  }
  yield release();
}

/** Makes one sample of the rows of a workload's instant, if no more than `most` other samples stand between them. */
export async function* withInstantsJoined(
  batches: AsyncIterable<UsageEntry[]>,
  most = NEAR_SAMPLES,
): AsyncIterable<UsageEntry[]> {
  let [older, newer] = [new Map<string, UsageEntry>(), new Map<string, UsageEntry>()];
  for await (const batch of batches) {
    for (const entry of batch) {
      const key = `${entry.sample.time} ${entry.workload}`;
      const known = newer.get(key) ?? older.get(key);
      if (known) known.sample = { ...entry.sample, ...known.sample };
      else newer.set(key, entry);
    }
    const isFull = newer.size >= most;
    yield isFull ? [...older.values()] : [];
    if (isFull) [older, newer] = [newer, new Map<string, UsageEntry>()];
  }
  yield [...older.values(), ...newer.values()];
}

/** Files of up to this many entries are read once and sorted in memory. */
const MOST_HELD = 50_000;

/**
 * Entries in order of time, those without one last. Nothing is given before the whole file has proved sound. A
 * large file in order is read a second time; one that is not has to be held in memory.
 */
export async function* inTimeOrder<Entry extends RunEntry | UsageEntry>(
  pass: (onSkip?: ReadOptions['onSkip']) => AsyncIterable<Entry[]>,
  { onSkip }: ReadOptions,
): AsyncIterable<Entry[]> {
  const rank = (entry: Entry): number => timeOf(entry) ?? Number.MAX_VALUE;
  let held: Entry[] | undefined = [];
  let latest = -Infinity;
  let ordered = true;
  for await (const batch of withTiesInOrder(pass(onSkip))) {
    for (const entry of batch) {
      ordered &&= rank(entry) >= latest;
      latest = rank(entry);
      held?.push(entry);
    }
    if (ordered && held && held.length > MOST_HELD) held = undefined;
  }
  if (!held) {
    held = [];
    for await (const batch of withTiesInOrder(pass())) {
      if (ordered) yield batch;
      else for (const entry of batch) held.push(entry);
    }
  }
  yield held.sort((a, b) => rank(a) - rank(b));
}
