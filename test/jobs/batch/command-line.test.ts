import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CommandReader } from '../../../src/jobs/batch/command-line.js';
import { scratchFolder } from '../../support/folders.js';

function reader(key = 'key') {
  const cwd = scratchFolder({
    'bin/xz': '',
    'bin/cat': '',
    'bin/python': '',
    'fit.py': 'pass',
    'a.txt': '12345',
    'b c.txt': '123',
    'out.xz': '1234567',
  });
  return new CommandReader(Buffer.from(key), cwd, { PATH: `${cwd}/bin` });
}

test.each([
  ['xz -k a.txt', 'xz', 5],
  ['LEVEL=9 bin/xz <a.txt >out.xz', 'xz', 5],
  [`cd . && cat a.txt 'b c.txt' | xz -o out.xz 2>&1`, 'cat+xz', 8],
  ['xz --input=b\\ c.txt --output=out.xz', 'xz', 3],
  ['cat "x; xz" missing', 'cat', undefined],
  ['python fit.py a.txt', 'fit.py', 5],
  ['for n in 1 2; do xz a.txt; done', 'xz', 5],
  ['hunter2 a.txt', 'sh', 5],
  [['xz', 'b c.txt'], 'xz', 3],
])('%j is the job %s of size %s', (command, job, size) => {
  expect(reader().read(command)).toMatchObject({ job, size });
});

test('a command is recognised by its key alone, and its form whatever the files', () => {
  const [one, again, other, stronger] = ['xz a.txt', 'xz a.txt', 'xz "b c.txt"', 'xz -9 a.txt'].map(
    (line) => reader().read(line).labels,
  );
  expect(again).toEqual(one);
  expect([other.form === one.form, other.command === one.command, stronger.form === one.form]).toEqual([
    true,
    false,
    false,
  ]);
  expect(reader('another').read('xz a.txt').labels.command).not.toBe(one.command);
});

test('no word but a program is ever kept', () => {
  const shared = reader();
  const piece = fc.constantFrom(
    'xz',
    'S3CRET',
    'A=S3CRET',
    ' ',
    ' ',
    ';',
    '|',
    '"',
    "'",
    '\\',
    '$(',
    ')',
    '#',
    '>',
    '`',
  );
  fc.assert(
    fc.property(
      fc.array(piece, { maxLength: 20 }),
      (pieces) => !JSON.stringify(shared.read(pieces.join(''))).includes('S3CRET'),
    ),
  );
});
