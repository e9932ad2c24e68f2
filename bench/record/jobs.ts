import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../../src/core/random.js';

/** Real programs that lean on different resources, each a few tenths of a second. Writes their inputs to `folder`. */
export function prepareJobs(folder: string): Record<string, string[]> {
  const random = new Random(1);
  const lines = Array.from({ length: 300_000 }, () => `${random.below(1e9)},${random.below(1000)}`);
  writeFileSync(join(folder, 'large.txt'), lines.join('\n'));
  writeFileSync(join(folder, 'small.txt'), lines.slice(0, 30_000).join('\n'));
  const functions = Array.from(
    { length: 30 },
    (_, n) => `int f${n}(int *a, int k) { int s = 0; while (k--) s += a[k] * ${n} ^ s; return s; }`,
  );
  writeFileSync(join(folder, 'source.c'), functions.join('\n'));
  return {
    xz: ['xz', '-6', '--stdout', 'small.txt'],
    sort: ['sort', 'large.txt'],
    compile: ['cc', '-O3', '-c', 'source.c', '-o', '/dev/null'],
    write: ['dd', 'if=large.txt', 'of=copy', 'bs=16k', 'oflag=dsync', 'status=none'],
  };
}
