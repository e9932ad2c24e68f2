import { resolve } from 'node:path';
import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { invalid } from '../../src/core/checks.js';
import { ForerunError } from '../../src/core/errors.js';
import { locate } from '../../src/store/address.js';

function shown(address) {
  try {
    return locate(address).name;
  } catch (error) {
    return inspect(error);
  }
}

test.each([
  ['postgres://ann:hunter2@db:5433/work', 'postgres://ann@db:5433/work'],
  ['postgresql://db/work?password=hunter2&user=ann@corp', 'postgresql://db/work'],
  ['postgres://ann:hunter2@/work?host=/run/postgresql', 'postgres://ann@/work'],
  ['postgres://ann:hun@ter2@[::1]/work?schema=ci', 'postgres://ann@[::1]/work?schema=ci'],
])('%s is shown without its password', (address, name) => {
  expect(locate(address).name).toBe(name);
});

test.each([
  'postgres://ann:12/hunter2@db/work',
  'postgres://ann:hunter2#@db/work',
  'postgres://ann:hunter2@db:port/work',
  'postgres://ann:hunter2@db/work\0',
  'postgres:/ann:hunter2@db/work',
  ' postgres://ann:hunter2@db/work',
  'jdbc:postgresql://db/work?password=hunter2',
  'postgres//ann:hunter2@db/work',
  'postgres;//ann:hunter2@db/work',
  'postgres//db/work?password=hunter2',
  'psql:/ann:hunter2@db/work',
  'ann:hunter2@db/work',
  '//ann:hunter2@db/work',
  '--store=postgres://ann:hunter2@db/work',
  'postgres://ann:hunter2@a:5432,b:5432/work',
  'host=db password=hunter2',
  new URL('postgres://ann:hunter2@db/work'),
])('%j is refused without being shown', (address) => {
  expect(shown(address)).toMatch(/^ForerunError/);
  expect(shown(address)).not.toContain('hunter2');
});

test('a password with unescaped delimiters is never shown', () => {
  const noise = fc.string({ unit: fc.constantFrom(...'/?#:%&1 '), maxLength: 3 });
  fc.assert(
    fc.property(noise, noise, (before, after) => {
      expect(shown(`postgres://ann:${before}hunter2${after}@db/work`)).not.toContain('hunter2');
    }),
    { numRuns: 1000 },
  );
});

test.each(['/ci/12:30/job@2/runs.db', './postgres:a@b.db', 'postgres/runs.db', 'job@2/runs.db'])(
  '%s is a path',
  (path) => {
    expect(locate(path).name).toBe(resolve(path));
  },
);

test.each(['~/runs.db', '$HOME/runs.db', '${DATABASE_URL}'])(
  '%s makes no store in the current folder',
  (address) => {
    expect(shown(address)).toMatch(/unexpanded/);
    expect(locate(`./${address}`).name).toBe(resolve(address));
  },
);

test.each(['postgres://ann@a,b/work', 'postgres://a:5432,b:5433', 'postgres:///work?host=a,b'])(
  '%s names several hosts',
  (address) => expect(shown(address)).toMatch(/several hosts/),
);

test.each([
  'postgres://ann:hunter2@db/work',
  '/home/postgres:/ann:a@b/hunter2@db/work',
  `postgresql://ann:hunter2${'-'.repeat(60)}@db/work`,
  'host=db password=hunter2 user=ann',
])('no error repeats the password of %s, wherever it was given', (address) => {
  expect(inspect(new ForerunError('NOT_FOUND', `There is no file ${address}`))).not.toContain('hunter2');
  expect(invalid('limit', 'a number', address).message).not.toContain('hunter2');
});
