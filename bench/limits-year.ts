// Enforces the default limits on nightly jobs for a year, beside a simple rule. Each cell is: healthy runs killed a year,
// and reserved / needed.
// usage: limits-year [--jobs N] [--seed N]
import { parseArgs } from 'node:util';
import { mean } from '../src/core/statistics.js';
import { Forerun } from '../src/index.js';
import { recommending, SHAPES, simpleRule, year } from './limits/year-loop.js';

const { values } = parseArgs({
  options: { jobs: { type: 'string', default: '3' }, seed: { type: 'string', default: '1' } },
});
const forerun = await Forerun.open({ store: ':memory:', probe: false });
const table: Record<string, Record<string, string>> = {};
const cell = (years: { kills: number; slack: number }[]): string =>
  `${mean(years.map(({ kills }) => kills)).toFixed(1)}, ${Math.exp(mean(years.map(({ slack }) => Math.log(slack)))).toFixed(2)}×`;
for (const resource of ['seconds', 'memory'] as const)
  for (const method of ['forerun', 'rule']) {
    const all = [];
    for (const [index, [name, shape]] of Object.entries(SHAPES).entries()) {
      const years = [];
      for (let job = 0; job < Number(values.jobs); job++) {
        const seed = 3000 * Number(values.seed) + 60 * index + job;
        const policy =
          method === 'rule' ? simpleRule() : recommending(forerun, `${resource} ${seed}`, resource);
        years.push(await year(policy, shape, resource, seed));
      }
      (table[name] ??= {})[`${resource}, ${method}`] = cell(years);
      all.push(...years);
    }
    (table.all ??= {})[`${resource}, ${method}`] = cell(all);
  }
console.table(table);
await forerun.close();
