import { fileURLToPath } from 'node:url';
import { execa } from 'execa';

export const cliPath = fileURLToPath(new URL('../../dist/cli.cjs', import.meta.url));

/** Runs the built command line. It never rejects, and never sees the user's own store. */
export function cli(args, options = {}) {
  return execa(process.execPath, [cliPath, ...args], {
    reject: false,
    ...options,
    env: { FORERUN_STORE: ':memory:', ...options.env },
  });
}
