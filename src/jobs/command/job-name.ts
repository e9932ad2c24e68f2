import { statSync } from 'node:fs';
import { basename } from 'node:path';

const INTERPRETER =
  /^(node|nodejs|deno|bun|tsx|python[\d.]*|pypy[\d.]*|ruby|perl|php|Rscript|julia|lua|java|(ba|da|z|k)?sh)$/;
const WRAPPER = /^(env|nice|nohup|time|sudo|exec)$/;
/** Flags known to take no value, so that what follows is still the script. */
const PLAIN_FLAG = /^(-[uxOBIw]+|-jar|run|--enable-source-maps|--no-warnings|--vanilla|-Xm[sx]\d+[a-zA-Z]?)$/;

/**
 * A job's name from its command: the script that an interpreter runs, or else the program. Any other argument may
 * be a secret, so one is used only where a script stands and only if it is a file.
 */
export function jobNameOf([program = '', ...args]: readonly string[]): string {
  const name = basename(program).replace(/\.exe$/i, '');
  if (WRAPPER.test(name)) {
    const start = args.findIndex((argument) => !/^\w+=/.test(argument));
    if (start >= 0 && !args[start]!.startsWith('-')) return jobNameOf(args.slice(start));
  }
  if (!INTERPRETER.test(name)) return name || 'job';
  const [first = '', second = ''] = args.slice(
    Math.max(
      0,
      args.findIndex((argument) => !PLAIN_FLAG.test(argument)),
    ),
  );
  if (name.startsWith('py') && first === '-m' && /^[\w.]+$/.test(second)) return second;
  return isFile(first) ? basename(first) : name;
}

function isFile(path: string): boolean {
  try {
    return !path.startsWith('-') && statSync(path).isFile();
  } catch {
    return false;
  }
}
