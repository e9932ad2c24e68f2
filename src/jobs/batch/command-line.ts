// What can be learnt from a command without keeping it. Any word may be a secret, so only the names of real programs
// are kept as text, and the rest as keyed hashes.
import { createHmac } from 'node:crypto';
import { type Stats, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';
import { sum } from '../../core/statistics.js';
import { commandsOf, jobNameOf } from '../command/job-name.js';

export interface CommandTraits {
  job: string;
  size?: number;
  /** `command` stands for the whole command, and `form` for it with any files. */
  labels: { command: string; form: string };
}

/** Words of the shell's own that stand before a command. */
const KEYWORDS = /(^|[;&|(\n])\s*(?:do|then|else|if|exec|[{!]) /g;
/** What comes next is written, not read. */
const BEFORE_OUTPUT = /^(\d?>+|-o|--out(put|file)?)$/;
const MOST_PROGRAMS = 3;

/** Reads the commands of one batch. */
export class CommandReader {
  readonly #key: Uint8Array;
  readonly #cwd: string;
  readonly #path: string[];
  readonly #programs = new Map<string, boolean>();

  constructor(key: Uint8Array, cwd: string, env: NodeJS.ProcessEnv) {
    this.#key = key;
    this.#cwd = cwd;
    this.#path = (env.PATH ?? '').split(delimiter);
  }

  hash(value: unknown): string {
    return createHmac('sha256', this.#key).update(JSON.stringify(value)).digest('base64url').slice(0, 16);
  }

  read(command: string | readonly string[]): CommandTraits {
    const stages = typeof command === 'string' ? commandsOf(command.replace(KEYWORDS, '$1')) : [command];
    const programs = new Set(stages.flatMap((words) => (this.#isProgram(words[0]!) ? jobNameOf(words) : [])));
    const inputs = new Map<string, number>();
    const form = stages.map((words) =>
      words.map((word, index) => {
        if (BEFORE_OUTPUT.test(words[index - 1] ?? '') || /^(\d?>|(of|--out\w*)=)/.test(word)) return 0;
        const file = word.replace(/^([\w-]+=|<)/, '');
        const stats = index === 0 ? undefined : this.#stat(file);
        if (!stats?.isFile() || [...programs].some((name) => file.endsWith(name))) return word;
        inputs.set(file, stats.size);
        return 1;
      }),
    );
    return {
      job: [...programs].slice(0, MOST_PROGRAMS).join('+') || 'sh',
      size: sum([...inputs.values()]) || undefined,
      labels: { command: this.hash(command), form: this.hash(form) },
    };
  }

  #isProgram(word: string): boolean {
    if (!this.#programs.has(word)) {
      const places = word.includes('/') ? ['.'] : this.#path;
      this.#programs.set(
        word,
        places.some((folder) => this.#stat(folder, word)?.isFile()),
      );
    }
    return this.#programs.get(word)!;
  }

  #stat(...path: string[]): Stats | undefined {
    try {
      return statSync(resolve(this.#cwd, ...path), { throwIfNoEntry: false });
    } catch {
      // Too long for a name, or not ours to see.
      return undefined;
    }
  }
}
