import { addRun, type Execution } from '../../../model/pipeline/executions.js';
import type { Part } from './part.js';

export const EXECUTIONS: Part<Execution[]> = {
  name: 'executions',
  version: 1,
  create: () => [],
  restore: (json) => json as Execution[],
  learn: (executions, run, { predicted }) => addRun(executions, run, predicted),
};
