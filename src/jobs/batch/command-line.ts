// What can be learnt from a command without keeping it. Any word may be a secret, so only the names of real programs
// are kept as text, and the rest as keyed hashes.
import { createHmac } from 'node:crypto';
import { sum } from '../../core/statistics.js';
import { commandsOf, JobNamer } from '../command/job-name.js';

export interface CommandTraits {
  job: string;
  size?: number;
  /** `command` stands for the whole command, and `form` for it with any files. */
  labels: { command: string; form: string };
}

/** What comes next is written, not read. */
const BEFORE_OUTPUT = /^(\d?>+|-o|--out(put|file)?)$/;
const MOST_PROGRAMS = 3;

/** Reads the commands of one batch. */
export class CommandReader {
  readonly #key: Uint8Array;
  readonly #namer: JobNamer;

  constructor(key: Uint8Array, cwd: string, env: NodeJS.ProcessEnv) {
    this.#key = key;
    this.#namer = new JobNamer(cwd, env);
  }

  hash(value: unknown): string {
    return createHmac('sha256', this.#key).update(JSON.stringify(value)).digest('base64url').slice(0, 16);
  }

  read(command: string | readonly string[]): CommandTraits {
    const stages = typeof command === 'string' ? commandsOf(command) : [command];
    const programs = new Set(this.#namer.namesOf(stages));
    const inputs = new Map<string, number>();
    const form = stages.map((words) =>
      words.map((word, index) => {
        if (BEFORE_OUTPUT.test(words[index - 1] ?? '') || /^(\d?>|(of|--out\w*)=)/.test(word)) return 0;
        const file = word.replace(/^([\w-]+=|<)/, '');
        const bytes = index === 0 ? undefined : this.#namer.sizeOf(file);
        if (bytes === undefined || [...programs].some((name) => file.endsWith(name))) return word;
        inputs.set(file, bytes);
        return 1;
      }),
    );
    return {
      job: [...programs].slice(0, MOST_PROGRAMS).join('+') || 'sh',
      size: sum([...inputs.values()]) || undefined,
      labels: { command: this.hash(command), form: this.hash(form) },
    };
  }
}
