// Durations and sizes as people and programs write them. Flags, files and adapters all read them here.

/** How the amounts in a duration are read. */
export interface DurationStyle {
  /** The seconds that an amount without a unit counts. Default 1. */
  bare?: number;
  /** Reads the digits. By default they have a decimal point and no grouping. */
  readNumber?: (digits: string) => number | undefined;
}

const LONGEST_TEXT = 100;
const SECONDS_PER = new Map(
  Object.entries({
    'ns nanos nanosecond nanoseconds': 1e-9,
    'us µs μs usec micros microsecond microseconds': 1e-6,
    'ms msec msecs millis millisecond milliseconds': 1e-3,
    's sec secs second seconds': 1,
    'm min mins minute minutes': 60,
    'h hr hrs hour hours': 3600,
    'd day days': 86_400,
  }).flatMap(([names, seconds]) => names.split(' ').map((name) => [name, seconds] as const)),
);
const BYTE_UNIT = /^(?:([kmgtpe])(i)?b?|(kilo|mega|giga|tera)bytes|b|bytes?)$/i;
const CLOCK = /^(?:(\d+)(?:-|\.|\s*(?:days?|d),?\s*))?(\d+):(\d+)(?::(\d+))?(?:[.,](\d+))?$/i;
const ISO = /^P(?:([\d.,]+)D)?(?:T(?:([\d.,]+)H)?(?:([\d.,]+)M)?(?:([\d.,]+)S)?)?$/i;
const PART = /([\d.,]*\d(?:e[+-]?\d+)?)\s*([a-z\u00b5\u03bc]+)[\s,]*/giy;

function plainNumber(digits: string): number | undefined {
  return /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(digits) ? Number(digits) : undefined;
}

/** `value` times `factor`. Dividing keeps 1800 ms at exactly 1.8 s, where multiplying by 0.001 may not. */
export function inUnit(value: number, factor: number): number {
  return factor < 1 ? value / Math.round(1 / factor) : value * factor;
}

/** The seconds in a unit such as `ms` or `hours`. */
export function secondsPer(unit: string): number | undefined {
  return SECONDS_PER.get(unit.toLowerCase());
}

/** The bytes in a unit such as `M`, `kB` or `GiB`. A prefix counts in `kilo`, and in 1,024 if an `i` follows it. */
export function bytesPer(unit: string, kilo: 1000 | 1024 = 1024): number | undefined {
  const match = BYTE_UNIT.exec(unit);
  const prefix = (match?.[1] ?? match?.[3])?.[0]!.toLowerCase() ?? ' ';
  return match ? (match[2] ? 1024 : kilo) ** ' kmgtpe'.indexOf(prefix) : undefined;
}

/**
 * Seconds from `12.5`, `4m 19s`, `PT4M19S`, or Slurm's `M:S`, `H:M:S` and `D-H[:M[:S]]`. Where `bare` is 60, `12:34`
 * is hours and minutes. Undefined for other text; only a bare number can be negative.
 */
export function parseDuration(text: string, style: DurationStyle = {}): number | undefined {
  const { bare = 1, readNumber = plainNumber } = style;
  if (text.length > LONGEST_TEXT) return undefined;
  const amount = readNumber(text);
  const seconds =
    amount === undefined ? (fromClock(text, bare) ?? fromParts(text, readNumber)) : inUnit(amount, bare);
  return Number.isFinite(seconds) ? seconds : undefined;
}

function fromClock(text: string, bare: number): number | undefined {
  const [, days, first, second, third, fraction] = CLOCK.exec(text.replace(/^\d+-\d+$/, '$&:00')) ?? [];
  if (first === undefined) return undefined;
  const twoParts = Number(first) * 60 + Number(second);
  const startsWithHours = third !== undefined || days !== undefined || (bare === 60 && !fraction);
  const whole = startsWithHours ? Number(days ?? 0) * 86_400 + twoParts * 60 + Number(third ?? 0) : twoParts;
  return Number(`${whole}.${fraction ?? 0}`);
}

function fromParts(text: string, readNumber: (digits: string) => number | undefined): number | undefined {
  const iso = ISO.exec(text)?.slice(1);
  const spelt = iso?.map((amount, index) => (amount ? amount + 'dhms'[index]! : '')).join('') ?? text;
  if (spelt === '' || spelt.replace(PART, '') !== '') return undefined;
  return [...spelt.matchAll(PART)].reduce(
    (sum, [, digits, unit]) => sum + inUnit(readNumber(digits!) ?? NaN, secondsPer(unit!) ?? NaN),
    0,
  );
}

/** Bytes from `1048576`, `512M` or `1.5 GiB`, not rounded. Undefined for other text. */
export function parseBytes(text: string, kilo: 1000 | 1024 = 1024): number | undefined {
  const [, digits = '', unit] = (text.length <= LONGEST_TEXT && /^(.*?)\s*([a-z]*)$/is.exec(text)) || [];
  const bytes = (plainNumber(digits) ?? NaN) * (bytesPer(unit || 'B', kilo) ?? NaN);
  return Number.isFinite(bytes) ? bytes : undefined;
}
