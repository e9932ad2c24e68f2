import { InvalidArgumentError, Option } from 'commander';
import { parseSlurmTime } from './slurm-time.js';

export function storeOption(): Option {
  return new Option(
    '--store <address>',
    'a SQLite file, postgres://… or :memory: (default: a file in your state folder)',
  ).env('FORERUN_STORE');
}

export function jsonOption(): Option {
  return new Option('--json', 'print JSON');
}

/** A parser for commander that accepts the numbers passing `test`. */
export function numberArgument(expected: string, test: (value: number) => boolean): (text: string) => number {
  return (text) => {
    const value = text.trim() === '' ? NaN : Number(text);
    if (Number.isFinite(value) && test(value)) return value;
    throw new InvalidArgumentError(`Expected ${expected}.`);
  };
}

export const positiveNumber = numberArgument('a number above 0', (value) => value > 0);
export const nonNegativeNumber = numberArgument('a number of 0 or more', (value) => value >= 0);
export const positiveInteger = numberArgument(
  'a whole number above 0',
  (value) => Number.isInteger(value) && value > 0,
);

const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };

/** Seconds from `90`, `1.5h`, `500ms`, `01:30:00` and the like. */
export function durationArgument(text: string): number {
  const [, amount, unit = 's'] = /^([\d.]+(?:e[+-]?\d+)?)(ms|s|m|h|d)?$/.exec(text.trim()) ?? [];
  const seconds = parseSlurmTime(text) ?? Number(amount) * UNIT_SECONDS[unit]!;
  if (seconds > 0 && seconds < Infinity) return seconds;
  throw new InvalidArgumentError(
    'Expected seconds above 0, a number with ms, s, m, h or d, or [D-]HH:MM:SS.',
  );
}

/** Epoch milliseconds from an ISO date, local unless it names a zone, from themselves, or from an age such as `7d`. */
export function instantArgument(text: string): number {
  if (/^[\d.]+(ms|s|m|h|d)$/.test(text)) return Date.now() - 1000 * durationArgument(text);
  const iso = /^\d{4}-\d\d-\d\d$/.test(text) ? `${text}T00:00` : text;
  const time = /^\d{4}-\d\d-\d\d/.test(iso) ? Date.parse(iso) : /^\d{12,14}$/.test(text) ? Number(text) : NaN;
  if (!Number.isNaN(time)) return time;
  throw new InvalidArgumentError('Expected an ISO date, epoch milliseconds, or an age such as 12h or 7d.');
}
