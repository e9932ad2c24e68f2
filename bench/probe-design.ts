// Which probe design predicts best for the time it takes. Needs stress-ng, fio, xz and cc.
//   npm run bench -- probe-design [--file rounds.jsonl] [--record-seconds 900] [--seed 1]
// A round tries every design, then runs every job, both in random order, so all designs predict the same runs.
// New rounds are added to the file, and then all of it is scored. Without one, the kept recording is scored.
import { appendFileSync, readFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { type Conditions, RuntimeModel } from '../src/index.js';
import { Random } from '../src/core/random.js';
import { PROBE_KINDS, type ProbeKind } from '../src/core/run.js';
import { mean, median, sum } from '../src/core/statistics.js';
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
const WARM_UP_ROUNDS = 50;
const KEPT = 'bench/record/rounds.jsonl';

const shortened = (_: string, value: unknown): unknown =>
  typeof value === 'number' ? Number(value.toPrecision(4)) : value;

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
    appendFileSync(file, `${JSON.stringify(round, shortened)}\n`);
  }
  await neighbours;
}

type Guess = (job: string) => Promise<number[]>;

/** The default model's estimate for each round, made before it is learnt. */
function byModel(rounds: Round[], see: (round: Round) => Conditions): Guess {
  return async (job) => {
    const model = new RuntimeModel();
    const guesses: number[] = [];
    for (const round of rounds) {
      guesses.push(model.predict(see(round))?.seconds ?? NaN);
      await model.learn({ ...see(round), seconds: round.seconds[job]! });
    }
    return guesses;
  };
}

/** Each job's relative error in %, and 100 times the mean of |log(predicted / measured)| over all of them. */
async function errorsOf(rounds: Round[], guess: Guess): Promise<Record<string, number>> {
  const errors: Record<string, number> = {};
  const all: number[] = [];
  for (const job of Object.keys(rounds[0]!.seconds).sort()) {
    const ratios = (await guess(job))
      .map((seconds, index) => seconds / rounds[index]!.seconds[job]!)
      .slice(WARM_UP_ROUNDS);
    errors[job] = 100 * mean(ratios.map((ratio) => Math.abs(ratio - 1)));
    all.push(...ratios);
  }
  return { ...errors, log: 100 * mean(all.map((ratio) => Math.abs(Math.log(ratio)))) };
}

async function score(rounds: Round[]): Promise<void> {
  const unprobed = await errorsOf(
    rounds,
    byModel(rounds, () => ({})),
  );
  const rows: Record<string, Record<string, number>> = {
    'same as last run': await errorsOf(rounds, async (job) => [
      NaN,
      ...rounds.slice(0, -1).map(({ seconds }) => seconds[job]!),
    ]),
    'no probe': unprobed,
  };
  const subsets: ProbeKind[][] = [[...PROBE_KINDS], ['cpu', 'disk'], ['cpu']];
  for (const name of Object.keys(DESIGNS)) {
    for (const kinds of subsets) {
      const see = ({ trials }: Round) => ({
        probe: Object.fromEntries(kinds.map((kind) => [kind, trials[name]!.probe[kind]])),
      });
      const ms =
        1000 * median(rounds.map(({ trials }) => sum(kinds.map((kind) => trials[name]!.costs[kind]!))));
      const errors = await errorsOf(rounds, byModel(rounds, see));
      rows[`${name}: ${kinds.join(' + ')}`] = {
        ...errors,
        ms,
        'log gain per 100 ms': (100 * (unprobed.log! - errors.log!)) / ms,
      };
    }
  }
  for (const row of Object.values(rows)) for (const key in row) row[key] = Number(row[key]!.toFixed(1));
  console.log(`Error over ${rounds.length} rounds`);
  console.table(rows);
}

const { values } = parseArgs({
  options: {
    file: { type: 'string' },
    'record-seconds': { type: 'string', default: '0' },
    seed: { type: 'string', default: '1' },
  },
});
if (Number(values['record-seconds']) > 0) {
  if (!values.file) throw new Error('Name the file to record to with --file');
  await record(values.file, Number(values['record-seconds']), Number(values.seed));
}
await score(
  readFileSync(values.file ?? KEPT, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as Round),
);
