import { ambiguous } from '../problems.js';
import { Unsettled } from './convention.js';

type NumberMark = '.' | ',';

const DECIMAL_COMMA = /^\s*\d+,(\d\d?|\d{4,})\s*%?$/;

/**
 * Tells whether the mark in `117,021` is a decimal one. A number follows the others of its column. It follows other
 * columns only if nothing speaks against that, since the columns of one file may come from different programs.
 */
export class DecimalMark {
  /** The column that is being read. */
  column = '';
  /** What `1.234` means when nothing tells. Files with semicolons have no such default, being mostly European. */
  usual: '.' | undefined = '.';
  /** While the file is searched for evidence, numbers that fit either way get any reading. */
  searching = false;
  searched = false;
  readonly #columns = new Map<string, { marks: Set<NumberMark>; hasWhole?: boolean; relied?: NumberMark }>();
  readonly #marks = new Set<NumberMark>();
  #commaElsewhere = false;

  constructor(private readonly given?: NumberMark) {}

  /** `text` has this decimal mark beyond doubt, or is a whole number. */
  observe(mark: NumberMark | undefined, text: string): void {
    const own = this.#own();
    if (mark === undefined) return void (own.hasWhole = true);
    own.marks.add(mark);
    this.#marks.add(mark);
    if ((own.relied ?? mark) !== mark)
      throw ambiguous(
        `"${text}" is written differently from other values; settle it with --decimal . or --decimal ,`,
      );
  }

  /** Cells of any column, read or not. They can raise doubt, and settle nothing. */
  glance(cells: readonly unknown[]): void {
    this.#commaElsewhere ||= cells.some((cell) => typeof cell === 'string' && DECIMAL_COMMA.test(cell));
  }

  /** The decimal mark for `text`, which has three digits after its only `mark`. */
  choose(mark: NumberMark, text: string): NumberMark {
    if (this.given !== undefined || this.searching) return this.given ?? mark;
    const own = this.#own();
    const isUsual = mark === this.usual && this.#marks.has(mark) && this.#marks.size === 1;
    if (own.marks.size === 0 && !isUsual && !this.searched) throw new Unsettled(() => own.marks.size > 0);
    const marks = own.marks.size > 0 ? own.marks : this.#marks;
    const [choice = mark === '.' ? this.usual : undefined] = marks;
    const doubtful = choice === ',' ? own.hasWhole : this.#commaElsewhere || this.usual === undefined;
    if (choice === undefined || marks.size > 1 || (own.marks.size === 0 && mark === ',' && doubtful))
      throw ambiguous(
        `"${text}" can be read in more than one way; settle it with --decimal . or --decimal ,`,
      );
    return (own.relied = choice);
  }

  #own(): { marks: Set<NumberMark>; hasWhole?: boolean; relied?: NumberMark } {
    if (!this.#columns.has(this.column)) this.#columns.set(this.column, { marks: new Set() });
    return this.#columns.get(this.column)!;
  }
}

/** How a file writes numbers. */
export interface NumberStyle {
  decimal: DecimalMark;
}

const PLAIN = /^[+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?$/i;
const EITHER = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;
const GROUPED = /^([+-]?[1-9]\d{0,2}([.,'’\s])(?:\d{2,3}\2)*\d{3})(?:(?!\2)([.,])(\d*))?$/;

/** A number with either decimal mark and any grouping of thousands. Undefined for other text. */
export function parseNumber(text: string, { decimal }: NumberStyle): number | undefined {
  if (PLAIN.test(text)) {
    const mark = text.includes('.') ? '.' : text.includes(',') ? ',' : undefined;
    if (mark === undefined || !EITHER.test(text)) decimal.observe(mark, text);
    else if (decimal.choose(mark, text) !== mark) return Number(text.replace(mark, ''));
    return Number(mark === ',' ? text.replace(',', '.') : text);
  }
  if (text.startsWith('−')) return parseNumber(`-${text.slice(1)}`, { decimal });
  const [, whole, group, mark, fraction = ''] = GROUPED.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const shown = mark ?? (group === '.' ? ',' : group === ',' ? '.' : undefined);
  if (shown !== undefined) decimal.observe(shown as NumberMark, text);
  return Number(`${whole.replaceAll(group!, '')}.${fraction}`);
}
