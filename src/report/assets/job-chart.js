import {
  band,
  clock,
  dashedLines,
  dots,
  element,
  hasRoom,
  legend,
  line,
  plot,
  tickClock,
  visible,
  zoomButtons,
} from './plot.js';

const PROBES = { cpu: 'CPU', memory: 'memory', disk: 'disk' };
const ENDINGS = {
  o: 'took',
  f: 'failed after',
  k: 'killed after',
  t: 'timed out after',
  m: 'ran out of memory after',
};
const ROUND_TIMES = [
  1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1200, 1800, 3600, 7200, 10_800, 21_600, 43_200, 86_400,
];
const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
/** Times further apart than this factor get a logarithmic axis. */
const WIDEST_LINEAR = 30;

function duration(seconds) {
  const short = (value, unit) => `${Number(value.toPrecision(3))} ${unit}`;
  if (seconds < 1) return seconds === 0 ? '0' : short(seconds * 1000, 'ms');
  if (seconds < 120) return short(seconds, 's');
  if (seconds < 7200) return short(seconds / 60, 'min');
  return seconds < 172_800 ? short(seconds / 3600, 'h') : short(seconds / 86_400, 'd');
}

/** In powers of 1,024, as batch systems count memory. */
function bytes(value) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log2(value) / 10)));
  const amount = value / 1024 ** power;
  return value === 0
    ? '0'
    : `${amount < 100 ? Number(amount.toPrecision(3)) : Math.round(amount)} ${BYTE_UNITS[power]}`;
}

/** Steps that read well as durations, thinned until at most `most` lie in a range. */
function roundSteps(min, max, most, steps = DURATION_STEPS) {
  const inside = steps.filter((step) => step >= min && step <= max);
  return inside.filter((_, index) => index % Math.ceil(inside.length / most) === 0);
}

const decades = (from, to, unit = 1) =>
  Array.from({ length: to - from }, (_, power) =>
    [1, 2, 5].map((step) => unit * step * 10 ** (from + power)),
  ).flat();
const DURATION_STEPS = [...decades(-7, 0), ...ROUND_TIMES, ...decades(0, 6, 86_400).slice(1)];

/** A scale with its axis. It fits the runs in view; the wide ranges of the first few may leave it. */
function timeScale(columns, high, isLog) {
  function range(u) {
    const [from, to] = u.series[0].idxs ?? [0, high.length - 1];
    const seen = columns.map((column) => visible(column, from, to)).filter((values) => values.length > 0);
    if (seen.length === 0) return [1, 10];
    const [least, most] = [
      Math.min(...seen.map((values) => values[0])),
      Math.max(...seen.map((values) => values.at(-1))),
    ];
    const highs = visible(high, from, to);
    const top = Math.max(most, Math.min(highs[Math.floor(0.97 * highs.length)] ?? 0, 2 * most));
    return isLog ? [least / 1.5, top * 1.3] : [0, 1.06 * top || 1];
  }
  const splits = (_, __, min, max) => roundSteps(min, max, 6);
  return {
    scale: { distr: isLog ? 3 : 1, range },
    yAxis: {
      values: (_, ticks) => ticks.map(duration),
      ...(isLog ? { splits, filter: (_, ticks) => ticks } : { incrs: DURATION_STEPS, space: 36 }),
    },
  };
}

function describeRun(data, index) {
  const { second, hosts, host, measured, outcome, origin, predicted, low, high, probes, memory, cores } =
    data;
  const probed = Object.keys(probes).filter((kind) => probes[kind][index] !== null);
  return [
    `Run ${(index + 1).toLocaleString('en-US')}`,
    second[index] !== null && clock(1000 * second[index]),
    hosts[host[index]],
    `${ENDINGS[outcome[index]]} ${duration(measured[index])}`,
    predicted[index] !== null &&
      `${origin[index] === 'r' ? 'replayed' : 'predicted'} ${duration(predicted[index])} (${duration(low[index])} to ${duration(high[index])})`,
    memory && memory[index] !== null && `peak ${bytes(memory[index])}`,
    cores && cores[index] !== null && `${Number(cores[index].toPrecision(2))} cores`,
    probed.map((kind) => `${PROBES[kind]} ${probes[kind][index].toFixed(1)}×`).join(', '),
  ]
    .filter(Boolean)
    .join(' · ');
}

/** Runs are evenly spaced, since they often come in bursts or at one instant; the ticks tell their times. */
function runAxis({ second }) {
  function values(u, ticks) {
    const known = ticks.map((run) => second[run - 1] ?? null).filter((value) => value !== null);
    const spanMs = known.length > 1 ? 1000 * (known.at(-1) - known[0]) : Infinity;
    const when = (run) => (second[run - 1] === null ? '' : `\n${tickClock(1000 * second[run - 1], spanMs)}`);
    return ticks.map((run) =>
      run >= 1 && run <= second.length && hasRoom(u, run)
        ? `run ${run.toLocaleString('en-US')}${when(run)}`
        : '',
    );
  }
  return { values, incrs: decades(0, 8), space: 90, size: 42 };
}

/** The charts under that of the run time, each for what some run measured. */
function panelsOf({ probes, memory, cores, outcome }) {
  const kinds = Object.keys(probes);
  const fromZero = { range: (_, __, max) => [0, 1.1 * max || 1] };
  const killed = (wanted) =>
    memory.map((value, index) => ((outcome[index] === 'm') === wanted ? value : null));
  return [
    kinds.length > 0 && {
      title: 'Probes, against a quiet reading',
      keys: kinds.map((kind) => [PROBES[kind], 'line', kind]),
      layers: kinds.map((kind) => [probes[kind], line(kind, { width: 1.25 })]),
      scale: { distr: 3, range: (_, min, max) => [Math.min(0.9, min ?? 1), Math.max(2.1, 1.1 * max)] },
      yAxis: {
        splits: (_, __, ___, max) => roundSteps(1, max, 4, decades(0, 6)),
        filter: (_, ticks) => ticks,
        values: (_, ticks) => ticks.map((tick) => `${tick}×`),
      },
    },
    memory && {
      title: 'Peak memory',
      keys: outcome.includes('m') ? [['out of memory', 'dot', 'bad']] : [],
      layers: [
        [killed(false), dots('memory')],
        [killed(true), dots('bad', 1.5)],
      ],
      scale: fromZero,
      yAxis: { incrs: BYTE_STEPS, values: (_, ticks) => ticks.map(bytes) },
    },
    cores && { title: 'Cores used, on average', keys: [], layers: [[cores, dots('cpu')]], scale: fromZero },
  ].filter(Boolean);
}

export function drawJob(group, data) {
  const { measured, outcome, origin, predicted, low, high, shifts } = data;
  const count = measured.length;
  const x = measured.map((_, index) => index + 1);
  const only = (column, test) => column.map((value, index) => (test(index) ? value : null));
  const good = only(measured, (index) => outcome[index] === 'o');
  const sorted = visible(good, 0, count);
  const isLog = sorted.at(-1) > WIDEST_LINEAR * sorted[0];
  const bad = only(measured, (index) => outcome[index] !== 'o').map((value) =>
    isLog && value !== null ? Math.max(value, sorted[0] / 2) : value,
  );
  const origins = [
    ['s', 'predicted', 'predicted'],
    ['r', 'replayed', 'replayed'],
  ].filter(([letter]) => origin.includes(letter));
  const from = (letter, column) => only(column, (index) => origin[index] === letter);
  const hint = 'Point at a run for its figures. Drag to zoom, double-click for all.';
  const readout = element('figcaption', 'readout', hint);
  const onCursor = (index) =>
    (readout.textContent = Number.isInteger(index) ? describeRun(data, index) : hint);
  const panels = panelsOf(data);

  group.figure.append(
    legend(isLog ? 'Run time, log scale' : 'Run time', [
      ['measured', 'dot', 'ink'],
      ...origins.map(([, label, colour]) => [`${label}, with 90 % range`, 'band', colour]),
      ...(/[^o]/.test(outcome) ? [['unsuccessful', 'dot', 'bad']] : []),
      ...(shifts.length > 0 ? [['lasting change', 'dashed', 'muted']] : []),
    ]),
  );
  const layers = [
    ...origins.map(([letter, , colour]) => [from(letter, low), band(colour, from(letter, high))]),
    ...origins.map(([letter, , colour]) => [from(letter, predicted), line(colour)]),
    [good, dots('ink')],
    [bad, dots('bad', 1.5)],
  ];
  // In a crowd of runs the dots would hide the prediction.
  if (count > 2000) layers.unshift(...layers.splice(-2, 1));
  const xAxis = runAxis(data);
  const scale = timeScale([good, bad, predicted], high, isLog);
  plot(group, {
    height: panels.length > 0 ? 230 : 270,
    x,
    layers,
    onCursor,
    xAxis: panels.length > 0 ? undefined : xAxis,
    hooks: {
      draw: [
        (u) =>
          dashedLines(
            u,
            shifts.map((index) => index + 0.5),
            'muted',
          ),
      ],
    },
    ...scale,
  });

  for (const { title, keys, ...panel } of panels) {
    const isLast = title === panels.at(-1).title;
    group.figure.append(legend(title, keys));
    plot(group, { height: isLast ? 150 : 108, x, xAxis: isLast ? xAxis : undefined, ...panel });
  }
  group.figure.append(readout);
  const last = (runs, label) => [label, count - runs + 0.5, count + 0.5];
  const views = [30, 100, 1000]
    .filter((runs) => 1.25 * runs < count)
    .map((runs) => last(runs, `Last ${runs}`));
  views.push(last(count, 'All'));
  zoomButtons(group, views, views[group.figure.clientWidth < 600 ? 0 : 1] ?? views[0]);
}
