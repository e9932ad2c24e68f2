import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Fingerprints, digest } from '../../src/files/entries/fingerprints.js';
import { FileProblem } from '../../src/files/problems.js';
import { instantReader } from '../../src/files/values/instant.js';
import { parseNumber, readDuration } from '../../src/files/values/number.js';
import { Style } from '../../src/files/values/style.js';

function style({ decimal, zone } = {}) {
  return new Style({ decimal, timeZone: zone }, 'done');
}

describe('numbers', () => {
  test.each([
    ['en-US', '.'],
    ['de-DE', ','],
    ['fr-FR', ','],
    ['de-CH', '.'],
    ['en-IN', '.'],
    ['sv-SE', ','],
  ])('read back as %s writes them', (locale, decimal) => {
    const format = new Intl.NumberFormat(locale);
    fc.assert(
      fc.property(fc.integer({ min: -1e12, max: 1e12 }), (thousandths) => {
        expect(parseNumber(format.format(thousandths / 1000), style({ decimal }))).toBe(thousandths / 1000);
      }),
    );
  });

  test.each(['', '0x10', '1,2,3', '1.2.3', 'Infinity', '12 apples', '1e'])('%j is none', (text) => {
    expect(parseNumber(text, style())).toBeUndefined();
  });
});

describe('durations', () => {
  test.each([
    ['4m 19s', 259],
    ['1h2m3.5s', 3723.5],
    ['2 min, 5 sec', 125],
    ['350ms', 0.35],
    ['1,5 h', 5400],
    ['PT4M19S', 259],
    ['P1DT1H', 90_000],
    ['1-02:03:04', 93_784],
    ['2-12:30', 217_800],
    ['100:00:01', 360_001],
    ['1:02.50', 62.5],
    ['1 day, 2:03:04.5', 93_784.5],
    ['0 days 00:04:19', 259],
    ['1.02:03:04', 93_784],
    ['0m4.190s', 4.19],
  ])('%s', (text, seconds) => expect(readDuration(text, undefined, style())).toBe(seconds));

  test('12:34 needs a unit', () => {
    expect(() => readDuration('12:34', undefined, style())).toThrow('--unit seconds=min');
    expect([1, 60].map((unit) => readDuration('12:34', unit, style()))).toEqual([754, 45_240]);
  });

  test.each(['-3', '5 months', '1:75:00', '4m 19', 'P', '1e999'])('%s is refused', (text) => {
    expect(() => readDuration(text, 1, style())).toThrow(FileProblem);
  });
});

describe('instants', () => {
  const instant = Date.UTC(2024, 2, 21, 14, 30, 5);
  test.each([
    '2024-03-21T14:30:05Z',
    '2024-03-21 16:30:05+02:00',
    '2024/03/21 14:30:05',
    '21.03.2024 14:30:05',
    '3/21/24 2:30:05 PM',
    '21-Mar-2024 14:30:05',
    'March 21st, 2024 at 2:30:05 pm',
    'Thu, 21 Mar 2024 09:30:05 -0500',
    'Thu Mar 21 14:30:05 UTC 2024',
    '2024-03-21 15:30:05 +0100 CET',
    '20240321T143005Z',
    '20240321143005',
    '1711031405',
    '1711031405000',
    '1711031405000000000',
  ])('%s', (text) => expect(instantReader(style())(text)).toBe(instant));

  test.each([
    ['01/02/2024', '--date-order dmy or --date-order mdy'],
    ['24-03-01', '--date-order ymd'],
    ['2024-02-30', 'not a date'],
    ['2024-03-21 25:00', 'not a date'],
    ['2024-03-21 14:30 CST', '--time-zone'],
    ['45372.6', '--unit time=d'],
    ['1.71103E+12', 'lost digits'],
  ])('%s is refused', (text, message) => expect(() => instantReader(style())(text)).toThrow(message));

  test("a spreadsheet's day number", () => {
    expect(instantReader(style(), { given: 86_400 })('45372.5')).toBe(Date.UTC(2024, 2, 21, 12));
  });

  test.each(['Europe/Berlin', 'America/St_Johns', 'Australia/Lord_Howe'])('clocks in %s', (zone) => {
    const format = new Intl.DateTimeFormat('sv', { timeZone: zone, dateStyle: 'short', timeStyle: 'medium' });
    const read = instantReader(style({ zone }));
    fc.assert(
      fc.property(fc.integer({ min: 1e9, max: 2e9 }), (seconds) => {
        const text = format.format(1000 * seconds);
        expect(format.format(read(text))).toBe(text);
      }),
    );
  });

  test('the hours around a change of the clocks', () => {
    const read = instantReader(style({ zone: 'Europe/Berlin' }));
    const hours = ['2024-03-31 01:30', '2024-03-31 03:30', '2024-10-27 02:30', '2024-10-27 03:30'];
    expect(hours.map((text) => new Date(read(text)).getUTCHours())).toEqual([0, 1, 0, 2]);
  });
});

test('any text gives a finite value or a problem', () => {
  const text = fc.string({ unit: fc.constantFrom(...'0123456789.,:-/ TZPmshe+') });
  fc.assert(
    fc.property(text, fc.boolean(), (cell, isTime) => {
      let value = 0;
      try {
        value = isTime ? instantReader(style())(cell) : readDuration(cell, 1, style());
      } catch (error) {
        expect(error).toBeInstanceOf(FileProblem);
      }
      expect(Number.isFinite(value)).toBe(true);
    }),
    { numRuns: 3000 },
  );
});

test('fingerprints count as a map does, through growth', () => {
  const [table, counts] = [new Fingerprints(), new Map()];
  for (let step = 0; step < 20_000; step++) {
    const key = String((step * step) % 9973);
    expect(table.update(digest(key), (count) => count + 1)).toBe(counts.get(key) ?? 0);
    counts.set(key, (counts.get(key) ?? 0) + 1);
  }
});
