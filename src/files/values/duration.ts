import { ambiguous, FileProblem, quoted } from '../problems.js';
import { type NumberStyle, parseNumber } from './number.js';
import { scaled, SECONDS_PER } from './units.js';

const LONGEST_DURATION = 100;
const CLOCK = /^(?:(\d+)(?:-|\.|\s*(?:days?|d),?\s*))?(\d+):([0-5]\d)(?::([0-5]\d))?(?:[.,](\d+))?$/i;
const ISO = /^P(?:([\d.,]+)D)?(?:T(?:([\d.,]+)H)?(?:([\d.,]+)M)?(?:([\d.,]+)S)?)?$/i;
const PART = /([\d.,]*\d)\s*([a-zµμ]+)[\s,]*/iy;

/**
 * Seconds from `12.5`, `4m 19s`, `1-02:03:04` or `PT4M19S`. A bare number counts in `factor` seconds. In `12:34`
 * it tells the unit of the last part, and without it that is ambiguous.
 */
export function parseDuration(cell: string | number, factor: number | undefined, style: NumberStyle): number {
  const bare = typeof cell === 'number' ? cell : parseNumber(cell, style);
  const text = String(cell);
  const seconds =
    bare === undefined ? (fromClock(text, factor) ?? fromParts(text, style)) : scaled(bare, factor ?? 1);
  if (seconds === undefined || !Number.isFinite(seconds))
    throw new FileProblem(`${quoted(cell)} is not a duration such as 12.5, 4m 19s or 1-02:03:04`);
  if (seconds < 0) throw new FileProblem(`${quoted(cell)} is negative`);
  return seconds + 0;
}

function fromClock(text: string, factor: number | undefined): number | undefined {
  const [, days, first, second, third, fraction] = CLOCK.exec(text) ?? [];
  if (first === undefined) return undefined;
  const twoParts = Number(first) * 60 + Number(second);
  const endsInMinutes = third !== undefined || days !== undefined || (factor === 60 && !fraction);
  if (!endsInMinutes && !fraction && factor !== 1)
    throw ambiguous(
      `${quoted(text)} may be minutes and seconds (--unit seconds=s) or hours and minutes (--unit seconds=min)`,
    );
  const whole = endsInMinutes ? Number(days ?? 0) * 86_400 + twoParts * 60 + Number(third ?? 0) : twoParts;
  return Number(`${whole}.${fraction ?? 0}`);
}

function fromParts(text: string, style: NumberStyle): number | undefined {
  const iso = ISO.exec(text)?.slice(1);
  const spelt = iso?.map((amount, index) => (amount ? amount + 'dhms'[index]! : '')).join('') ?? text;
  if (spelt === '' || spelt.length > LONGEST_DURATION) return undefined;
  let total = 0;
  for (PART.lastIndex = 0; PART.lastIndex < spelt.length;) {
    const [, digits = '', unit = ''] = PART.exec(spelt) ?? [];
    const amount = parseNumber(digits, style);
    const factor = SECONDS_PER.get(unit.toLowerCase());
    if (amount === undefined || factor === undefined) return undefined;
    total += scaled(amount, factor);
  }
  return total;
}
