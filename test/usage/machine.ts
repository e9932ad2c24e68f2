import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { scratchFolder } from '../support/folders.js';

/** A folder that stands in for `/`, whose kernel files a test changes between readings. */
export function machine(files = {}) {
  const root = scratchFolder(files);
  const made = (path) => (mkdirSync(dirname(join(root, path)), { recursive: true }), join(root, path));
  const write = (changes) => {
    for (const [path, text] of Object.entries(changes)) {
      if (text === undefined) rmSync(join(root, path), { recursive: true, force: true });
      else writeFileSync(made(path), String(text));
    }
  };
  /** Adds a block device to sysfs. A path such as `sda/sda1` is a partition. */
  const device = (number, path, ...slaves) => {
    write({
      [`sys/block/${path}/dev`]: `${number}\n`,
      ...(path.includes('/') && { [`sys/block/${path}/partition`]: 1 }),
    });
    symlinkSync(join(root, 'sys/block', path), made(`sys/dev/block/${number}`), 'junction');
    for (const slave of slaves)
      symlinkSync(
        join(root, 'sys/block', slave),
        made(`sys/block/${path}/slaves/${slave.split('/').at(-1)}`),
        'junction',
      );
  };
  return { root, write, device };
}
