import type { Command } from 'commander';
import { Agent } from '../../act/agent/agent.js';
import { checkName, checkPath } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { formatBytes, formatDuration, formatPercent, printableJson } from '../../core/format.js';
import { type Resource, RESOURCES, type Sample } from '../../core/sample.js';
import type { Forecast, ForecastSource } from '../../forecast/usage/index.js';
import { jobNameOf } from '../../jobs/command/job-name.js';
import { spawnCommand } from '../../jobs/command/spawn.js';
import { TupleStore } from '../../store/tuple-store.js';
import { cgroupMeter } from '../../usage/cgroup.js';
import { hostMeter } from '../../usage/host.js';
import { treeMeter } from '../../usage/process-tree.js';
import { type Meter, perSecond } from '../../usage/sampling.js';
import type { FoundWorkload } from '../../usage/source.js';
import { addFlags, flag, type FlagsOf, jsonFlag, valuesOf } from '../flags.js';
import { SAMPLING_FLAGS } from '../job-options.js';
import { listOf, positiveInteger } from '../options.js';
import { formatRows, print, printable, redrawing } from '../output.js';
import { say, write } from '../run/terminal.js';
import { becomeWrapper, exitLike } from '../run/wrapper.js';
import { ownHost } from '../with-store.js';

const FLAGS = {
  pid: flag('--pid <pid>', 'watch this process and its descendants', positiveInteger),
  cgroup: flag('--cgroup <group>', 'watch this cgroup, by its name or its folder'),
  host: flag('--host', 'watch the whole machine'),
  name: flag('--name <workload>', 'the name its samples are stored under (default: from what is watched)'),
  horizons: flag(
    '--horizons <list>',
    'samples to look ahead (default: 1,20,100,200)',
    listOf(positiveInteger),
  ),
  resources: flag(
    '--resources <list>',
    'which of cpu, io and memory to forecast (default: cpu,io)',
    listOf(String),
  ),
  count: flag('--count <samples>', 'stop watching after this many samples', positiveInteger),
  ...SAMPLING_FLAGS,
  save: flag('--no-save', 'store nothing').conflicts('retentionSeconds'),
  json: jsonFlag('print a line of JSON for each sample'),
};
type Flags = FlagsOf<typeof FLAGS>;

/** One step of a watch; also its JSON line. */
interface WatchStep {
  workload: string;
  sample: Sample;
  source: ForecastSource;
  forecasts: Forecast[];
}

const SOURCES: Record<ForecastSource, string> = {
  own: 'own model',
  class: "class's model",
  'moving-average': 'moving average',
};

const HELP = `
CPU and waiting are in cores. Forecasts come from a moving average until a model
trained on the workload's stored and new samples proves better. A command keeps
its input, output, terminal, exit code and signal, and watch then writes to stderr.

Examples:
  forerun watch --pid 4242
  forerun watch --cgroup /system.slice/postgresql.service --json
  forerun watch --name build --step 500ms -- make -j2`;

export function define(command: Command): void {
  addFlags(command, FLAGS)
    .description("show a workload's use of CPU, disk and memory with forecasts, and store it")
    .usage('[options] (--pid <pid> | --cgroup <group> | --host | -- <command...>)')
    .argument('[command...]', 'a program to start and watch, and its arguments')
    .passThroughOptions()
    .addHelpText('after', HELP)
    .action(watch);
}

async function watch(command: string[], flags: Flags): Promise<void> {
  const { pid, cgroup, host, json } = flags;
  if ([pid, cgroup, host, command[0]].filter((target) => target !== undefined).length !== 1)
    throw new ForerunError(
      'INVALID_ARGUMENT',
      'watch needs exactly one of --pid, --cgroup, --host and -- COMMAND',
    );
  if (cgroup !== undefined) checkPath('--cgroup', cgroup);
  const name = pid ? `pid-${pid}` : (cgroup ?? (host ? ownHost() : jobNameOf(command)));
  const workload = checkName('--name', flags.name ?? name);
  // Refuses bad flags before a store is made.
  new Watch(workload, flags, undefined);
  if (command.length > 0) return watchCommand(command, workload, flags);
  const redraw = !json && process.stdout.isTTY && process.env.TERM !== 'dumb' && redrawing();
  const watch = new Watch(workload, flags, await openStore(flags));
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void watch.close());
  const show = (step: WatchStep): void => (redraw ? redraw(stepPanel(step)) : print(lineOf(step, flags)));
  await watch.follow(() => meterOf(flags), show).finally(() => watch.close());
}

/** A watch has nothing to gain from a long wait for its store, and a command's exit would be held up. */
function openStore({ store, save }: Flags): Promise<TupleStore> {
  return TupleStore.open(store, { timeoutSeconds: 5, readOnly: !save });
}

function lineOf(step: WatchStep, { json }: Flags): string {
  return json ? printableJson(step) : stepLine(step);
}

function meterOf({ pid, cgroup }: Flags): Meter {
  if (pid !== undefined) return treeMeter(pid, '/');
  return cgroup === undefined ? hostMeter('/') : cgroupMeter(cgroup, '/');
}

/** Nothing that goes wrong with the watching may affect the command. */
async function watchCommand(command: string[], workload: string, flags: Flags): Promise<void> {
  const wrapper = becomeWrapper();
  const warn = (error: unknown): undefined => {
    // A command that has ended already leaves nothing to watch.
    if (codeOf(error) !== 'NOT_FOUND') say(`warning: ${messageOf(error)}`);
  };
  const watch = new Watch(workload, flags, await openStore(flags).catch(warn));
  const show = (step: WatchStep): void => write(`${lineOf(step, flags)}\n`);
  const onSpawn = ({ pid }: { pid: number }): void => {
    wrapper.started();
    watch.follow(() => treeMeter(pid, '/'), show).catch(warn);
  };
  exitLike(await spawnCommand(command, { ...wrapper.options, onSpawn }).finally(() => watch.close()));
}

/** An agent that has one workload and plans nothing. Building it checks the flags and starts nothing. */
class Watch {
  readonly #agent: Agent;
  #rates: Meter | undefined;

  constructor(
    private readonly workload: string,
    private readonly flags: Flags,
    private readonly store: TupleStore | undefined,
  ) {
    this.#agent = new Agent({
      store,
      watchOnly: { save: flags.save! },
      sources: [{ read: async () => this.#read() }],
      hosts: { read: async () => [] },
      ...valuesOf(SAMPLING_FLAGS, flags),
      forecasts: { horizons: flags.horizons, resources: flags.resources as Resource[] | undefined },
      onWarning: ({ message }) => say(`warning: ${message}`),
    });
  }

  /** Shows each sample until the workload ends, the count is reached or the watch is closed. */
  async follow(openMeter: () => Meter, show: (step: WatchStep) => void): Promise<void> {
    const rates = perSecond(openMeter());
    let shown = 0;
    return this.#agent.run({
      onStep: async ({ workloads: [watched] }) => {
        // The agent's first step comes at once, when there is nothing to measure yet.
        this.#rates = rates;
        const { sample, source, forecasts } = watched ?? {};
        if (sample) show({ workload: this.workload, sample, source: source!, forecasts: forecasts! });
        if (!watched || (sample && ++shown === this.flags.count)) await this.#agent.close();
      },
    });
  }

  async close(): Promise<void> {
    await this.#agent.close();
    await this.store?.close();
  }

  #read(): FoundWorkload[] {
    const use = this.#rates?.();
    return use || !this.#rates ? [{ id: this.workload, use }] : [];
  }
}

function formatUse(resource: Resource, amount: number | undefined): string {
  if (amount === undefined) return '-';
  return resource === 'cpu'
    ? amount.toFixed(2)
    : `${formatBytes(Math.round(amount))}${resource === 'io' ? '/s' : ''}`;
}

function useLine(sample: Sample): string {
  const uses = RESOURCES.map((resource) => `${resource} ${formatUse(resource, sample[resource])}`);
  return [
    new Date(sample.time).toTimeString().slice(0, 8),
    ...uses,
    `waiting ${formatUse('cpu', sample.waiting)}`,
  ].join('  ');
}

/** For logs, and for a terminal that a command shares: use now, and the medians at the middle horizon. */
export function stepLine({ sample, source, forecasts }: WatchStep): string {
  const horizons = [...new Set(forecasts.map(({ horizon }) => horizon))];
  const shown = forecasts.filter(({ horizon }) => horizon === horizons[(horizons.length - 1) >> 1]);
  if (shown.length === 0) return useLine(sample);
  const levels = shown.map(({ resource, level }) => `${resource} ${formatUse(resource, level?.median)}`);
  return `${useLine(sample)}  | in ${formatDuration(shown[0]!.aheadSeconds)}: ${levels.join('  ')} (${SOURCES[source]})`;
}

/** For a terminal of its own: every forecast. */
export function stepPanel({ workload, sample, source, forecasts }: WatchStep): string[] {
  const rows = forecasts.map(({ resource, aheadSeconds, probability, level }) => ({
    '': resource,
    in: formatDuration(aheadSeconds),
    rises: formatPercent(probability, 0),
    low: formatUse(resource, level?.low),
    median: formatUse(resource, level?.median),
    high: formatUse(resource, level?.high),
  }));
  const table = formatRows(rows).split('\n');
  return [`${printable(workload)}, forecast by its ${SOURCES[source]}`, useLine(sample), '', ...table];
}
