/* global uPlot, devicePixelRatio */
import {
  band,
  clock,
  dashedLines,
  element,
  hasRoom,
  legend,
  line,
  paint,
  plot,
  tickClock,
  zoomButtons,
} from './plot.js';

const COLOURS = { cpu: 'cpu', io: 'disk', memory: 'memory', idle: 'muted' };
/** A pause of this many usual steps is drawn as a gap. */
const GAP_STEPS = 10;

function amount(value) {
  const power = Math.min(4, Math.max(0, Math.floor(Math.log10(value) / 3)));
  return `${Number((value / 1000 ** power).toPrecision(3))} ${' kMGT'[power]}`.trim();
}

/** Profiles are a strip along the top of the first plot, and moves are dashed lines. */
function drawEvents(u, events, end, withLabels) {
  const { ctx, bbox } = u;
  const place = (time) => Math.min(bbox.left + bbox.width, Math.max(bbox.left, u.valToPos(time, 'x', true)));
  const label = (text, x, row, room) => {
    if (withLabels && ctx.measureText(text).width + 8 * devicePixelRatio < room)
      ctx.fillText(text, x + 4 * devicePixelRatio, bbox.top + row * 14 * devicePixelRatio);
  };
  ctx.save();
  Object.assign(ctx, {
    font: `${11 * devicePixelRatio}px system-ui, sans-serif`,
    textAlign: 'left',
    textBaseline: 'bottom',
  });
  const profiles = events.filter(({ profile }) => profile);
  const tints = Object.fromEntries(
    Object.entries(COLOURS).map(([profile, colour]) => [profile, paint(colour, '38')()]),
  );
  const ink = paint('ink')();
  profiles.forEach((event, index) => {
    const [left, right] = [place(event.time), place(profiles[index + 1]?.time ?? Math.max(end, event.time))];
    ctx.fillStyle = tints[event.profile];
    if (withLabels) ctx.fillRect(left, bbox.top, right - left, 15 * devicePixelRatio);
    ctx.fillStyle = ink;
    label(event.label, left, 1, right - left);
  });
  ctx.fillStyle = ink;
  const moves = events.filter(({ to, time }) => to && time >= u.scales.x.min && time <= u.scales.x.max);
  dashedLines(
    u,
    moves.map(({ time }) => time),
    'ink',
  );
  moves.forEach(({ time, to }, index) => {
    label(`→ ${to}`, place(time), 2, place(moves[index + 1]?.time ?? u.scales.x.max) - place(time));
  });
  ctx.restore();
}

/** Ticks fall on round times of the report's zone. */
function clockAxis(end) {
  const offset = Date.parse(`${clock(end).replace(' ', 'T')}Z`) - 1000 * Math.floor(end / 1000) || 0;
  const seconds = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600, 43_200];
  const incrs = [
    ...seconds.map((step) => 1000 * step),
    ...[1, 2, 7, 14, 28, 91, 364, 3640, 36_400].map((days) => 86_400_000 * days),
  ];
  function splits(_, __, min, max, step) {
    const ticks = [];
    for (let tick = Math.ceil((min + offset) / step) * step - offset; tick <= max; tick += step)
      ticks.push(tick);
    return ticks;
  }
  const values = (u, ticks) =>
    ticks.map((tick) => (hasRoom(u, tick) ? tickClock(tick, u.scales.x.max - u.scales.x.min) : ''));
  return { incrs, splits, values, space: 90, size: 26 };
}

export function drawUsage(group, { time, events, panels }) {
  const end = time.at(-1);
  const future = [...new Set(panels.flatMap(({ ahead }) => ahead.map(({ ms }) => end + ms)))].sort(
    (a, b) => a - b,
  );
  const steps = Float64Array.from(time.slice(1), (each, index) => each - time[index]).sort();
  const step = steps[steps.length >> 1] ?? 1000;
  // Each place on the axis is a sample's index, or -1 in a gap and in the future.
  const [x, sampleAt] = [[], []];
  time.forEach((each, index) => {
    if (each - time[index - 1] > GAP_STEPS * step) sampleAt[x.push(time[index - 1] + step) - 1] = -1;
    sampleAt[x.push(each) - 1] = index;
  });
  for (const each of future) sampleAt[x.push(each) - 1] = -1;

  const hint = 'Point at a time for its figures. Drag to zoom, double-click for all.';
  const readout = element('figcaption', 'readout', hint);
  const describers = [];
  function onCursor(at) {
    const parts = Number.isInteger(at)
      ? [clock(x[at]), ...describers.map((describe) => describe(at))]
      : [hint];
    readout.textContent = parts.filter(Boolean).join(' · ');
  }

  panels.forEach(({ resource, title, use, horizon, tested, ahead }, index) => {
    const used = sampleAt.map((sample) => use[sample] ?? null);
    const level = (levelAt) => [0, 1, 2].map((part) => x.map((_, at) => levelAt(at)?.[part] ?? null));
    const past = level((at) =>
      sampleAt[at] < 0 ? undefined : tested[sampleAt[at] - (use.length - tested.length)],
    );
    const fan = new Map(ahead.map(({ ms, level }) => [end + ms, level]));
    if (ahead.length > 0) fan.set(end, Array(3).fill(use.at(-1)));
    const next = level((at) => fan.get(x[at]));
    describers.push((at) => {
      const forecast = x[at] > end ? next[1][at] : past[1][at];
      const parts = [
        used[at] !== null && amount(used[at]),
        forecast !== null && `(forecast ${amount(forecast)})`,
      ].filter(Boolean);
      return parts.length > 0 && [title.split(',')[0], ...parts].join(' ');
    });
    const forecastKey = [
      `forecast ${horizon} ${horizon === 1 ? 'sample' : 'samples'} earlier, with 80 % range`,
      'band',
      'predicted',
    ];
    const keys = [
      ['measured', 'line', COLOURS[resource]],
      ...(horizon ? [forecastKey, ['to come', 'band', 'replayed']] : []),
    ];
    group.figure.append(legend(title, index === 0 ? keys : []));
    const isLast = index === panels.length - 1;
    plot(group, {
      height: isLast ? 170 : 150,
      x,
      xAxis: isLast ? clockAxis(end) : undefined,
      onCursor: index === 0 ? onCursor : undefined,
      layers: [
        [past[0], band('predicted', past[2])],
        [next[0], band('replayed', next[2])],
        // uPlot's own line keeps every spike.
        [
          used,
          line(COLOURS[resource], {
            width: 1,
            paths: uPlot.paths.linear(),
            points: { show: time.length < 30 },
          }),
        ],
        [past[1], line('predicted')],
        [next[1], line('replayed', { dash: [5, 4], width: 2 })],
        [next[2], { paths: () => null, points: { show: false } }],
      ],
      scale: { range: (_, __, max) => [0, (index === 0 && events.length > 0 ? 1.35 : 1.08) * max || 1] },
      yAxis: { values: (_, ticks) => ticks.map(amount) },
      hooks: { draw: [(u) => drawEvents(u, events, end, index === 0)] },
    });
  });
  group.figure.append(readout);
  const from = (samples, label) => [label, time.at(-samples) - step / 2, x.at(-1) + step / 2];
  const views = [200, 1000]
    .filter((samples) => 1.25 * samples < time.length)
    .map((samples) => from(samples, `Last ${samples}`));
  views.push(from(time.length, 'All'));
  zoomButtons(group, views, views[1] ?? views[0]);
}
