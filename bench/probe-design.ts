// Which probe design predicts best for the time it takes. Needs stress-ng, fio, xz and cc.
//   npm run bench -- probe-design --file rounds.jsonl [--record-seconds 900] [--seed 1]
// A round tries every design, then runs every job, both in random order, so all designs predict the same runs.
// New rounds are added to the file, and then all of it is scored.
import { appendFileSync, readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { replay, type Tuple } from '../src/index.js';
import { Random } from '../src/random.js';
import { PROBE_KINDS, type ProbeKind } from '../src/run.js';
import { mean, median, sum } from '../src/statistics.js';
import { workFolder } from './probes/folder.js';
import { DESIGNS, type Trial, tryDesign } from './record/designs.js';
import { prepareJobs } from './record/jobs.js';
import { changeNeighbours } from './record/neighbours.js';
import { timeCommand } from './record/timing.js';

interface Round {
  trials: Record<string, Trial>;
  seconds: Record<string, number>;
}

/** Several rounds long, so that a round's first probe still sees the neighbours of its last job. */
const CHANGE_SECONDS = 12;
/** Every fourth round, as an infrequent job sees the machine, whose last run says little about now. */
const SPARSE_STEP = 4;

async function record(file: string, seconds: number, seed: number): Promise<void> {
  const directory = workFolder();
  const jobs = prepareJobs(directory);
  const random = new Random(seed);
  const done = AbortSignal.timeout(1000 * seconds);
  const neighbours = changeNeighbours(directory, seed, CHANGE_SECONDS, done);
  while (!done.aborted) {
    const round: Round = { trials: {}, seconds: {} };
    for (const name of random.shuffle(Object.keys(DESIGNS)))
      round.trials[name] = await tryDesign(name, directory);
    for (const name of random.shuffle(Object.keys(jobs)))
      round.seconds[name] = await timeCommand(jobs[name]!, directory);
    appendFileSync(file, `${JSON.stringify(round)}\n`);
  }
  await neighbours;
}

/** Mean error over the jobs and over every offset of the step, and that of "same as last run". */
async function errors(
  rounds: Round[],
  step: number,
  see: (round: Round) => Omit<Tuple, 'seconds'>,
): Promise<[number, number]> {
  const replays = [];
  for (const job of Object.keys(rounds[0]!.seconds)) {
    for (let offset = 0; offset < step; offset++) {
      const kept = rounds.filter((_, index) => index % step === offset);
      replays.push(await replay(kept.map((round) => ({ ...see(round), seconds: round.seconds[job]! }))));
    }
  }
  return [
    mean(replays.map((each) => each.learners[0]!.error!)),
    mean(replays.map((each) => each.baselines[0]!.error!)),
  ];
}

async function score(rounds: Round[]): Promise<void> {
  const percent = (fraction: number): number => Number((100 * fraction).toFixed(1));
  const [history, lastRun] = await errors(rounds, 1, () => ({}));
  const [sparseHistory, sparseLastRun] = await errors(rounds, SPARSE_STEP, () => ({}));
  const rows: Record<string, object> = {
    'same as last run': { timed: percent(lastRun), sparse: percent(sparseLastRun) },
    'no probe': { timed: percent(history), sparse: percent(sparseHistory) },
  };
  const subsets: ProbeKind[][] = [[...PROBE_KINDS], ['cpu', 'disk'], ['cpu']];
  for (const name of Object.keys(DESIGNS)) {
    for (const kinds of subsets) {
      const probe = ({ trials }: Round) =>
        Object.fromEntries(kinds.map((kind) => [kind, trials[name]!.probe[kind]]));
      const timed = (round: Round) => ({ probe: probe(round) });
      const milliseconds =
        1000 * median(rounds.map(({ trials }) => sum(kinds.map((kind) => trials[name]!.costs[kind]!))));
      const [error] = await errors(rounds, 1, timed);
      const [withSignals] = await errors(rounds, 1, (round) => ({
        ...timed(round),
        signals: round.trials[name]!.signals,
      }));
      rows[`${name}: ${kinds.join(' + ')}`] = {
        ms: Math.round(milliseconds),
        timed: percent(error),
        sparse: percent((await errors(rounds, SPARSE_STEP, timed))[0]),
        // The signals were gathered over all three kernels.
        ...(kinds.length === PROBE_KINDS.length && { 'with signals': percent(withSignals) }),
        'points per 100 ms': percent((100 * (history - error)) / milliseconds),
      };
    }
  }
  console.log(`Error in % over ${rounds.length} rounds`);
  console.table(rows);
}

const { values } = parseArgs({
  options: {
    file: { type: 'string' },
    'record-seconds': { type: 'string', default: '0' },
    seed: { type: 'string', default: '1' },
  },
});
if (!values.file) throw new Error('Name the file of rounds with --file');
if (Number(values['record-seconds']) > 0)
  await record(values.file, Number(values['record-seconds']), Number(values.seed));
await score(
  readFileSync(values.file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as Round),
);
