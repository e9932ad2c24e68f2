#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { ForerunError } from '../errors.js';
import { COMMANDS } from './commands.js';
import { EXIT, printError } from './output.js';
import { version } from './version.js';

async function main(args: string[]): Promise<void> {
  const program = new Command('forerun')
    .description(
      'Predict how long a job will take on a shared machine, and watch workloads for interference.',
    )
    .version(version())
    .enablePositionalOptions()
    .showHelpAfterError('(add --help for usage)')
    .exitOverride();
  // Only the command that was asked for is loaded, since `run` stands in front of every job.
  const asked = COMMANDS.filter(([name]) => name === args[0]);
  for (const [name, load] of asked.length > 0 ? asked : COMMANDS)
    (await load()).define(program.command(name));
  await program.parseAsync(args, { from: 'user' });
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage;
  } else if (error instanceof ForerunError) {
    printError(error.message);
    process.exitCode = error.code === 'INVALID_ARGUMENT' ? EXIT.usage : EXIT.failure;
  } else {
    throw error;
  }
}

void main(process.argv.slice(2)).catch(fail);
