import { statSync } from 'node:fs';
import { basename, delimiter, join } from 'node:path';

const SHELL = /^(ba|da|z|k|a)?sh$/;
const INTERPRETER =
  /^(node|nodejs|deno|bun|tsx|python[\d.]*|pypy[\d.]*|ruby|perl|php|Rscript|julia|lua|java)$/;
/** Flags known to take no value, so that what follows is still the script. */
const PLAIN_FLAG = /^(-[uxOBIw]+|-jar|run|--enable-source-maps|--no-warnings|--vanilla|-Xm[sx]\d+[a-zA-Z]?)$/;

/** Programs that run another: the letters of their options that take a value, and their operands before the command. */
const WRAPPERS = new Map<string, [valued: string, operands?: number]>([
  ...['nohup', 'setsid', 'chronic', 'command', 'busybox', 'if', 'while', 'until', 'do', 'then', '!', '{'].map(
    (name): [string, [string]] => [name, ['']],
  ),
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
/** What a shell line does before its work. */
const PREPARATION = /^(cd|umask|ulimit|echo|printf|test|mkdir|true)$/;
/** A word with its quotes, or what ends a command. */
const SHELL_TOKEN = /(?:'[^']*'|"(?:\\.|[^"\\])*"|\$\([^)]*\)|`[^`]*`|\\.|[<>]&|[^\s;&|()])+|[;&|()\n]/gs;

/**
 * A job's name from its command: the script that an interpreter runs, or else the program, seen through wrappers and
 * shells. Any other argument may be a secret, so a word is used only where a program stands, or a script that exists.
 */
export function jobNameOf(command: readonly string[]): string {
  return nameIn(command) ?? 'job';
}

function nameIn([program = '', ...args]: readonly string[]): string | undefined {
  const name = basename(program).replace(/\.exe$/i, '');
  const wrapper = WRAPPERS.get(name);
  if (wrapper && args.length > 0) {
    const [first = '', ...rest] = wrapped(args, ...wrapper);
    return first === '-c' ? nameInLine(rest[0]) : isPlain(first) ? nameIn([first, ...rest]) : undefined;
  }
  if (SHELL.test(name)) {
    const place = args.findIndex(
      (word, index) => !/^[-+]/.test(word) && !/^[-+]\w*o$/i.test(args[index - 1] ?? ''),
    );
    const isLine = args.slice(0, place).some((flag) => /^-\w*c/.test(flag));
    return isLine ? nameInLine(args[place]) : scriptName(args[place]);
  }
  if (!INTERPRETER.test(name)) return name || undefined;
  const [first = '', second = ''] = args.slice(args.findIndex((argument) => !PLAIN_FLAG.test(argument)));
  if (name.startsWith('py') && first === '-m' && /^[\w.]+$/.test(second)) return second;
  return scriptName(first) ?? name;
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

/** The simple commands of a shell line, each as its words without quotes and leading variables. Nothing is expanded. */
export function commandsOf(line: string): string[][] {
  const commands: string[][] = [[]];
  for (const token of line.match(SHELL_TOKEN) ?? []) {
    if (/^[;&|()\n]$/.test(token)) commands.push([]);
    else commands.at(-1)!.push(token.replace(/\\(.)|'([^']*)'|"([^"]*)"/gs, '$1$2$3'));
  }
  return commands.map((words) => wrapped(words, '')).filter((words) => words.length > 0);
}

/** The first command of a shell line that does some work. */
function nameInLine(line = ''): string | undefined {
  for (const words of commandsOf(line)) {
    const name = isProgram(words[0]) ? nameIn(words) : undefined;
    if (name && !PREPARATION.test(name)) return name;
  }
  return undefined;
}

const isPlain = (word: string): boolean => /^([\p{L}\d_.+][\p{L}\d_.+-]*|[!{])$/u.test(basename(word));

/** This is no full parser of the shell, so a bare word has to prove that it is a program. */
function isProgram(word = ''): boolean {
  const isOnPath = (): boolean =>
    (process.env.PATH ?? '').split(delimiter).some((folder) => scriptName(join(folder, word)));
  return isPlain(word) && (WRAPPERS.has(word) || word.includes('/') || isOnPath());
}

function scriptName(path = ''): string | undefined {
  try {
    return !path.startsWith('-') && statSync(path, { throwIfNoEntry: false })?.isFile()
      ? basename(path)
      : undefined;
  } catch {
    return undefined;
  }
}
