import { formatDuration, formatInstant, formatPercent, printableJson } from '../core/format.js';

/** Text that is already HTML. Everything else that goes into {@link markup} is escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | undefined | false | Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === undefined || content === false) return '';
  // Control characters too, since the page may be printed on a terminal.
  return String(content).replace(
    /[&<>"']|(?![\n\t])\p{Cc}/gu,
    (character) => `&#${character.charCodeAt(0)};`,
  );
}

export function markup(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.map((part, index) => part + render(values[index])).join(''));
}

/** The place and the data of a chart, which the page draws when it comes into view. */
export function chart(kind: 'job' | 'usage', label: string, data: object): Markup {
  // With no "<" in it, nothing in the data can end the element or open a comment.
  const json = new Markup(printableJson(data).replaceAll('<', '\\u003c'));
  return markup`<figure class="chart" data-kind="${kind}" aria-label="${label}"><script type="application/json">${json}</script></figure>`;
}

/** Four digits are more than a screen can show, and half the bytes. Unknown is null, which leaves a gap. */
export function rounded(value: number | undefined): number | null {
  if (value === undefined) return null;
  // Several times quicker than `toPrecision`, and as short wherever the power of ten is exact.
  const scale = 10 ** (3 - Math.floor(Math.log10(value)));
  return scale >= 1 && scale < 1e15 ? Math.round(value * scale) / scale : Number(value.toPrecision(4));
}

/** The first `textColumns` are aligned to the left. Unknown shows as a dash. */
export function table(header: Content[], rows: Content[][], textColumns = 1): Markup {
  const align = (column: number): string => (column < textColumns ? 'text' : 'number');
  const cells = (row: Content[]): Markup[] =>
    row.map(
      (cell, column) =>
        markup`<td class="${align(column)}">${typeof cell === 'number' ? grouped(cell) : (cell ?? '–')}</td>`,
    );
  const heads = header.map((name, column) => markup`<th scope="col" class="${align(column)}">${name}</th>`);
  return markup`<div class="table"><table><thead><tr>${heads}</tr></thead>
<tbody>${rows.map((row) => markup`<tr>${cells(row)}</tr>`)}</tbody></table></div>`;
}

export function note(...text: Content[]): Markup {
  return markup`<p class="note">${text}</p>`;
}

/** The line under a section's name. */
export function about(...parts: (string | false | undefined)[]): Markup {
  return markup`<p class="about">${parts.filter(Boolean).join(' · ')}</p>`;
}

/** How many of a stored `total` are shown. */
export function newest(shown: number, total: number, noun: string): string {
  return shown < total ? `The newest ${counted(shown, noun)} of ${grouped(total)}` : counted(shown, noun);
}

/** From the first of some instants to the last. */
export function period(times: number[]): string {
  return [...new Set([...times.slice(0, 1), ...times.slice(-1)])].map(formatInstant).join(' to ');
}

/** The axis of a timeline. */
export function ticks(seconds: number): Markup {
  const labels = ['0', ...[0.25, 0.5, 0.75, 1].map((share) => formatDuration(share * seconds))];
  return markup`<div class="ticks">${labels.map((label) => markup`<span>${label}</span>`)}</div>`;
}

export function percent(fraction: number | undefined, digits?: number): string | undefined {
  return fraction === undefined
    ? undefined
    : formatPercent(fraction, fraction >= 10 ? 0 : digits).replace(' ', '\u00a0');
}

const grouped = (amount: number): string => amount.toLocaleString('en-US');

export function counted(amount: number, noun: string): string {
  return `${grouped(amount)} ${noun}${amount === 1 ? '' : 's'}`;
}

/** A part of the page. */
export interface Section {
  kind: 'job' | 'execution' | 'workload' | 'queue';
  /** Its line in the overview, by the columns' headings. The first is its name. */
  summary: Record<string, Content>;
  body: Markup;
}
