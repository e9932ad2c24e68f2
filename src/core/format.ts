/** A duration for people, to about three digits: `412 ms`, `3.27 s`, `4m 19s`, `2h 05m`, `3d 04h`. */
export function formatDuration(seconds: number): string {
  if (seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 59.95) return `${seconds.toPrecision(3)} s`;
  if (seconds < 3599.5) return twoUnits(seconds, 60, 'm', 's');
  if (seconds < 86_370) return twoUnits(seconds / 60, 60, 'h', 'm');
  return twoUnits(seconds / 3600, 24, 'd', 'h');
}

function twoUnits(smallUnits: number, perLarge: number, large: string, small: string): string {
  const whole = Math.round(smallUnits);
  return `${Math.floor(whole / perLarge)}${large} ${String(whole % perLarge).padStart(2, '0')}${small}`;
}

/** A fraction as a percentage: 0.172 gives `17.2 %`. */
export function formatPercent(fraction: number, digits = 1): string {
  return `${(fraction * 100).toFixed(digits)} %`;
}

/** An instant in local time: `2026-03-01 14:05:09`. */
export function formatInstant(time: number): string {
  const local = new Date(time - 60_000 * new Date(time).getTimezoneOffset());
  return local.toJSON()?.replace(/T(.{8}).*/, ' $1') ?? String(time);
}

const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];

/** Bytes for people, to about three digits: `512 B`, `1.5 GiB`. */
export function formatBytes(bytes: number): string {
  const power = Math.min(Math.max(0, Math.floor(Math.log2(bytes) / 10)), BYTE_UNITS.length - 1);
  const amount = bytes / 1024 ** power;
  return `${amount < 100 ? Number(amount.toPrecision(3)) : Math.round(amount)} ${BYTE_UNITS[power]}`;
}

/** JSON that a terminal cannot obey. `JSON.stringify` alone leaves DEL and the C1 control characters as they are. */
export function printableJson(value: unknown, indent?: number): string {
  return JSON.stringify(value, undefined, indent).replace(
    /[\x7f-\x9f]/g,
    (character) => `\\u00${character.charCodeAt(0).toString(16)}`,
  );
}
