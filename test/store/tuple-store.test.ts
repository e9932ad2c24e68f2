import { join } from 'node:path';
import { scratchFolder } from '../support/folders.js';
import { storeContract } from './contract.js';

storeContract('memory', () => ':memory:');
storeContract('SQLite', () => join(scratchFolder(), "it's a #store?.db"));
