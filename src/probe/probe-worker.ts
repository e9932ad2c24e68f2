// The process that `measureApart` starts. It prints a reading, or the reason why there is none.
import { messageOf } from '../core/errors.js';
import { Probe, type ProbeOptions } from './probe.js';

new Probe(JSON.parse(process.argv[2]!) as ProbeOptions).measureHere(new AbortController().signal).then(
  (reading) => process.stdout.write(JSON.stringify(reading)),
  (error: unknown) => process.stdout.write(messageOf(error), () => process.exit(1)),
);
