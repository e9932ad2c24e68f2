import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { hostname } from 'node:os';
import { type Command, InvalidArgumentError } from 'commander';
import { Agent, type AgentOptions, type AgentStep, type MoveNotice, type Mover } from '../../act/index.js';
import { libvirtDomains, LiveMigrationMover, VcpuPinMover } from '../../adapters/libvirt/index.js';
import { checkLibvirtUri } from '../../adapters/libvirt/virsh.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { formatInstant, printableJson } from '../../core/format.js';
import { withoutRepeats } from '../../core/notices.js';
import type { Address } from '../../probe/network.js';
import { parseCpuList, readText } from '../../system/kernel-files.js';
import { cgroupsUnder } from '../../usage/cgroup.js';
import { processTrees } from '../../usage/process-source.js';
import { addFlags, flag, type FlagsOf, jsonFlag, valuesOf } from '../flags.js';
import { HOST_FLAG, SAMPLING_FLAGS } from '../job-options.js';
import {
  durationArgument,
  durationOrZero,
  listenArgument,
  pairsArgument,
  positiveInteger,
  repeatable,
} from '../options.js';
import { print, printable } from '../output.js';
import { say } from '../run/terminal.js';
import { withStore } from '../with-store.js';

const SCHEDULER_FLAGS = {
  moveCostSeconds: flag(
    '--move-cost <duration>',
    'the progress that a move costs (default: 7s, or 1s with --cpu-set)',
    durationOrZero,
  ),
  moveSeconds: flag(
    '--move-time <duration>',
    'how long a move takes (default: 10s, or 3s with --cpu-set)',
    durationOrZero,
  ),
  cooldownSeconds: flag(
    '--cooldown <duration>',
    'the rest after a move (default: 5m, or 30s with --cpu-set)',
    durationOrZero,
  ),
  lookaheadSeconds: flag(
    '--lookahead <duration>',
    'the time in which a move must pay (default: 15 costs, at least 1m)',
    durationArgument,
  ),
  maxMovesPerHour: flag(
    '--max-moves-per-hour <count>',
    'for the whole group (default: no limit)',
    positiveInteger,
  ),
};

const AGENT_FLAGS = {
  host: HOST_FLAG,
  group: flag('--group <name>', 'the agents to plan with (default: default, or none with --cpu-set)'),
  ...SAMPLING_FLAGS,
};

const FLAGS = {
  pids: flag(
    '--pid <pid>',
    'watch this process and its descendants (repeatable)',
    repeatable(positiveInteger),
  ),
  childrenOf: flag(
    '--children-of <pid>',
    'watch each child of this process (repeatable)',
    repeatable(positiveInteger),
  ),
  parents: flag(
    '--cgroup-parent <group>',
    'watch each cgroup under this one (repeatable)',
    repeatable(String),
  ),
  uri: flag('--libvirt <uri>', "watch this libvirt daemon's domains"),
  cpuSet: flag(
    '--cpu-set <name=cpus>',
    'treat these CPUs as a host, such as left=0-3 (repeatable)',
    repeatable(cpuSetArgument),
  ),
  migrateTo: flag(
    '--migrate-to <host=uri>',
    "another agent's host and its libvirt URI (repeatable)",
    pairsArgument('a host and its libvirt URI, as HOST=URI', (uri) =>
      checkLibvirtUri('the URI of --migrate-to', uri),
    ),
  ).conflicts('cpuSet'),
  migrateFlag: flag(
    '--migrate-flag <flag>',
    'an argument for virsh migrate, such as --tls (repeatable)',
    repeatable(String),
  ),
  move: flag('--move', 'make the moves, instead of only printing them'),
  ...AGENT_FLAGS,
  ...SCHEDULER_FLAGS,
  forecasts: flag('--no-forecasts', 'train no models'),
  metrics: flag(
    '--metrics <[address:]port>',
    'serve Prometheus metrics (default address: 127.0.0.1)',
    listenArgument,
  ),
  count: flag('--count <steps>', 'stop after this many steps', positiveInteger),
  json: jsonFlag('print a line of JSON for each step'),
};
type Flags = FlagsOf<typeof FLAGS>;

const REPEAT_WARNINGS_SECONDS = 600;
const VERBS: Record<MoveNotice['status'], string> = {
  'dry-run': 'would move',
  started: 'moving',
  moved: 'moved',
  refused: 'could not move',
  failed: 'failed to move',
};

const HELP = `
With no workloads named, it watches every process that gets busy. Nothing is moved
without --move. Agents that share a PostgreSQL store plan together.

Examples:
  forerun agent
  forerun agent --cgroup-parent /batch.slice --cpu-set left=0-3 --cpu-set right=4-7 --move
  forerun agent --libvirt qemu:///system --migrate-to kvm2=qemu+tls://kvm2/system --move`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description('watch workloads, and move them away from noisy neighbours')
    .addHelpText('after', HELP)
    .action(runAgent);
}

async function runAgent(flags: Flags): Promise<void> {
  const options = agentOptionsOf(flags);
  await withStore(flags.store, async (store) => {
    const onWarning = withoutRepeats(({ message }) => say(`warning: ${message}`), REPEAT_WARNINGS_SECONDS);
    const agent = new Agent({ ...options, store, onWarning });
    const server = flags.metrics && (await serveMetrics(flags.metrics, () => agent.metrics()));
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

function cpuSetArgument(text: string): [string, number[]] {
  const [, name, list] = /^([^=]+)=(\d{1,4}(?:-\d{1,4})?(?:,\d{1,4}(?:-\d{1,4})?)*)$/.exec(text) ?? [];
  if (name === undefined) throw new InvalidArgumentError('Expected a name and CPUs, such as left=0-3,8.');
  const cpus = parseCpuList(list!);
  // A set with a mistyped CPU would never be measured, and so never take a workload.
  const present = readText('/sys/devices/system/cpu/present')?.trim();
  const known = new Set(present ? parseCpuList(present) : cpus);
  if (!cpus.every((cpu) => known.has(cpu)))
    throw new InvalidArgumentError(`Expected CPUs among this machine's, which are ${present}.`);
  return [name, cpus];
}

function agentOptionsOf(flags: Flags): AgentOptions {
  const { pids, childrenOf, parents = [], uri, cpuSet, migrateTo, move = false } = flags;
  const sources = [
    ...(pids || childrenOf ? [processTrees({ pids, childrenOf })] : []),
    ...parents.map((parent) => cgroupsUnder(parent)),
    ...(uri === undefined ? [] : [libvirtDomains({ uri: checkLibvirtUri('--libvirt', uri) })]),
  ];
  const cpuSets = cpuSet && Object.fromEntries(cpuSet);
  const refusals: [applies: unknown, message: string][] = [
    [cpuSets && Object.keys(cpuSets).length < cpuSet.length, 'each --cpu-set needs a name of its own'],
    [migrateTo && uri === undefined, '--migrate-to needs --libvirt'],
    [flags.migrateFlag && !migrateTo, '--migrate-flag needs --migrate-to'],
    [
      move && sources.length === 0,
      '--move needs --pid, --children-of, --cgroup-parent or --libvirt, to say what may be moved',
    ],
    [move && !cpuSets && !migrateTo, '--move needs --cpu-set or --migrate-to, to say where to'],
    [
      move && uri !== undefined && sources.length > 1,
      '--move takes either libvirt domains or processes, not both',
    ],
  ];
  for (const [applies, message] of refusals) if (applies) throw new ForerunError('INVALID_ARGUMENT', message);
  return {
    sources: sources.length > 0 ? sources : undefined,
    cpuSets,
    mover: domainMover(flags, cpuSets),
    dryRun: !move,
    forecasts: flags.forecasts && {},
    scheduler: valuesOf(SCHEDULER_FLAGS, flags),
    ...valuesOf(AGENT_FLAGS, flags),
  };
}

function domainMover(flags: Flags, cpuSets: Record<string, number[]> | undefined): Mover | undefined {
  const { uri, migrateTo, migrateFlag, host = hostname() } = flags;
  if (uri === undefined) return undefined;
  if (cpuSets) return new VcpuPinMover({ uri, hosts: cpuSets });
  return migrateTo && new LiveMigrationMover({ hosts: { ...migrateTo, [host]: uri }, flags: migrateFlag });
}

/** A function that gives a line for each thing that has changed since the step it was last given. */
export function changeLog(): (step: AgentStep) => string[] {
  let before = new Map<string, string>();
  let wasDeciding = false;
  return ({ time, deciding, workloads, moves }) => {
    // What stays true from step to step is said once, under a key that leaves out its changing figures.
    const facts = new Map<string, string>();
    for (const { id, host } of workloads) {
      const place = host === undefined ? 'outside every CPU set' : `on ${host}`;
      facts.set(`watch\n${id}`, `watching ${id} ${place}`);
    }
    for (const { status, workload, from, to, reason, error } of moves) {
      const line = `${VERBS[status]} ${workload} from ${from} to ${to}`;
      facts.set(`${status}\n${workload}\n${to}`, status === 'moved' ? line : `${line}: ${error ?? reason}`);
    }
    const lines = [...facts].flatMap(([key, line]) => (before.has(key) ? [] : line));
    if (deciding !== wasDeciding)
      lines.unshift(deciding ? 'this agent decides' : 'this agent no longer decides');
    before = facts;
    wasDeciding = deciding;
    return lines.map((line) => `${formatInstant(time)}  ${printable(line)}`);
  };
}

/** Answers `GET /metrics` with the text that `metrics` gives. */
async function serveMetrics({ host, port }: Address, metrics: () => string): Promise<Server> {
  const server = createServer(({ method, url }, response) => {
    if (method !== 'GET' || url?.split('?')[0] !== '/metrics') response.writeHead(404).end();
    else
      response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8' }).end(metrics());
  });
  try {
    await once(server.listen(port, host), 'listening');
  } catch (error) {
    throw new ForerunError('UNSUPPORTED', `cannot serve metrics: ${messageOf(error)}`, { cause: error });
  }
  say(`metrics are on port ${(server.address() as AddressInfo).port} of ${host}`);
  return server;
}
