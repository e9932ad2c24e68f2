// The snapshots of 0.1 (version 1) and 0.2 (version 2) hold their latest runs, from which today's state is learnt anew.
import { checkCount, checkFinite, checkNonNegative, checkText } from '../../core/checks.js';
import { PROBE_KINDS } from '../../core/run.js';
import { fields, list, nullable, optional } from '../../core/shapes.js';
import { secondsOf } from '../quantile-curve.js';
import { estimate } from './estimate.js';
import { layOut, newState, type State } from './knowledge.js';
import { learnRun, prepare } from './learn.js';
import { hashOf } from './table.js';

const OLD_RUN = fields({
  method: nullable(checkText),
  /** Bit k is set if `values[k]` was measured. They are what a row now calls its readings. */
  present: checkCount,
  values: list(checkFinite),
  time: nullable(checkFinite),
  size: nullable(checkNonNegative),
  log: checkFinite,
});
const OLD_RUNS = optional(list(OLD_RUN));
type OldRun = ReturnType<typeof OLD_RUN> & { host: string };
/** Version 1 called the runs `entries`. */
const OLD_WINDOW = fields({ host: checkText, pastRuns: OLD_RUNS, entries: OLD_RUNS });
const NAMES = list(fields({ name: checkText }));
const OLD_LABELLED_RUN = fields({
  values: list(checkFinite),
  host: checkCount,
  logLimit: nullable(checkFinite),
  logSize: nullable(checkFinite),
  start: nullable(checkFinite),
  logSeconds: checkFinite,
});
const OLD_SNAPSHOT = fields({
  state: fields({
    runs: checkCount,
    timeouts: optional(checkCount),
    signals: NAMES,
    pooled: OLD_WINDOW,
    hosts: list(OLD_WINDOW),
  }),
  labels: optional(fields({ state: fields({ columns: NAMES, memory: list(OLD_LABELLED_RUN) }) })),
});

export function fromOldSnapshot(name: string, json: unknown): { state: State } {
  const old = OLD_SNAPSHOT(name, json);
  const { columns = [], memory = [] } = old.labels?.state ?? {};
  const state = layOut(newState());
  // One at a time, so that the columns keep their order.
  for (const { name } of old.state.signals) prepare(state, { signals: { [name]: 0 } });
  for (const { name } of columns) prepare(state, { labels: { [name]: '' } });
  const plain = runsOf(old.state);
  // Labels were kept apart, as today's hashes, and for more runs. The latest of both lists are the same runs.
  for (let back = Math.max(plain.length, memory.length); back > 0; back--) {
    const run = plain.at(-back);
    const labelled = memory.at(-back);
    const readings = [...PROBE_KINDS, ...state.table.signals].map((_, place) =>
      run && run.present & (1 << place) ? (run.values[place] ?? 0) : null,
    );
    const isProbed = PROBE_KINDS.some((_, place) => readings[place] !== null);
    const time = run?.time ?? null;
    const logSize = labelled?.logSize ?? null;
    const query = {
      time: time === null ? (labelled?.start ?? undefined) : time / 1000,
      size: run?.size ?? (logSize === null ? undefined : secondsOf(logSize)),
      logLimit: labelled?.logLimit ?? undefined,
      execution: undefined,
      method: isProbed ? hashOf(run?.method ?? '') : undefined,
      values: [
        run?.host ? hashOf(run.host) : (labelled?.host ?? 0),
        ...state.table.labels.map((_, place) => labelled?.values[place] ?? 0),
      ],
      readings,
    };
    const seconds = secondsOf(run?.log ?? labelled!.logSeconds);
    learnRun(state, { seconds }, query, state.fit ? estimate(state, query) : undefined);
  }
  state.finished = Math.max(0, old.state.runs - (old.state.timeouts ?? 0));
  return { state };
}

/** Each host had a list of its own, and with several hosts a further one kept the order of the latest runs. */
function runsOf({ pooled, hosts }: ReturnType<typeof OLD_SNAPSHOT>['state']): OldRun[] {
  const all = hosts.flatMap(({ host, pastRuns, entries }) =>
    (pastRuns ?? entries ?? []).map((run) => ({ ...run, host })),
  );
  const order = new Map(
    (pooled.pastRuns ?? pooled.entries ?? []).map(({ time, log }, index) => [`${time} ${log}`, index]),
  );
  const placeOf = ({ time, log }: OldRun): number => order.get(`${time} ${log}`) ?? -1;
  if (hosts.length === 1) return all;
  return all.sort((one, other) => placeOf(one) - placeOf(other) || (one.time ?? 0) - (other.time ?? 0));
}
