// The published batch × window tables of error and overhead, as means over the contended traces.
// usage: runtime-sweep
import { printSweep } from '../src/cli/replay/print-scores.js';
import { type ReplayScore, type Sweep, sweep } from '../src/index.js';
import { mean } from '../src/core/statistics.js';
import { benchArguments, tracesIn } from './runtime/traces.js';

const traces = await tracesIn(benchArguments().data, 'contended');
// A first pass lets the compiler finish, which would otherwise be charged to the first cells.
await sweep(traces[0]!.runs);
const sweeps: Sweep[] = [];
for (const { runs } of traces) sweeps.push(await sweep(runs));

function averaged<Score extends ReplayScore>(pick: (each: Sweep) => Score[]): Score[] {
  return pick(sweeps[0]!).map((score, index) => ({
    ...score,
    error: mean(sweeps.map((each) => pick(each)[index]!.error!)),
    secondsPerRun: mean(sweeps.map((each) => pick(each)[index]!.secondsPerRun ?? 0)),
  }));
}

printSweep('contended', {
  ...sweeps[0]!,
  cells: averaged(({ cells }) => cells),
  baselines: averaged(({ baselines }) => baselines),
});
