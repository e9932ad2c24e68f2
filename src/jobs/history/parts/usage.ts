import { addUsage, type UsageLog } from '../../../advice/limits/usage-log.js';
import type { Part } from './part.js';

export const USAGE: Part<UsageLog> = {
  name: 'usage',
  version: 2,
  create: () => ({ memory: [], cores: [] }),
  restore: (json) => json as UsageLog,
  learn: addUsage,
};
