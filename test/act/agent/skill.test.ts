import { describe, expect, it } from 'vitest';
import { Skill } from '../../../src/act/agent/host-watch.js';
import { Random } from '../../../src/core/random.js';

const HORIZON = 2;

function isTrusted(values, forecastOf) {
  const skill = new Skill();
  values.forEach((value, step) =>
    skill.add(value, [{ horizon: HORIZON, level: { median: forecastOf(step) } }]),
  );
  return skill.beatsSimpleRules;
}

describe('Skill', () => {
  const periodic = Array.from({ length: 400 }, (_, step) => (step % 10 < 5 ? 4 : 0));

  it('trusts forecasts that foresee a periodic neighbour', () => {
    expect(isTrusted(periodic, (step) => periodic[(step + HORIZON) % 10])).toBe(true);
  });

  it('does not trust forecasts that only repeat the present', () => {
    expect(isTrusted(periodic, (step) => periodic[step])).toBe(false);
  });

  it('does not trust forecasts that only know that random bursts end', () => {
    const random = new Random(1);
    const bursts = Array.from({ length: 400 }, () => (random.next() < 0.12 ? 4 : 0));
    expect(isTrusted(bursts, () => 0)).toBe(false);
  });
});
