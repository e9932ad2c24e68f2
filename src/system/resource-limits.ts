import { readText } from './kernel-files.js';

/** A process's `ulimit` of one resource, by its name in `/proc/PID/limits`. Undefined where Linux does not tell. */
export function resourceLimit(name: string, pid: number): { soft: number; hard: number } | undefined {
  const found = new RegExp(`^Max ${name} +(\\w+) +(\\w+)`, 'm').exec(readText(`/proc/${pid}/limits`) ?? '');
  const amount = (text = ''): number => (text === 'unlimited' ? Infinity : Number(text));
  return found ? { soft: amount(found[1]), hard: amount(found[2]) } : undefined;
}
