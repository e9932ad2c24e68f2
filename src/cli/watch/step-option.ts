import { Option } from 'commander';
import { durationArgument, numberArgument } from '../options.js';

const checkStep = numberArgument('a step from 10ms to 1d', (seconds) => seconds >= 0.01 && seconds <= 86_400);

export function stepOption(): Option {
  return new Option('--step <duration>', 'time between samples, such as 500ms or 10')
    .argParser((text) => checkStep(String(durationArgument(text))))
    .default(3);
}
