import { filled } from '../../core/statistics.js';
import {
  CORES,
  effectOfReading,
  FIRST_READING,
  FIRST_SIGNAL_INPUT,
  inputsOf,
  levelOf,
  precedentOfRow,
} from './inputs.js';
import type { State } from './state.js';
import { type Row, valueAt } from './table.js';

/** A model's state, and its table laid out in columns, which follow from the state and are quick to read. */
export class Knowledge {
  /** 0, 1, 2…: the place of each row. */
  places: number[] = [];
  /** A column for each input, with 0 where it is unknown, and the bounds of each. */
  inputs: number[][] = [];
  least: number[] = [];
  most: number[] = [];
  /** A column for the host and for each label. */
  values: number[][] = [];
  /** Each row's log time; the same at the usual size and of the usual kind; and that at the usual speed too. */
  logSeconds: number[] = [];
  levels: number[] = [];
  steadyLevels: number[] = [];

  constructor(readonly state: State) {
    this.rebuild();
  }

  /** To be called when the fit, the columns or any row has changed. */
  rebuild(): void {
    const { rows, labels, signals } = this.state.table;
    const columns = (count: number): number[][] => Array.from({ length: count }, () => filled(0));
    this.inputs = columns(FIRST_SIGNAL_INPUT + signals.length);
    this.values = columns(1 + labels.length);
    this.least = this.inputs.map(() => Infinity);
    this.most = this.inputs.map(() => -Infinity);
    [this.places, this.logSeconds, this.levels, this.steadyLevels] = [[], filled(0), filled(0), filled(0)];
    for (const row of rows) this.add(row);
  }

  /** For the row that was added to the table last. */
  add(row: Row): void {
    const { table, fit } = this.state;
    const level = levelOf(fit!, row);
    const inputs = inputsOf(table, fit!, row, precedentOfRow(fit!, row, level));
    let speed = inputs[CORES]! || 0;
    for (let place = 0; place < inputs.length; place++) {
      const input = inputs[place]! || 0;
      this.inputs[place]!.push(input);
      if (input < this.least[place]!) this.least[place] = input;
      if (input > this.most[place]!) this.most[place] = input;
      if (place >= FIRST_READING && fit!.speed.signals[place - FIRST_SIGNAL_INPUT]?.isOwn !== false)
        speed += effectOfReading(fit!, place - FIRST_READING, input);
    }
    for (let place = 0; place < this.values.length; place++) this.values[place]!.push(valueAt(row, place));
    this.places.push(this.places.length);
    this.logSeconds.push(row.logSeconds);
    this.levels.push(level);
    this.steadyLevels.push(level - speed);
  }
}
