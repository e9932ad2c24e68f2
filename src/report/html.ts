import { formatPercent } from '../core/format.js';

/** Text that is already HTML. Everything else that goes into {@link markup} is escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | undefined | false | Content[];

function render(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(render).join('');
  if (content === undefined || content === false) return '';
  return String(content).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function markup(parts: TemplateStringsArray, ...values: Content[]): Markup {
  return new Markup(parts.map((part, index) => part + render(values[index])).join(''));
}

/** The place and the data of a chart, which the page draws when it comes into view. */
export function chart(kind: 'job' | 'usage', label: string, data: object): Markup {
  // With no "<" in it, nothing in the data can end the element or open a comment.
  const json = new Markup(JSON.stringify(data).replaceAll('<', '\\u003c'));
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
    row.map((cell, column) => markup`<td class="${align(column)}">${cell ?? '–'}</td>`);
  const heads = header.map((name, column) => markup`<th scope="col" class="${align(column)}">${name}</th>`);
  return markup`<div class="table"><table><thead><tr>${heads}</tr></thead>
<tbody>${rows.map((row) => markup`<tr>${cells(row)}</tr>`)}</tbody></table></div>`;
}

export function figures(items: [label: string, value: string | undefined, note?: string][]): Markup {
  const item = ([label, value, note]: (typeof items)[0]): Markup =>
    markup`<div><dt>${label}</dt><dd><b>${value ?? '–'}</b>${note && markup`<small>${note}</small>`}</dd></div>`;
  return markup`<dl class="figures">${items.map(item)}</dl>`;
}

export function percent(fraction: number | undefined, digits?: number): string | undefined {
  return fraction === undefined
    ? undefined
    : formatPercent(fraction, fraction >= 10 ? 0 : digits).replace(' ', '\u00a0');
}

export function counted(amount: number, noun: string): string {
  return `${amount.toLocaleString('en-US')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** One job or workload on the page. */
export interface Section {
  name: string;
  /** Its line in the overview, after the name. */
  summary: Content[];
  body: Markup;
}
