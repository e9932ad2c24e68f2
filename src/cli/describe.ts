import { formatDuration } from '../core/format.js';
import type { Prediction } from '../runtime/prediction.js';

export function describePrediction({ seconds, low, high, runs }: Prediction): string {
  const range = `90 % range ${formatDuration(low)} to ${formatDuration(high)}`;
  return `about ${formatDuration(seconds)} (${range}, from ${count(runs, 'run')})`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
