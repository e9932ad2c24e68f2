import type { Pause, Problem } from '../table.js';
import { type Scaler, standardScores } from './published-models.js';

/** The published features of the problem's row at `index`, as the packages take them. */
export function publishedRow({ table: { values, layout }, rows }: Problem, index: number): number[] {
  const first = rows[index]! * layout.width;
  return [...values.subarray(first, first + layout.publishedWidth)];
}

/** All rows in standard scores. A constant column stays zero, where the packages' own scaling gives NaN. */
export async function standardised(
  { table: { values, layout }, rows }: Problem,
  pause: Pause,
): Promise<{ scaler: Scaler; points: number[][] }> {
  const scaler: Scaler = { centres: [], scales: [] };
  for (let column = 0; column < layout.publishedWidth; column++) {
    const valueAt = (row: number): number => values[row * layout.width + column]!;
    const centre = rows.reduce((total, row) => total + valueAt(row), 0) / rows.length;
    const deviation = Math.sqrt(
      rows.reduce((total, row) => total + (valueAt(row) - centre) ** 2, 0) / rows.length,
    );
    scaler.centres.push(centre);
    // Rounding leaves a constant column a deviation of about 1e-16 of its value.
    scaler.scales.push(deviation > 1e-10 * Math.abs(centre) + 1e-30 ? deviation : Math.abs(centre) + 1);
    await pause(10 * rows.length);
  }
  return { scaler, points: Array.from(rows, (row) => standardScores(scaler, values, row * layout.width)) };
}
