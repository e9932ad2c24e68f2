import { hostname } from 'node:os';
import { type Command, Option } from 'commander';
import { checkName, invalid } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { printableJson } from '../../core/format.js';
import type { Resource } from '../../core/sample.js';
import { jobNameOf } from '../../jobs/command/job-name.js';
import { spawnCommand } from '../../jobs/command/spawn.js';
import { durationArgument, positiveInteger, storeOption } from '../options.js';
import { print } from '../output.js';
import { inheritedDescriptors } from '../run/inherited.js';
import { exitLike, startFailureCode } from '../run/exit.js';
import { say, write } from '../run/terminal.js';
import { cgroupMeter } from '../../usage/cgroup.js';
import { hostMeter } from '../../usage/host.js';
import { treeMeter } from '../../usage/process-tree.js';
import type { Meter } from '../../usage/sampling.js';
import { stepOption, Watch, type WatchSettings } from '../watch/follow.js';
import { stepLine, stepPanel, type WatchStep } from '../watch/view.js';

interface Flags extends Omit<WatchSettings, 'workload'> {
  pid?: number;
  cgroup?: string;
  host?: boolean;
  name?: string;
  json?: boolean;
}

const HELP = `
CPU and waiting are in cores. Forecasts come from a moving average until a model
trained on the workload's stored and new samples proves better. A command keeps
its input, output, terminal, exit code and signal, and watch then writes to stderr.

Examples:
  forerun watch --pid 4242
  forerun watch --cgroup /system.slice/postgresql.service --json
  forerun watch --name build --step 500ms -- make -j2`;

export function define(command: Command): void {
  command
    .description("show a workload's use of CPU, disk and memory with forecasts, and store it")
    .usage('[options] (--pid <pid> | --cgroup <group> | --host | -- <command...>)')
    .argument('[command...]', 'a program to start and watch, and its arguments')
    .passThroughOptions()
    .option('--pid <pid>', 'watch this process and its descendants', positiveInteger)
    .option('--cgroup <group>', 'watch this cgroup, by its name or its folder')
    .option('--host', 'watch the whole machine')
    .option('--name <workload>', 'the name its samples are stored under (default: from what is watched)')
    .addOption(stepOption())
    .option('--horizons <list>', 'how far to forecast, in samples (default: 1,20,100,200)', (text) =>
      text.split(',').map(positiveInteger),
    )
    .option(
      '--resources <list>',
      'which of cpu, io and memory to forecast (default: cpu,io)',
      (text) => text.split(',') as Resource[],
    )
    .option('--count <samples>', 'stop watching after this many samples', positiveInteger)
    .option('--retention <duration>', 'how long stored samples are kept (default: 7d)', durationArgument)
    .addOption(new Option('--no-save', 'store nothing').conflicts('retention'))
    .option('--json', 'print a line of JSON for each sample')
    .addOption(storeOption())
    .addHelpText('after', HELP)
    .action(watch);
}

async function watch(command: string[], flags: Flags): Promise<void> {
  const { pid, cgroup, host } = flags;
  if ([pid, cgroup, host, command[0]].filter((target) => target !== undefined).length !== 1)
    throw new ForerunError(
      'INVALID_ARGUMENT',
      'watch needs exactly one of --pid, --cgroup, --host and -- COMMAND',
    );
  const named = (fallback: string): Watch =>
    new Watch({ ...flags, workload: checkName('--name', flags.name ?? fallback) });
  if (pid !== undefined) return watchRunning(named(`pid-${pid}`), () => treeMeter(pid, '/'), flags);
  if (cgroup === '') throw invalid('--cgroup', "a cgroup's name or folder", cgroup);
  if (cgroup !== undefined) return watchRunning(named(cgroup), () => cgroupMeter(cgroup, '/'), flags);
  if (host) return watchRunning(named(hostname()), () => hostMeter('/'), flags);
  return watchCommand(named(jobNameOf(command)), command, flags);
}

async function watchRunning(watch: Watch, openMeter: () => Meter, flags: Flags): Promise<void> {
  const stop = new AbortController();
  const store = await watch.openStore();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
  const live = !flags.json && process.stdout.isTTY && process.env.TERM !== 'dumb';
  await watch.follow(
    openMeter,
    store,
    stop.signal,
    live ? redrawing() : (step) => print(flags.json ? printableJson(step) : stepLine(step)),
  );
}

/** Draws each step over the last, cut to the terminal so that no line wraps or scrolls away. */
function redrawing(): (step: WatchStep) => void {
  let drawn = 0;
  return (step) => {
    const lines = stepPanel(step).slice(0, (process.stdout.rows || Infinity) - 1);
    print(
      (drawn > 0 ? `\x1b[${drawn}F\x1b[J` : '') +
        lines.map((line) => line.slice(0, process.stdout.columns || Infinity)).join('\n'),
    );
    drawn = lines.length;
  };
}

/** Nothing that goes wrong with the watching may affect the command. */
async function watchCommand(watch: Watch, command: string[], flags: Flags): Promise<void> {
  const stdio = inheritedDescriptors();
  const warn = (error: unknown): undefined => {
    // A command that has ended already leaves nothing to watch.
    if (codeOf(error) !== 'NOT_FOUND') say(`warning: ${messageOf(error)}`);
  };
  const store = await watch.openStore().catch(warn);
  const stop = new AbortController();
  let following: Promise<void> | undefined;
  const onSpawn = ({ pid }: { pid: number }): void => {
    following = watch
      .follow(
        () => treeMeter(pid, '/'),
        store,
        stop.signal,
        (step) => write(`${flags.json ? printableJson(step) : stepLine(step)}\n`),
      )
      .catch(warn);
  };
  const result = await spawnCommand(command, { stdio, forwardSignals: true, onSpawn }).catch(
    (error: unknown) => {
      process.exitCode = startFailureCode(error);
      if (process.exitCode === undefined) throw error;
      say(messageOf(error));
    },
  );
  stop.abort();
  await (following ?? store?.close());
  if (result) exitLike(result);
}
