import type { AddressInfo } from 'node:net';
import type { Command } from 'commander';
import { formatDuration } from '../../core/format.js';
import { type Address, serveProbes } from '../../probe/network.js';
import type { Reading } from '../../probe/reading.js';
import { PROBE_KINDS } from '../../core/run.js';
import { count } from '../describe.js';
import { addFlags, flag, type FlagsOf, jsonFlag } from '../flags.js';
import { HOST_FLAG, PROBE_FLAGS, probeFrom } from '../job-options.js';
import { listenArgument } from '../options.js';
import { print, printable, printJson } from '../output.js';
import { withForerun } from '../with-store.js';

const SERVE_AT = '127.0.0.1:7417';

const FLAGS = {
  ...PROBE_FLAGS,
  publish: flag('--publish', "put the reading in the store, for other hosts' predictions").conflicts('serve'),
  serve: flag(
    '--serve [host:port]',
    "answer other hosts' network probes until Ctrl-C",
    listenArgument,
  ).preset(SERVE_AT),
  host: HOST_FLAG,
  json: jsonFlag(),
};

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('measure how fast CPU, memory and disk are just now')
    .addHelpText('after', '\nEach time is for a fixed amount of work, so longer means a busier machine.')
    .action(probe);
}

async function probe(flags: FlagsOf<typeof FLAGS>): Promise<void> {
  if (flags.serve !== undefined) return serve(flags.serve);
  const prober = await probeFrom(flags);
  const show = flags.json ? printJson : describe;
  if (!flags.publish) return show(await prober.measure());
  await withForerun({ store: flags.store, host: flags.host, probe: prober }, async (forerun) => {
    forerun.subscribe((event) => event.type === 'reading' && show(event.reading));
    await forerun.publishReading();
  });
}

async function serve(at: Address): Promise<void> {
  const { address, port, family } = (await serveProbes(at)).address() as AddressInfo;
  print(`Answering network probes at ${family === 'IPv6' ? `[${address}]` : address}:${port}`);
}

function describe(reading: Reading): void {
  const line = (label: string, text: string): void => print(`${label.padEnd(8)}${printable(text)}`);
  for (const kind of PROBE_KINDS) {
    const seconds = reading[kind];
    line(kind, seconds === undefined ? `not measured: ${reading.absent?.[kind]}` : formatDuration(seconds));
  }
  if (reading.absent?.network) line('network', `not measured: ${reading.absent.network}`);
  const signals = Object.entries(reading.signals).map(([name, value]) => `${name} ${value}`);
  line('signals', signals.join(', ') || 'none on this system');
  line(
    'method',
    `${reading.method} on ${count(reading.threads, 'thread')}, ${formatDuration(reading.seconds)} in all`,
  );
  if (reading.fallback) line('note', reading.fallback);
}
