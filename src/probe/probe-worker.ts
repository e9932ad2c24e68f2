// The process that `measureApart` starts. It prints a reading, or the reason why there is none.
import { messageOf } from '../core/errors.js';
import { type Settings, takeReading } from './reading.js';

takeReading(JSON.parse(process.argv[2]!) as Settings, new AbortController().signal).then(
  (reading) => process.stdout.write(JSON.stringify(reading)),
  (error: unknown) => process.stdout.write(messageOf(error), () => process.exit(1)),
);
