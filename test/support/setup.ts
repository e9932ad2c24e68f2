import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll } from 'vitest';

fc.configureGlobal({ seed: 20_220_417 });

// The default store and the spool lie in the state folder and compiled code in the cache folder.
// Tests must keep out of the user's own.
const stateFolder = mkdtempSync(join(tmpdir(), 'forerun-state-'));
process.env.XDG_STATE_HOME = stateFolder;
process.env.XDG_CACHE_HOME = join(stateFolder, 'cache');
afterAll(() => rmSync(stateFolder, { recursive: true, force: true }));
