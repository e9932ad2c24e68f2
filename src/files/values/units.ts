import type { ColumnField } from '../options.js';

function table(entries: [names: string, factor: number][]): Map<string, number> {
  return new Map(entries.flatMap(([names, factor]) => names.split(' ').map((name) => [name, factor])));
}

export const SECONDS_PER = table([
  ['ns nanos nanosecond nanoseconds', 1e-9],
  ['us µs μs usec micros microsecond microseconds', 1e-6],
  ['ms msec msecs millis millisecond milliseconds', 1e-3],
  ['s sec secs second seconds', 1],
  ['m min mins minute minutes', 60],
  ['h hr hrs hour hours', 3600],
  ['d day days', 86_400],
]);

/** Powers of 1024, which is what Nextflow, sysstat, vmstat and the VM traces mean by KB. */
const BYTES_PER = table([
  ['b byte bytes', 1],
  ['sectors', 512],
  ['k kb ki kib kilobytes', 2 ** 10],
  ['mb mi mib megabytes', 2 ** 20],
  ['g gb gi gib gigabytes', 2 ** 30],
  ['t tb ti tib terabytes', 2 ** 40],
]);

export const PERCENT = 0.01;
const SHARES = table([['% percent percentage perc pct', PERCENT]]);
const CORES = table([
  ['core cores', 1],
  ['m millicores', 1e-3],
]);

/** Slurm and sysstat write M for megabytes. Beside a size it may as well be millions or metres. */
function bytesPer(name: string): number | undefined {
  return BYTES_PER.get(name === 'm' ? 'mb' : name);
}

/** What turns a number in `unit` into the field's own unit. Undefined when the unit does not fit the field. */
export function unitFactor(field: ColumnField, unit: string): number | undefined {
  const name = unit.trim().toLowerCase();
  switch (field) {
    case 'cpu':
    case 'waiting':
      return SHARES.get(name) ?? CORES.get(name);
    case 'io':
      return SHARES.get(name) ?? bytesPer(name.replace(/(\/s(ec|econd)?|ps)$/, ''));
    case 'memory':
      return SHARES.get(name) ?? bytesPer(name);
    case 'usage.peakMemory':
      return bytesPer(name);
    case 'size':
      return BYTES_PER.get(name);
    default:
      return /^(time|end|probe\.(?!method))|seconds$/i.test(field) ? SECONDS_PER.get(name) : undefined;
  }
}

export function isUnit(name: string): boolean {
  return (
    SECONDS_PER.has(name) || BYTES_PER.has(name.replace(/ps$/, '')) || SHARES.has(name) || CORES.has(name)
  );
}

/** Dividing keeps 1800 ms at exactly 1.8, where multiplying by 0.001 may not. */
export function scaled(value: number, factor: number): number {
  return factor < 1 ? value / Math.round(1 / factor) : value * factor;
}
