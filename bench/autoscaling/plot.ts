import type { QueueResult } from './frontier.js';

export interface Panel {
  title: string;
  /** One for each policy, cheapest first. */
  lines: QueueResult[][];
}

const [WIDTH, HEIGHT, COLUMNS] = [250, 200, 4];
const MARGIN = { left: 46, right: 12, top: 26, bottom: 30 };
/** Okabe and Ito's, which colour-blind readers can tell apart. */
const COLOURS = ['#000000', '#e69f00', '#009e73', '#0072b2', '#cc79a7'];
const MISSED_TICKS = [0.001, 0.01, 0.1, 1];
const FEWEST_MISSED = 0.0003;
const COST_TICKS = [1, 1.2, 1.5, 2, 3, 5, 8, 12];
const POINTS_PER_SEGMENT = 8;

const text = (x: number, y: number, content: string, more = ''): string =>
  `<text x="${x.toFixed(0)}" y="${y.toFixed(0)}" ${more}>${content.replace(/[&<]/g, (sign) => `&#${sign.charCodeAt(0)};`)}</text>`;

/** Misses against cost, both on log scales, with a panel for each series and the key in the last cell. */
export function plot(panels: Panel[], policies: readonly string[]): string {
  const key = [
    ...policies.map((name, index) =>
      text(MARGIN.left, 50 + 20 * index, `━ ${name}`, `fill="${COLOURS[index]}"`),
    ),
    text(MARGIN.left, 150, 'up: deadlines missed'),
    text(MARGIN.left, 168, 'across: replica time / job time'),
  ].join('');
  const cells = [...panels.map(drawPanel), key].map(
    (cell, index) =>
      `<svg x="${WIDTH * (index % COLUMNS)}" y="${HEIGHT * Math.floor(index / COLUMNS)}" width="${WIDTH}" height="${HEIGHT}">${cell}</svg>`,
  );
  const size = `${WIDTH * COLUMNS} ${HEIGHT * Math.ceil(cells.length / COLUMNS)}`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${size}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="#fff"/>\n${cells.join('\n')}\n</svg>\n`;
}

function drawPanel({ title, lines }: Panel): string {
  const [right, bottom] = [WIDTH - MARGIN.right, HEIGHT - MARGIN.bottom];
  const dearest = Math.max(1.55, 1.15 * lines[0]!.at(-1)!.cost);
  const x = (cost: number): number =>
    MARGIN.left + ((right - MARGIN.left) * Math.log(cost)) / Math.log(dearest);
  const y = (missed: number): number =>
    MARGIN.top +
    ((bottom - MARGIN.top) * Math.log(Math.max(missed, FEWEST_MISSED))) / Math.log(FEWEST_MISSED);
  const parts = [text(MARGIN.left, 16, title, 'font-weight="bold"')];
  for (const missed of MISSED_TICKS) {
    parts.push(`<path d="M${MARGIN.left} ${y(missed).toFixed(0)}H${right}" stroke="#ddd"/>`);
    parts.push(text(MARGIN.left - 4, y(missed) + 4, `${100 * missed} %`, 'text-anchor="end"'));
  }
  for (const cost of COST_TICKS.filter((tick) => tick <= dearest && (dearest < 3 || tick !== 1.2))) {
    parts.push(`<path d="M${x(cost).toFixed(0)} ${MARGIN.top}V${bottom}" stroke="#ddd"/>`);
    parts.push(text(x(cost), bottom + 16, String(cost), 'text-anchor="middle"'));
  }
  lines.forEach((line, index) => {
    // A mix of two settings lies on the straight line between them, which log scales bend.
    const points = line.flatMap((to, place) => {
      const from = line[place - 1] ?? to;
      return Array.from({ length: POINTS_PER_SEGMENT }, (_, step) => {
        const between = (figure: keyof QueueResult): number =>
          from[figure] + ((step + 1) / POINTS_PER_SEGMENT) * (to[figure] - from[figure]);
        return between('cost') <= dearest
          ? `${x(between('cost')).toFixed(1)},${y(between('missedShare')).toFixed(1)}`
          : '';
      });
    });
    const style = `fill="none" stroke="${COLOURS[index]}" stroke-width="${index === 0 ? 2.5 : 1.5}"`;
    parts.push(`<polyline points="${[...new Set(points)].join(' ')}" ${style}/>`);
  });
  for (const { cost, missedShare } of lines[0]!)
    parts.push(`<circle cx="${x(cost).toFixed(0)}" cy="${y(missedShare).toFixed(0)}" r="3"/>`);
  return parts.join('');
}
