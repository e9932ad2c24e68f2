import type { Command } from 'commander';

type Loader = () => Promise<{ define(command: Command): void }>;

/** Every command, in the order of `--help`. */
export const COMMANDS: [name: string, load: Loader][] = [];
