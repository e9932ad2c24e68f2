// What the charts share. The scripts of this folder are joined after uPlot into one, and run in the browser.
/* global uPlot, document, getComputedStyle, devicePixelRatio, Path2D */

const zone = document.documentElement.dataset.zone;
const FONT = '12px system-ui, sans-serif';
const clockFormat = new Intl.DateTimeFormat('sv', {
  timeZone: zone,
  dateStyle: 'short',
  timeStyle: 'medium',
});

/** Children go in as nodes or as text, never as HTML. */
export function element(tag, className, ...children) {
  const node = Object.assign(document.createElement(tag), { className });
  node.append(...children);
  return node;
}

/** Looked up at each redraw, so that the charts follow a change of theme. */
export function paint(name, alpha = '') {
  return () => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim() + alpha;
}

export function clock(ms) {
  return clockFormat.format(ms);
}

/** As much of an instant as tells it from its neighbours on an axis that spans `spanMs`. */
export function tickClock(ms, spanMs) {
  const text = clock(ms);
  if (spanMs > 10 * 86_400_000) return text.slice(0, -9);
  return spanMs > 43_200_000 ? text.slice(-14, -3) : text.slice(-8, spanMs > 1_200_000 ? -3 : undefined);
}

/** Whether a tick's label would stay inside the right edge. */
export function hasRoom(u, tick) {
  return u.valToPos(u.scales.x.max, 'x') - u.valToPos(tick, 'x') > 26;
}

/** The known values of a column between two indexes, in rising order. */
export function visible(column, from, to) {
  return Float64Array.from(column.slice(from, to + 1).filter((value) => value !== null)).sort();
}

/** Unbroken stretches of points. Where values crowd, a point is the median of a few pixels' worth. */
function stretches(u, column, from, to) {
  const binPixels = crowdingOf(u, from, to) > 0.5 ? 4 * devicePixelRatio : 0;
  const found = [[]];
  for (let start = from, end; start <= to; start = end) {
    const x = u.valToPos(u.data[0][start], 'x', true);
    const limit = u.posToVal(x + binPixels, 'x', true);
    for (end = start + 1; binPixels > 0 && end <= to && u.data[0][end] < limit;) end++;
    const values = visible(column, start, end - 1);
    if (values.length > 0) found.at(-1).push([x, u.valToPos(values[values.length >> 1], 'y', true)]);
    else if (found.at(-1).length > 0) found.push([]);
  }
  // A lone point becomes a short dash.
  const dash = ([x, y]) => [-3, 3].map((shift) => [x + shift * devicePixelRatio, y]);
  return found.map((points) => (points.length === 1 ? dash(points[0]) : points));
}

function pathThrough(lists) {
  const path = new Path2D();
  for (const points of lists)
    points.forEach(([x, y], index) => (index ? path.lineTo(x, y) : path.moveTo(x, y)));
  return path;
}

export function line(colour, more) {
  const paths = (u, series, from, to) => ({ stroke: pathThrough(stretches(u, u.data[series], from, to)) });
  return { stroke: paint(colour), width: 1.5, points: { show: false }, paths, ...more };
}

/** The area between a series and the column `upper`. */
export function band(colour, upper) {
  function paths(u, series, from, to) {
    const [lows, highs] = [u.data[series], upper].map((column) => stretches(u, column, from, to));
    return { fill: pathThrough(lows.map((points, index) => [...points, ...highs[index].reverse()])) };
  }
  return { fill: paint(colour, '30'), points: { show: false }, paths };
}

/** Values to a pixel of width. */
function crowdingOf(u, from, to) {
  return ((to - from) * devicePixelRatio) / u.bbox.width;
}

/** Every value is shown, but each spot of the screen is painted once. */
export function dots(colour, scale = 1) {
  function paths(u, series, from, to) {
    const crowding = crowdingOf(u, from, to);
    const radius =
      scale * devicePixelRatio * (crowding > 2 ? 0.7 : crowding > 0.5 ? 1.3 : crowding > 0.1 ? 1.9 : 3);
    const [fill, painted] = [new Path2D(), new Set()];
    for (let index = from; index <= to; index++) {
      if (u.data[series][index] === null) continue;
      const [x, y] = [u.valToPos(u.data[0][index], 'x', true), u.valToPos(u.data[series][index], 'y', true)];
      const spot = Math.round(x / radius / 2) * 65_536 + Math.round(y / radius / 2);
      if (painted.size === painted.add(spot).size) continue;
      if (crowding > 2) fill.rect(x - radius, y - radius, 2 * radius, 2 * radius);
      else {
        fill.moveTo(x + radius, y);
        fill.arc(x, y, radius, 0, 2 * Math.PI);
      }
    }
    return { fill };
  }
  const fill = (u) =>
    paint(colour, crowdingOf(u, ...(u.series[0].idxs ?? [0, 0])) > 5 && scale === 1 ? '50' : '')();
  return { fill, points: { show: false }, paths };
}

/** Marks the places on the x axis that are in view. */
export function dashedLines(u, places, colour) {
  const { ctx, bbox, scales } = u;
  ctx.save();
  Object.assign(ctx, { strokeStyle: paint(colour)(), lineWidth: devicePixelRatio });
  ctx.setLineDash([4 * devicePixelRatio, 3 * devicePixelRatio]);
  const xs = places
    .filter((x) => x >= scales.x.min && x <= scales.x.max)
    .map((x) => u.valToPos(x, 'x', true));
  ctx.stroke(pathThrough(xs.map((x) => [bbox.top, bbox.top + bbox.height].map((y) => [x, y]))));
  ctx.restore();
}

export function legend(title, items) {
  const keys = items.map(([label, shape, colour]) => {
    const swatch = element('i', shape);
    swatch.style.color = `var(--${colour})`;
    return element('span', '', swatch, label);
  });
  return element('div', 'legend', element('b', '', title), ...keys);
}

/** Adds a plot to a figure's `group`, whose plots share their cursor and zoom. `layers` pairs columns with series. */
export function plot(group, { height, x, layers, scale, xAxis, yAxis, hooks, onCursor }) {
  const axis = { stroke: paint('muted'), font: FONT, ticks: { show: false }, gap: 4 };
  const grid = { stroke: paint('grid'), width: 1 };
  const holder = group.figure.appendChild(element('div', 'plot'));
  const follow = (u, key) => {
    const { min, max } = u.scales.x;
    for (const other of key === 'x' && group.ready ? group.plots : [])
      if (other.scales.x.min !== min || other.scales.x.max !== max) other.setScale('x', { min, max });
    if (key === 'x') group.onZoom?.(min, max);
  };
  const options = {
    width: holder.clientWidth,
    height,
    padding: [8, 12, xAxis ? 0 : 8, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, sync: { key: group.key, setSeries: false } },
    scales: { x: { time: false, range: (_, min, max) => [min, max] }, y: scale },
    axes: [
      { ...axis, grid: { show: false }, show: xAxis !== undefined, ...xAxis },
      { ...axis, grid, size: 62, space: 28, ...yAxis },
    ],
    series: [{}, ...layers.map(([, series]) => series)],
    hooks: { setScale: [follow], setCursor: [(u) => onCursor?.(u.cursor.idx)], ...hooks },
  };
  const u = new uPlot(options, [x, ...layers.map(([column]) => column)], holder);
  // uPlot follows only a mouse.
  const onTouch = (event) => {
    if (event.pointerType === 'touch')
      for (const each of group.plots) each.setCursor({ left: event.offsetX, top: 1 });
  };
  for (const type of ['pointerdown', 'pointermove']) u.over.addEventListener(type, onTouch);
  group.plots.push(u);
}

/** Buttons for `views`, each a label with its range. They also serve where dragging cannot, as on a phone. */
export function zoomButtons(group, views, first) {
  const show = ([, min, max]) => group.plots.forEach((u) => u.setScale('x', { min, max }));
  const buttons = views.map((view) =>
    Object.assign(element('button', '', view[0]), { onclick: () => show(view) }),
  );
  group.onZoom = (min, max) =>
    views.forEach((view, index) =>
      buttons[index].setAttribute('aria-pressed', view[1] === min && view[2] === max),
    );
  if (views.length > 1) group.figure.querySelector('.legend').append(element('div', 'zoom', ...buttons));
  show(first);
}
