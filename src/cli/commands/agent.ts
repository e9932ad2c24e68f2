import type { AddressInfo } from 'node:net';
import { type Command, Option } from 'commander';
import { Agent } from '../../act/agent/agent.js';
import {
  type AgentFlags,
  agentOptionsOf,
  cpuSetArgument,
  destinationArgument,
  repeatable,
} from '../agent/flags.js';
import { changeLog, type ListenAddress, listenArgument, serveMetrics } from '../agent/output.js';
import { messageOf } from '../../core/errors.js';
import { printableJson } from '../../core/format.js';
import { durationArgument, positiveInteger, storeOption } from '../options.js';
import { print } from '../output.js';
import { say } from '../run/terminal.js';
import { stepOption } from '../watch/follow.js';
import { withStore } from '../with-store.js';

interface Flags extends AgentFlags {
  store?: string;
  metrics?: ListenAddress;
  count?: number;
  json?: boolean;
}

const HELP = `
With no workloads named, it watches every process that gets busy. Nothing is moved
without --move. Agents that share a PostgreSQL store plan together.

Examples:
  forerun agent
  forerun agent --cgroup-parent /batch.slice --cpu-set left=0-3 --cpu-set right=4-7 --move
  forerun agent --libvirt qemu:///system --migrate-to kvm2=qemu+tls://kvm2/system --move`;

const durationOrZero = (text: string): number => (/^0+(ms|[smhd])?$/.test(text) ? 0 : durationArgument(text));

export function define(command: Command): void {
  command
    .description('watch workloads, and move them away from noisy neighbours')
    .option('--pid <pid>', 'watch this process and its descendants (repeatable)', repeatable(positiveInteger))
    .option(
      '--children-of <pid>',
      'watch each child of this process (repeatable)',
      repeatable(positiveInteger),
    )
    .option('--cgroup-parent <group>', 'watch each cgroup under this one (repeatable)', repeatable(String))
    .option('--libvirt <uri>', "watch this libvirt daemon's domains")
    .option(
      '--cpu-set <name=cpus>',
      'treat these CPUs as a host, such as left=0-3 (repeatable)',
      repeatable(cpuSetArgument),
    )
    .addOption(
      new Option('--migrate-to <host=uri>', "another agent's host and its libvirt URI (repeatable)")
        .argParser(repeatable(destinationArgument))
        .conflicts('cpuSet'),
    )
    .option(
      '--migrate-flag <flag>',
      'an argument for virsh migrate, such as --tls (repeatable)',
      repeatable(String),
    )
    .option('--move', 'make the moves, instead of only printing them')
    .option('--host <name>', "this machine's name (default: its host name)")
    .option('--group <name>', 'the agents to plan with (default: default, or none with --cpu-set)')
    .addOption(stepOption())
    .option(
      '--move-cost <duration>',
      'the progress that a move costs (default: 7s, or 1s with --cpu-set)',
      durationOrZero,
    )
    .option(
      '--move-time <duration>',
      'how long a move takes (default: 10s, or 3s with --cpu-set)',
      durationOrZero,
    )
    .option(
      '--cooldown <duration>',
      'the rest after a move (default: 5m, or 30s with --cpu-set)',
      durationOrZero,
    )
    .option(
      '--lookahead <duration>',
      'the time in which a move must pay (default: 15 costs, at least 1m)',
      durationArgument,
    )
    .option('--max-moves-per-hour <count>', 'for the whole group (default: no limit)', positiveInteger)
    .option('--no-forecasts', 'train no models')
    .option('--retention <duration>', 'how long stored samples are kept (default: 7d)', durationArgument)
    .option(
      '--metrics <[address:]port>',
      'serve Prometheus metrics (default address: 127.0.0.1)',
      listenArgument,
    )
    .option('--count <steps>', 'stop after this many steps', positiveInteger)
    .option('--json', 'print a line of JSON for each step')
    .addOption(storeOption())
    .addHelpText('after', HELP)
    .action(runAgent);
}

async function runAgent(flags: Flags): Promise<void> {
  const options = agentOptionsOf(flags);
  await withStore(flags.store, async (store) => {
    const agent = new Agent({ ...options, store, onWarning: warnOnce() });
    const server = flags.metrics && (await serveMetrics(flags.metrics, () => agent.metrics()));
    if (server)
      say(`metrics are on port ${(server.address() as AddressInfo).port} of ${flags.metrics!.host}`);
    if (!flags.move) say('this is a dry run: add --move to move workloads');
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void agent.close());
    const changes = changeLog();
    let steps = 0;
    try {
      await agent.run({
        async onStep(step) {
          for (const line of flags.json ? [printableJson(step)] : changes(step)) print(line);
          if (++steps === flags.count) await agent.close();
        },
      });
    } finally {
      server?.close().closeAllConnections();
    }
  });
}

const REPEAT_WARNINGS_MS = 600_000;

/** Trouble that lasts would otherwise be reported at every step. */
function warnOnce(): (warning: Error) => void {
  const saidAt = new Map<string, number>();
  return (warning) => {
    const [message, now] = [messageOf(warning), performance.now()];
    for (const [earlier, time] of saidAt) if (now - time > REPEAT_WARNINGS_MS) saidAt.delete(earlier);
    if (saidAt.has(message)) return;
    saidAt.set(message, now);
    say(`warning: ${message}`);
  };
}
