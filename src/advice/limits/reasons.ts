import type { SimilarRuns } from './observations.js';

/** How much of one resource to ask for, and why. */
export interface Limit {
  amount: number;
  reason: string;
}

/** What ran out is doubled, which reaches any need in a few attempts and wastes at most as much again. */
export const RAISE = 2;

export const MEBIBYTE = 2 ** 20;

export function countOf(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

export function lastRuns(amount: number): string {
  return amount === 1 ? 'run' : `${amount} runs`;
}

export function describeConfidence(confidence: number): string {
  return `enough for ${Number((100 * confidence).toPrecision(10))} % of runs`;
}

export function describeRuns({ runs, shared, unseen }: SimilarRuns<unknown>): string {
  const same = shared.length === 0 ? '' : ` with the same ${shared.join(' and ')}`;
  return `${countOf(runs.length, 'run')}${same}${unseen === undefined ? '' : `, none with this ${unseen}`}`;
}
