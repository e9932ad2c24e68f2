import { hostname } from 'node:os';
import { InvalidArgumentError } from 'commander';
import type { AgentOptions } from '../../act/agent/options.js';
import type { Mover } from '../../act/mover.js';
import { LiveMigrationMover } from '../../adapters/libvirt/migration-mover.js';
import { VcpuPinMover } from '../../adapters/libvirt/pin-mover.js';
import { libvirtDomains } from '../../adapters/libvirt/source.js';
import { checkLibvirtUri } from '../../adapters/libvirt/virsh.js';
import { ForerunError } from '../../core/errors.js';
import { readText } from '../../system/kernel-files.js';
import { cgroupsUnder } from '../../usage/cgroup.js';
import { parseCpuList } from '../../usage/cpus.js';
import { processTrees } from '../../usage/process-source.js';

export interface AgentFlags {
  pid?: number[];
  childrenOf?: number[];
  cgroupParent?: string[];
  libvirt?: string;
  cpuSet?: [string, number[]][];
  migrateTo?: [string, string][];
  migrateFlag?: string[];
  move?: boolean;
  host?: string;
  group?: string;
  step: number;
  moveCost?: number;
  moveTime?: number;
  lookahead?: number;
  cooldown?: number;
  maxMovesPerHour?: number;
  forecasts: boolean;
  retention?: number;
}

/** A parser for commander that collects every use of an option. */
export function repeatable<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...earlier, parse(text)];
}

export function cpuSetArgument(text: string): [string, number[]] {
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

export function destinationArgument(text: string): [string, string] {
  const [, host, uri] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (host === undefined) throw new InvalidArgumentError('Expected a host and its libvirt URI, as HOST=URI.');
  return [host, checkLibvirtUri('the URI of --migrate-to', uri)];
}

export function agentOptionsOf(flags: AgentFlags): AgentOptions {
  const { pid: pids, childrenOf, cgroupParent = [], libvirt, cpuSet, migrateTo, move = false } = flags;
  const sources = [
    ...(pids || childrenOf ? [processTrees({ pids, childrenOf })] : []),
    ...cgroupParent.map((parent) => cgroupsUnder(parent)),
    ...(libvirt === undefined ? [] : [libvirtDomains({ uri: checkLibvirtUri('--libvirt', libvirt) })]),
  ];
  const cpuSets = cpuSet && Object.fromEntries(cpuSet);
  const refusals: [applies: unknown, message: string][] = [
    [cpuSets && Object.keys(cpuSets).length < cpuSet.length, 'each --cpu-set needs a name of its own'],
    [migrateTo && libvirt === undefined, '--migrate-to needs --libvirt'],
    [flags.migrateFlag && !migrateTo, '--migrate-flag needs --migrate-to'],
    [
      move && sources.length === 0,
      '--move needs --pid, --children-of, --cgroup-parent or --libvirt, to say what may be moved',
    ],
    [move && !cpuSets && !migrateTo, '--move needs --cpu-set or --migrate-to, to say where to'],
    [
      move && libvirt !== undefined && sources.length > 1,
      '--move takes either libvirt domains or processes, not both',
    ],
  ];
  for (const [applies, message] of refusals) if (applies) throw new ForerunError('INVALID_ARGUMENT', message);
  return {
    sources: sources.length > 0 ? sources : undefined,
    cpuSets,
    mover: domainMover(flags, cpuSets),
    dryRun: !move,
    host: flags.host,
    group: flags.group,
    stepSeconds: flags.step,
    retentionSeconds: flags.retention,
    forecasts: flags.forecasts && {},
    scheduler: {
      moveCostSeconds: flags.moveCost,
      moveSeconds: flags.moveTime,
      lookaheadSeconds: flags.lookahead,
      cooldownSeconds: flags.cooldown,
      maxMovesPerHour: flags.maxMovesPerHour,
    },
  };
}

function domainMover(flags: AgentFlags, cpuSets: Record<string, number[]> | undefined): Mover | undefined {
  const { libvirt: uri, migrateTo, migrateFlag, host = hostname() } = flags;
  if (uri === undefined) return undefined;
  if (cpuSets) return new VcpuPinMover({ uri, hosts: cpuSets });
  return (
    migrateTo &&
    new LiveMigrationMover({ hosts: { ...Object.fromEntries(migrateTo), [host]: uri }, flags: migrateFlag })
  );
}
