import { expect, it } from 'vitest';
import { isIdentifier, relevantLabels } from '../../src/model/labels.js';
import { effectOfSize, errorOfSize, fitSizeEffect } from '../../src/model/size-effect.js';
import { trace } from './traces.js';

it('finds the effect of size through groups, drift and an outlier', () => {
  const values = trace(60, (index, noise) => {
    const [size, group] = [noise(1), index % 2];
    return {
      size,
      group,
      value: Math.log((0.5 + size) * noise(0.02)) + 3 * group + index / 500 + (index === 30 ? 5 : 0),
    };
  });
  const effect = fitSizeEffect(values);
  expect(effectOfSize(effect, 50) - effectOfSize(effect, 0.5)).toBeCloseTo(Math.log(50.5), 0.5);
  expect([errorOfSize(effect, 1), errorOfSize(effect, 500) > 0.3]).toEqual([0, true]);
});

it('finds that the size does not matter from a few small inputs', () => {
  const effects = trace(21, (seed) => {
    const values = trace(
      8,
      (index, noise) => ({ size: 1.5 ** index, value: Math.log(noise(0.03)) }),
      seed + 1,
    );
    return Math.abs(effectOfSize(fitSizeEffect(values), 1000));
  });
  expect(effects.filter((effect) => effect < 0.02).length).toBeGreaterThan(effects.length / 2);
});

it.each([
  ['a build number', (index) => index, true],
  ['a commit that is built five times', (index) => Math.floor(index / 5), true],
  ['one of twenty suites', (index) => (index * 7) % 20, false],
  ['a setting that changed once', (index) => index > 70, false],
])('tells whether %s is an identifier', (_, valueOf, expected) => {
  expect(isIdentifier(trace(80, (index) => String(valueOf(index))))).toBe(expected);
});

it('names the labels that matter, the strongest first', () => {
  const runs = trace(100, (index, noise, random) => {
    const [weak, strong, idle] = [random.below(2), random.below(3), random.below(4)];
    const labels = { weak: `${weak}`, strong: `${strong}`, idle: `${idle}`, commit: `${index}` };
    return { labels, value: 0.2 * weak + strong + Math.log(noise(0.05)) };
  });
  expect(relevantLabels(runs)).toEqual(['strong', 'weak']);
});
