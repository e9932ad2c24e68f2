// Runs one real job again and again while real neighbours come and go, and predicts each run before it starts.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { Forerun } from 'forerun';

const DEMO_SECONDS = Number(process.argv[2] ?? 45);
/** The same work every time: compress 2 MB of generated text. */
const JOB = `
  const text = Array.from({ length: 150_000 }, (_, n) => ((n * 2654435761) % 1000003) + ',' + n).join('\\n');
  require('node:zlib').gzipSync(text, { level: 6 });`;

const neighbours = fork(fileURLToPath(new URL('demo/neighbours.js', import.meta.url)));
let beside = 'nothing';
neighbours.on('message', (name) => (beside = String(name)));

const forerun = await Forerun.open({ store: ':memory:', probing: 'always' });
let method = '';
forerun.subscribe(
  (event) => event.type === 'reading' && (method = event.reading.fallback ?? event.reading.method),
);

const widths = [3, 16, 9, 13, 8, 6, 11];
const row = (...cells) =>
  console.log(
    cells.map((cell, index) => cell[index === 1 ? 'padEnd' : 'padStart'](widths[index])).join('  '),
  );
const percent = (fraction) => `${(100 * fraction).toFixed(0)} %`;

row('run', 'neighbours', 'predicted', '90 % range', 'measured', 'error', 'as last run');
let last = 0;
for (let run = 1; run <= 3 || performance.now() < 1000 * DEMO_SECONDS; run++) {
  let atStart = '';
  const onStart = () => (atStart = beside);
  const { seconds, predicted, outcome } = await forerun.runCommand(
    'compress',
    [process.execPath, '-e', JOB],
    { onStart },
  );
  if (outcome !== 'ok') throw new Error(`The job's outcome was: ${outcome}`);
  const error = (guess) => percent(Math.abs(seconds - guess) / seconds);
  const start = [String(run), atStart];
  const measured = `${seconds.toFixed(2)} s`;
  if (predicted) {
    const range = `${predicted.low.toFixed(2)} to ${predicted.high.toFixed(2)}`;
    row(
      ...start,
      `${predicted.seconds.toFixed(2)} s`,
      range,
      measured,
      error(predicted.seconds),
      error(last),
    );
  } else row(...start, '-', '-', measured, '-', '-');
  last = seconds;
}

const { error, lastRunError, coverage, runs } = await forerun.accuracy('compress');
console.log(
  `\nMean error over ${runs} runs: forerun ${percent(error)}, "same as last run" ${percent(lastRunError)}.`,
);
console.log(`${percent(coverage)} of the runs fell inside the range. Probes: ${method}`);
await forerun.close();
neighbours.disconnect();
await once(neighbours, 'exit');
