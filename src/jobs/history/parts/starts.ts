import { addStart } from '../../health/missing.js';
import type { Part } from './part.js';

export const STARTS: Part<number[]> = {
  name: 'starts',
  version: 1,
  create: () => [],
  restore: (json) => json as number[],
  learn: addStart,
};
