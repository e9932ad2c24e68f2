import { Option } from 'commander';
import { stepArgument } from '../options.js';

export function stepOption(): Option {
  return new Option('--step <duration>', 'time between samples, such as 500ms or 10')
    .argParser(stepArgument)
    .default(3);
}
