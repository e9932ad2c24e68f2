import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { codeOf, ForerunError } from '../core/errors.js';
import { packageFile } from '../system/package-file.js';
import { EXIT, print, printError, safeLines } from './output.js';

type Commands = Record<string, () => Promise<{ define(command: Command): void }>>;

/** Carries out this process's command line and sets its exit code. */
export async function runProgram(commands: Commands): Promise<void> {
  const { version } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')) as { version: string };
  const program = new Command('forerun')
    .description(
      'Predict how long a job will take on a shared machine, and watch workloads for interference.',
    )
    .version(version)
    .enablePositionalOptions()
    .showHelpAfterError('(add --help for usage)')
    .configureOutput({
      writeOut: (text) => print(text.trimEnd()),
      outputError: (text, write) => write(safeLines(text)),
    })
    .exitOverride();
  // Only the command that was asked for is loaded.
  const asked = process.argv[2] ?? '';
  for (const name of Object.hasOwn(commands, asked) ? [asked] : Object.keys(commands))
    (await commands[name]!()).define(program.command(name));
  await program.parseAsync(process.argv.slice(2), { from: 'user' }).catch(fail);
}

function fail(error: Error): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
    return;
  }
  // The system's refusal is no fault of ours, so a stack trace would not help.
  if (!(error instanceof ForerunError) && !Object.hasOwn(error, 'syscall')) throw error;
  printError(error.message);
  process.exitCode ??= exitCodeOf(error);
}

function exitCodeOf(error: Error): number {
  if (codeOf(error) === 'INVALID_ARGUMENT') return EXIT.usage;
  if (codeOf(error) !== 'COMMAND_NOT_STARTED') return EXIT.failure;
  return codeOf(error.cause) === 'ENOENT' ? EXIT.notFound : EXIT.notExecutable;
}
