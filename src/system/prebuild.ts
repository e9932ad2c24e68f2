import { libc } from './kernel-files.js';
import { packageFile } from './package-file.js';

/** Where this system's build of the native probes, or of the supervisor of jobs, lies if there is one. */
export function prebuildPath(kind: 'node' | 'supervisor'): string {
  const suffix = process.platform === 'linux' ? `-${libc() ?? 'glibc'}` : '';
  return packageFile(`native-probes/prebuilds/${process.platform}-${process.arch}${suffix}.${kind}`);
}
