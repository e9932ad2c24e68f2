// Parsers of the command line's arguments.
import { InvalidArgumentError } from 'commander';
import { parseBytes, parseDuration } from '../core/units.js';
import type { Address } from '../probe/network.js';

/** A parser for commander that accepts the numbers passing `test`. */
function numberArgument(expected: string, test: (value: number) => boolean): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (Number.isFinite(value) && test(value)) return value;
    throw new InvalidArgumentError(`Expected ${expected}.`);
  };
}

export const anyNumber = numberArgument('a number', () => true);
export const positiveNumber = numberArgument('a number above 0', (value) => value > 0);
export const nonNegativeNumber = numberArgument('a number of 0 or more', (value) => value >= 0);
export const positiveInteger = numberArgument(
  'a whole number above 0',
  (value) => isWhole(value) && value > 0,
);
export const wholeNumber = numberArgument('a whole number of 0 or more', isWhole);
export const probability = numberArgument(
  'a number between 0 and 1, such as 0.95',
  (value) => value > 0 && value < 1,
);

function isWhole(value: number): boolean {
  return Number.isInteger(value) && value >= 0;
}

/** A parser for a flag that may be repeated. */
export function repeatable<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

/** A parser for a list that is separated by commas, or given by repeating the flag. */
export function listOf<T>(parse: (text: string) => T | readonly T[]): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, ...text.split(',').flatMap((item) => parse(item.trim()))];
}

/** A parser for a flag that may be repeated, and that gathers `NAME=VALUE` into an object. */
export function pairsArgument<Value>(
  expected: string,
  parse: (value: string) => Value,
  names?: readonly string[],
): (text: string, earlier?: Record<string, Value>) => Record<string, Value> {
  return (text, earlier) => {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
    if (name === undefined || names?.includes(name) === false)
      throw new InvalidArgumentError(`Expected ${expected}.`);
    return { ...earlier, [name]: parse(value!) };
  };
}

/** Seconds from `90`, `1.5h`, `1h30m`, `500ms`, `01:30:00` and the like. */
export function durationArgument(text: string): number {
  const seconds = parseDuration(text.trim()) ?? 0;
  if (seconds > 0) return seconds;
  throw new InvalidArgumentError('Expected seconds above 0, numbers with ms, s, m, h or d, or [D-]HH:MM:SS.');
}

export function durationOrZero(text: string): number {
  return parseDuration(text.trim()) === 0 ? 0 : durationArgument(text);
}

export function stepArgument(text: string): number {
  const seconds = durationArgument(text);
  if (seconds >= 0.01 && seconds <= 86_400) return seconds;
  throw new InvalidArgumentError('Expected a step from 10ms to 1d.');
}

/** Bytes from `1048576`, `512M` or `1.5GiB`. As in Slurm, every unit is a power of 1,024. */
export function bytesArgument(text: string): number {
  const bytes = parseBytes(text.trim()) ?? 0;
  if (bytes > 0) return Math.round(bytes);
  throw new InvalidArgumentError('Expected bytes above 0, or a number with K, M, G or T.');
}

/** `PORT`, which listens on loopback alone, `ADDRESS:PORT` or `[IPV6]:PORT`. */
export function listenArgument(text: string): Address {
  const [, bracketed, plain, port] = /^(?:(?:\[(.+)\]|([^:]+)):)?(\d{1,5})$/.exec(text) ?? [];
  if (Number(port) <= 65_535) return { host: bracketed ?? plain ?? '127.0.0.1', port: Number(port) };
  throw new InvalidArgumentError('Expected a port, or ADDRESS:PORT.');
}

/** Epoch milliseconds from an ISO date, local unless it names a zone, from themselves, or from an age such as `7d`. */
export function instantArgument(text: string): number {
  if (/[a-z]$/i.test(text) && parseDuration(text) !== undefined)
    return Date.now() - 1000 * durationArgument(text);
  if (/^\d{12,14}$/.test(text)) return Number(text);
  const [day] = /^\d{4}-\d\d-\d\d/.exec(text) ?? [];
  const time = day === undefined ? NaN : Date.parse(day === text ? `${day}T00:00` : text);
  if (Number.isNaN(time))
    throw new InvalidArgumentError('Expected an ISO date, epoch milliseconds, or an age such as 12h or 7d.');
  // Date.parse carries 31 February over into March.
  if (new Date(day!).toJSON()?.slice(0, 10) !== day)
    throw new InvalidArgumentError(`There is no day ${day}.`);
  return time;
}
