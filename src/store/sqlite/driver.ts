import type Libsql from 'libsql';
import { libc } from '../../system/libc.js';
import { loadNativePackage } from '../../system/peer.js';

let driver: typeof Libsql | undefined;

/** Loaded on first use, so that importing the library loads no native code. */
export function loadDriver(): typeof Libsql {
  return (driver ??= withQuickReport(() => loadNativePackage<typeof Libsql>('libsql', 'A SQLite store')));
}

/**
 * The driver's loader tells glibc from musl by a full process report. That takes several milliseconds, and blocks
 * on a name lookup for every socket that is open, so while it loads it is handed just the answer.
 */
function withQuickReport<T>(load: () => T): T {
  const original = Object.getOwnPropertyDescriptor(process.report, 'getReport');
  if (libc() !== 'glibc' || !original?.writable) return load();
  process.report.getReport = () => ({ header: { glibcVersionRuntime: '2' }, sharedObjects: [] });
  try {
    return load();
  } finally {
    Object.defineProperty(process.report, 'getReport', original);
  }
}
