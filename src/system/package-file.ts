import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { ForerunError } from '../core/errors.js';
import { libc } from './kernel-files.js';

let root: string | undefined;

/** A `require` for the file that this code runs in: ours, or a user's bundle. A CommonJS one has no `import.meta`. */
export function requireHere(): NodeJS.Require {
  return createRequire(import.meta.url ?? __filename);
}

/** For an entry point that knows where it is installed, which spares the search. */
export function setPackageRoot(folder: string): void {
  root = folder;
}

/** Absolute path of a file of this package, such as `dist/probe-worker.js`. A bundle finds it in `node_modules`. */
export function packageFile(path: string): string {
  try {
    root ??= dirname(requireHere().resolve('forerun/package.json'));
  } catch (cause) {
    const message = `This bundle needs forerun's own ${path}: run it beside a node_modules that holds forerun`;
    throw new ForerunError('UNSUPPORTED', message, { cause });
  }
  return join(root, path);
}

/** Where this system's build of the native probes, or of the supervisor of jobs, lies if there is one. */
export function prebuildPath(kind: 'node' | 'supervisor'): string {
  const suffix = process.platform === 'linux' ? `-${libc() ?? 'glibc'}` : '';
  return packageFile(`native-probes/prebuilds/${process.platform}-${process.arch}${suffix}.${kind}`);
}
