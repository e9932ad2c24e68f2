/* global document, window, matchMedia, IntersectionObserver, ResizeObserver */
import { drawJob } from './job-chart.js';
import { drawUsage } from './usage-chart.js';

const groups = [];

function draw(figure) {
  const source = figure.querySelector('script');
  if (!source) return;
  source.remove();
  const group = { figure, key: `group-${groups.length}`, plots: [] };
  groups.push(group);
  (figure.dataset.kind === 'job' ? drawJob : drawUsage)(group, JSON.parse(source.textContent));
  // uPlot applies scales in a microtask; only zooms after the first are passed on.
  queueMicrotask(() => (group.ready = true));
  new ResizeObserver(() => {
    const width = figure.clientWidth;
    for (const u of group.plots) if (u.width !== width) u.setSize({ width, height: u.height });
  }).observe(figure);
}

// The first few charts are drawn at once, and the others as they come near, so that a long page opens quickly.
const figures = [...document.querySelectorAll('.chart')];
const watcher = new IntersectionObserver(
  (entries) => entries.forEach(({ isIntersecting, target }) => isIntersecting && draw(target)),
  { rootMargin: '1500px' },
);
figures.slice(0, 8).forEach(draw);
figures.forEach((figure) => watcher.observe(figure));
window.addEventListener('beforeprint', () => figures.forEach(draw));
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => {
  for (const { plots } of groups) for (const u of plots) u.redraw(false, true);
});
