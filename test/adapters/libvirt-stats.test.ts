import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseDomainStats, useBetween } from '../../src/adapters/libvirt/source.js';

const printed = (name, fields) =>
  `Domain: '${name}'\n${Object.entries(fields)
    .map(([key, value]) => `  ${key}=${value}\n`)
    .join('')}\n`;
const useOf = (before, after) =>
  useBetween(...[before, after].map((fields) => parseDomainStats(printed('db', fields)).get('db')), 2);
const disk = (position, name, bytes) => ({
  [`block.${position}.name`]: name,
  [`block.${position}.rd.bytes`]: bytes,
  [`block.${position}.wr.bytes`]: bytes,
});

test('counters become cores and bytes a second', () => {
  const at = (step) => ({
    'cpu.time': 3e9 * step,
    'balloon.rss': 8,
    'vcpu.0.delay': 1e9 * step,
    'vcpu.1.delay': 5e8 * step,
    ...disk(0, 'vda', 100 * step),
  });
  expect(useOf(at(1), at(2))).toEqual({
    cpu: expect.closeTo(1.5),
    io: 100,
    memory: 8192,
    waiting: expect.closeTo(0.75),
  });
});

test('what libvirt leaves out or does not count is absent, but a domain without disks does no I/O', () => {
  const uncounted = { 'vcpu.0.delay': 0, 'block.count': 1, 'block.0.name': 'vda' };
  expect(useOf(uncounted, uncounted)).toStrictEqual({});
  expect(useOf({ 'cpu.time': 5 }, { 'cpu.time': 1, 'block.count': 0 })).toStrictEqual({ io: 0 });
});

test('a disk keeps its own count when the one before it is detached', () => {
  expect(useOf({ ...disk(0, 'vda', 0), ...disk(1, 'vdb', 1e9) }, disk(0, 'vdb', 1e9 + 10))).toEqual({
    io: 10,
  });
});

test('any names are told apart', () => {
  const name = fc.string({ unit: fc.constantFrom(...`a1 '":=é\\\r`), minLength: 1 });
  fc.assert(
    fc.property(fc.uniqueArray(name), (names) => {
      const found = parseDomainStats(names.map((each, at) => printed(each, { 'cpu.time': at })).join(''));
      expect([...found].map(([each, stats]) => [each, stats.get('cpu.time')])).toEqual(
        names.map((each, at) => [each, at]),
      );
    }),
  );
});
