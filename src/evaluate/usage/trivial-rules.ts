import { Recent } from '../../forecast/usage/features/recent.js';
import { SortedWindow } from '../../forecast/usage/features/sorted-window.js';
import type { Answer, Method } from '../../forecast/usage/scores.js';
import type { Resource, Sample } from '../../core/sample.js';

const MEDIAN_SAMPLES = 100;

/** Follows one resource, and gives one answer for every horizon. */
type Rule = (value: number) => Pick<Answer, 'probability' | 'level'>;

const RULES: Record<string, () => Rule> = {
  'always rises': () => () => ({ probability: 1 }),
  trend() {
    let last = Infinity;
    return (value) => {
      const rose = value > last;
      last = value;
      return { probability: +rose };
    };
  },
  'running median'() {
    const recent = new Recent(MEDIAN_SAMPLES + 1);
    const window = new SortedWindow(MEDIAN_SAMPLES);
    return (value) => {
      recent.add(value);
      window.slide(value, recent.ago(MEDIAN_SAMPLES));
      const median = window.median();
      return { probability: +(value <= median), level: { median } };
    };
  },
};

/** What can be said with no training. */
export function trivialMethods(resources: Resource[], horizons: number[]): [name: string, method: Method][] {
  return Object.entries(RULES).map(([name, newRule]) => [
    name,
    (start) => {
      const rules = resources.map(newRule);
      const push = (sample: Sample): Answer[] =>
        resources.flatMap((resource, index) => {
          const answer = sample[resource] === undefined ? undefined : rules[index]!(sample[resource]);
          return answer ? horizons.map((horizon) => ({ resource, horizon, ...answer })) : [];
        });
      start.slice(-MEDIAN_SAMPLES).forEach(push);
      return { push };
    },
  ]);
}
