// How running jobs are kept in the store. Each has a record, which storing the finished run removes. Each process
// that starts jobs has one too, under a short lease, so that one write renews all of its jobs.
import { readlinkSync } from 'node:fs';
import { attempt, codeOf } from '../core/errors.js';
import { Prediction } from '../model/prediction.js';
import { type TimeLeft, timeLeft } from '../model/time-left.js';
import { knownFields, parseRow, runningKey } from '../store/rows.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun, WaitOptions } from '../store/types.js';
import { bootId } from '../system/kernel-files.js';
import { readProcessStat } from '../system/process-tree.js';
import type { Ticket } from './ticket.js';

/** A run that has started and not ended. */
export interface RunningRun {
  job: string;
  id: string;
  host: string;
  startedAt: number;
  /** Absent without a prediction, and for a lost run. */
  timeLeft?: TimeLeft;
  /** The process that ran it has died or fallen silent. It is listed for an hour more. */
  lost?: boolean;
  /** Of a command, on its host. */
  pid?: number;
  labels?: Record<string, string>;
  execution?: string;
}

export type RunEntry = Omit<RunningRun, 'timeLeft' | 'lost'> &
  Pick<Ticket, 'predicted'> & {
    owner: string;
    /** What a command's CPU time said of the time left, and when. */
    left?: TimeLeft & { at: number };
    /** A command and its supervisor, which outlive an owner that is killed. */
    processes?: ProcessEntry[];
    /** What is still to be stored of a command, should it be lost. */
    ifLost?: StoredRun;
  };

/** Lets a reader on the same machine see at once whether a process lives. An owner's is empty once it has closed. */
export interface ProcessEntry {
  machine?: string;
  pid?: number;
  startTicks?: number;
}

/** A process that cannot be seen counts as dead when it has been silent for this long. */
export const SILENT_SECONDS = 35;

let pidSpace: string | undefined;

/** The same for processes that see the same PIDs. */
function machine(): string | undefined {
  return (pidSpace ??= attempt(() => bootId() && `${bootId()} ${readlinkSync('/proc/self/ns/pid')}`));
}

export function processEntry(pid = process.pid): ProcessEntry {
  return { machine: machine(), pid, startTicks: readProcessStat(pid)?.startTicks };
}

export function processEntries(pids: (number | undefined)[]): ProcessEntry[] {
  return pids.flatMap((pid) => (pid === undefined ? [] : processEntry(pid)));
}

/** `live` is what its lease says. */
export function isAlive({ machine: there, pid = 0, startTicks }: ProcessEntry, live: boolean): boolean {
  if (there === undefined || there !== machine()) return live;
  const stat = readProcessStat(pid);
  // procfs can be mounted so as to hide the processes of other users.
  if (!stat) return live && exists(pid);
  return stat.startTicks === startTicks && stat.state !== 'Z';
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === 'EPERM';
  }
}

function aged({ at, ...left }: NonNullable<RunEntry['left']>, now: number): TimeLeft {
  const less = (seconds: number): number => Math.max(0, seconds - Math.max(0, now - at) / 1000);
  return {
    ...left,
    seconds: less(left.seconds),
    mean: less(left.mean),
    low: less(left.low),
    high: less(left.high),
  };
}

/** The runs in the list, and whether each is going on. One is `listed` until an hour after its owner fell silent. */
async function readEntries(
  store: TupleStore,
  signal?: AbortSignal,
): Promise<{ entry: RunEntry; ifLost?: StoredRun; alive: boolean; listed: boolean }[]> {
  const records = await store.records.list('running', { signal });
  const owners = new Map<string, boolean>();
  for (const { key, text, live } of records)
    if (!key.includes('\n')) owners.set(key, isAlive(parseRow(text, store.name), live));
  return records
    .filter(({ key }) => !owners.has(key))
    .map(({ text, live }) => {
      const { ifLost, ...entry } = parseRow<RunEntry>(text, store.name);
      const { owner, processes = [] } = entry;
      const alive = (live && owners.get(owner)) || processes.some((each) => isAlive(each, false));
      return { entry, ifLost, alive, listed: alive || owners.has(owner) };
    });
}

/** Stores the commands that have been killed with their wrappers, on any host. `listedIn` is the store opened for reading. */
export async function storeLost(
  store: TupleStore,
  { listedIn = store, signal }: WaitOptions & { listedIn?: TupleStore },
): Promise<void> {
  for (const { entry, ifLost, alive } of await readEntries(listedIn, signal)) {
    if (alive || !ifLost) continue;
    await store.append(entry.job, ifLost, { signal });
    // A record whose lease has lapsed stays for the hour in which a lost run is listed.
    await store.records.put('running', runningKey(entry), JSON.stringify(entry), { leaseSeconds: 1, signal });
  }
}

/** Every running job in a store, the oldest first. */
export async function readRunning(
  store: TupleStore,
  signal?: AbortSignal,
  now = Date.now(),
): Promise<RunningRun[]> {
  const runs = (await readEntries(store, signal)).flatMap(({ entry, alive, listed }): RunningRun[] => {
    const { job, id, host, startedAt, pid, labels, execution, predicted, left } = entry;
    const run = knownFields({ job, id, host, startedAt, pid, labels, execution });
    if (!alive) return listed ? [{ ...run, lost: true }] : [];
    if (left) return [{ ...run, timeLeft: aged(left, now) }];
    const elapsedSeconds = Math.max(0, now - run.startedAt) / 1000;
    return [predicted ? { ...run, timeLeft: timeLeft(Prediction.fromJSON(predicted), elapsedSeconds) } : run];
  });
  return runs.sort((one, other) => one.startedAt - other.startedAt);
}
