// The snapshots of 0.1 (version 1) and 0.2 (version 2) hold their latest runs, from which today's state is learnt anew.
import { checkCount, checkFinite, checkNonNegative, checkText } from '../../core/checks.js';
import { checkTuple, PROBE_KINDS, type Tuple } from '../../core/run.js';
import { fields, list, nullable, optional } from '../../core/shapes.js';
import { secondsOf } from '../quantile-curve.js';
import { estimate } from './estimate.js';
import { layOut, newState, type State } from './knowledge.js';
import { learnRun, prepare } from './learn.js';
import { HOST, queryOf } from './table.js';

const OLD_RUNS = optional(
  list(
    fields({
      method: nullable(checkText),
      // Bit k is set if `values[k]` was measured: the log probe times, and then the `Math.asinh` of each signal.
      present: checkCount,
      values: list(checkFinite),
      time: nullable(checkFinite),
      size: nullable(checkNonNegative),
      log: checkFinite,
    }),
  ),
);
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

type OldSnapshot = ReturnType<typeof OLD_SNAPSHOT>;

export function fromOldSnapshot(name: string, json: unknown): { state: State } {
  const old = OLD_SNAPSHOT(name, json);
  const { columns = [], memory = [] } = old.labels?.state ?? {};
  const state = layOut(newState());
  const plain = runsOf(old.state);
  // Labels were kept apart, as today's hashes, and for more runs. The latest of both lists are the same runs.
  for (let back = Math.max(plain.length, memory.length); back > 0; back--) {
    const labelled = memory.at(-back);
    const run = plain.at(-back) ?? {
      seconds: secondsOf(labelled!.logSeconds),
      time: labelled!.start === null ? undefined : labelled!.start * 1000,
      size: labelled!.logSize === null ? undefined : secondsOf(labelled!.logSize),
    };
    prepare(state, { ...run, labels: Object.fromEntries(columns.map((column) => [column.name, ''])) });
    const query = queryOf(state.table, run);
    if (labelled) {
      const hashes = state.table.labels.map(
        (label) => labelled.values[columns.findIndex((column) => column.name === label.name)] ?? 0,
      );
      Object.assign(query, {
        values: [query.values[HOST]! || labelled.host, ...hashes],
        logLimit: labelled.logLimit ?? undefined,
      });
    }
    learnRun(state, run, query, state.fit ? estimate(state, query) : undefined);
  }
  state.finished = Math.max(0, old.state.runs - (old.state.timeouts ?? 0));
  return { state };
}

/** Each host had a list of its own, and with several hosts a further one kept the order of the latest runs. */
function runsOf({ signals, pooled, hosts }: OldSnapshot['state']): Tuple[] {
  const all = hosts.flatMap(({ host, pastRuns, entries }) =>
    (pastRuns ?? entries ?? []).map((run) => ({ ...run, host })),
  );
  const order = new Map(
    (pooled.pastRuns ?? pooled.entries ?? []).map(({ time, log }, index) => [`${time} ${log}`, index]),
  );
  const placeOf = ({ time, log }: (typeof all)[number]): number => order.get(`${time} ${log}`) ?? -1;
  if (hosts.length > 1)
    all.sort((one, other) => placeOf(one) - placeOf(other) || (one.time ?? 0) - (other.time ?? 0));
  return all.map(({ method, present, values, time, size, log, host }) => {
    const measured = (
      names: readonly string[],
      first: number,
      undo: (value: number) => number,
    ): Record<string, number> =>
      Object.fromEntries(
        names.flatMap((key, index) =>
          present & (1 << (first + index)) ? [[key, undo(values[first + index] ?? 0)]] : [],
        ),
      );
    return checkTuple({
      seconds: secondsOf(log),
      time: time ?? undefined,
      size: size ?? undefined,
      host: host || undefined,
      probe: { ...measured(PROBE_KINDS, 0, secondsOf), method: method || undefined },
      signals: measured(
        signals.map((signal) => signal.name),
        PROBE_KINDS.length,
        (value) => Math.sinh(Math.max(-700, Math.min(value, 700))),
      ),
    });
  });
}
