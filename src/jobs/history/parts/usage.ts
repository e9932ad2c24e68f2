import { addToLog, newRunLog, type RunLog } from '../../../advice/limits/run-log.js';
import type { Part } from './part.js';

export const USAGE: Part<RunLog> = {
  name: 'usage',
  version: 3,
  create: newRunLog,
  restore: (json) => json as RunLog,
  learn: addToLog,
};
