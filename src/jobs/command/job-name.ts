import { statSync } from 'node:fs';
import { basename, delimiter, resolve } from 'node:path';
import { attempt } from '../../core/errors.js';

const SHELL = /^(ba|da|z|k|a)?sh$/;
const INTERPRETER =
  /^(node|nodejs|deno|bun|tsx|python[\d.]*|pypy[\d.]*|ruby|perl|php|Rscript|julia|lua|java)$/;
/** Flags known to take no value, so that what follows is still the script. */
const PLAIN_FLAG = /^(-[uxOBIw]+|-jar|run|--enable-source-maps|--no-warnings|--vanilla|-Xm[sx]\d+[a-zA-Z]?)$/;

/** Programs that run another: the letters of their options that take a value, and their operands before the command. */
const WRAPPERS = new Map<string, [valued: string, operands?: number]>([
  ...['nohup', 'setsid', 'chronic', 'command', 'busybox'].map((name): [string, [string]] => [name, ['']]),
  ['env', ['uCS']],
  ['exec', ['a']],
  ['time', ['fo']],
  ['nice', ['n']],
  ['ionice', ['cn']],
  ['stdbuf', ['ioe']],
  ['sudo', ['CDghpRrTtUu']],
  ['doas', ['Cu']],
  ['runuser', ['gGu']],
  ['xargs', ['adEILnPs']],
  ['flock', ['Ew', 1]],
  ['timeout', ['ks', 1]],
  ['taskset', ['', 1]],
  ['chrt', ['DPT', 1]],
]);
const VALUED_LONG_OPTION =
  /^--(unset|chdir|format|output|adjustment|class|classdata|user|group|prompt|timeout|wait|conflict-exit-code|signal|kill-after)$/;
/** Words of the shell's own that stand before a command. */
const KEYWORD = /^(if|while|until|do|then|else|[!{])$/;
/** It may lead to a program only once the line has changed its folder, or a variable has been expanded. */
const EXPLICIT_PATH = /^[.~$].*\//;
/** What a shell line does before its work. */
const PREPARATION = /^(cd|umask|ulimit|echo|printf|test|mkdir|true)$/;
/** A word with its quotes, or what ends a command. */
const SHELL_TOKEN = /(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^)]*\)|`[^`]*`|\\.|[<>]&|[^\s;&|()])+|[;&|()\n]/gs;

/**
 * Names jobs by their commands: the script that an interpreter runs, or else the program, seen through wrappers and
 * shells. Any other argument may be a secret, so a word is used only where a program stands, or a script that exists.
 */
export class JobNamer {
  readonly #cwd: string;
  readonly #path: string[];
  readonly #programs = new Map<string, boolean>();

  constructor(cwd = '.', env = process.env) {
    this.#cwd = cwd;
    this.#path = (env.PATH ?? '').split(delimiter);
  }

  nameOf([program = '', ...args]: readonly string[]): string | undefined {
    const name = basename(program).replace(/\.exe$/i, '');
    const wrapper = WRAPPERS.get(name);
    if (wrapper && args.length > 0) {
      const [first = '', ...rest] = wrapped(args, ...wrapper);
      if (first === '-c') return this.#nameOfLine(rest[0]);
      return isPlain(first) ? this.nameOf([first, ...rest]) : undefined;
    }
    if (SHELL.test(name)) {
      const place = args.findIndex(
        (word, index) => !/^[-+]/.test(word) && !/^[-+]\w*o$/i.test(args[index - 1] ?? ''),
      );
      const isLine = args.slice(0, place).some((flag) => /^-\w*c/.test(flag));
      return isLine ? this.#nameOfLine(args[place]) : this.#scriptName(args[place]);
    }
    if (!INTERPRETER.test(name)) return name || undefined;
    const [first = '', second = ''] = args.slice(args.findIndex((argument) => !PLAIN_FLAG.test(argument)));
    if (name.startsWith('py') && first === '-m' && /^[\w.]+$/.test(second)) return second;
    return this.#scriptName(first) ?? name;
  }

  /** Of those commands of a shell line that start with a program. */
  namesOf(commands: readonly (readonly string[])[]): string[] {
    return commands.flatMap((words) => (this.#isProgram(words[0]!) && this.nameOf(words)) || []);
  }

  /** In bytes. Undefined unless it is a file. */
  sizeOf(...path: string[]): number | undefined {
    const stats = attempt(() => statSync(resolve(this.#cwd, ...path), { throwIfNoEntry: false }));
    return stats?.isFile() ? stats.size : undefined;
  }

  #nameOfLine(line = ''): string | undefined {
    return this.namesOf(commandsOf(line)).find((name) => !PREPARATION.test(name));
  }

  /** This is no full parser of the shell, so a word has to prove that it is a program. */
  #isProgram(word: string): boolean {
    if (!isPlain(word)) return false;
    if (WRAPPERS.has(word) || EXPLICIT_PATH.test(word)) return true;
    const folders = word.includes('/') ? ['.'] : this.#path;
    const exists =
      this.#programs.get(word) ?? folders.some((folder) => this.sizeOf(folder, word) !== undefined);
    this.#programs.set(word, exists);
    return exists;
  }

  #scriptName(path = ''): string | undefined {
    return path.startsWith('-') || this.sizeOf(path) === undefined ? undefined : basename(path);
  }
}

export function jobNameOf(command: readonly string[]): string {
  return new JobNamer().nameOf(command) ?? 'job';
}

/** What is left after options, variables and `operands` more words. */
function wrapped(args: readonly string[], valued: string, operands = 0): string[] {
  let place = 0;
  for (let word; (word = args[place]) && /^(-|\w+=|\d*[<>])/.test(word); place++) {
    const letter = /^-\w+$/.test(word) ? [...word].findIndex((each) => valued.includes(each)) : -1;
    if (letter === word.length - 1 || VALUED_LONG_OPTION.test(word) || /^\d*[<>]+$/.test(word)) place++;
  }
  return args.slice(place + operands);
}

/** The simple commands of a shell line, each as its words without quotes, leading keywords and variables. Nothing is expanded. */
export function commandsOf(line: string): string[][] {
  const commands: string[][] = [[]];
  for (const token of line.match(SHELL_TOKEN) ?? []) {
    if (/^[;&|()\n]$/.test(token)) commands.push([]);
    else if (commands.at(-1)!.length > 0 || !KEYWORD.test(token))
      commands.at(-1)!.push(token.replace(/\\(.)|'([^']*)'|"([^"]*)"/gs, '$1$2$3'));
  }
  return commands.map((words) => wrapped(words, '')).filter((words) => words.length > 0);
}

function isPlain(word: string): boolean {
  return /^[\p{L}\d_.+][\p{L}\d_.+-]*$/u.test(basename(word));
}
