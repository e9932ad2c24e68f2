import { Command, CommanderError } from 'commander';
import { ForerunError } from '../core/errors.js';
import { EXIT, print, printError, safeLines } from './output.js';
import { version } from './version.js';

export type Commands = [name: string, load: () => Promise<{ define(command: Command): void }>][];

/** Carries out this process's command line and sets its exit code. */
export async function runProgram(commands: Commands): Promise<void> {
  await parse(commands, process.argv.slice(2)).catch(fail);
}

async function parse(commands: Commands, args: string[]): Promise<void> {
  const program = new Command('forerun')
    .description(
      'Predict how long a job will take on a shared machine, and watch workloads for interference.',
    )
    .version(version())
    .enablePositionalOptions()
    .showHelpAfterError('(add --help for usage)')
    .configureOutput({
      writeOut: (text) => print(text.trimEnd()),
      outputError: (text, write) => write(safeLines(text)),
    })
    .exitOverride();
  // Only the command that was asked for is loaded.
  const asked = commands.filter(([name]) => name === args[0]);
  for (const [name, load] of asked.length > 0 ? asked : commands)
    (await load()).define(program.command(name));
  await program.parseAsync(args, { from: 'user' });
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  } else if (error instanceof ForerunError) {
    printError(error.message);
    process.exitCode ??= error.code === 'INVALID_ARGUMENT' ? EXIT.usage : EXIT.failure;
  } else if (error instanceof Error && 'syscall' in error) {
    // The system's refusal is no fault of ours, so a stack trace would not help.
    printError(error.message);
    process.exitCode = EXIT.failure;
  } else {
    throw error;
  }
}
