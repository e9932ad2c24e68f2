import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { defaultDirectory } from '../../src/probe/disk.js';

/** A new folder on a real disk, removed when the process exits. */
export function workFolder(): string {
  const folder = mkdtempSync(join(defaultDirectory(), 'forerun-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}
