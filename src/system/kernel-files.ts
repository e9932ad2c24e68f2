import { readdirSync, readFileSync } from 'node:fs';
import { attempt } from '../core/errors.js';

/** USER_HZ, which is fixed on every architecture that Node runs on. */
export const TICK_SECONDS = 0.01;

/** A procfs, sysfs or cgroup file's text, or undefined where it is missing or refuses to be read. */
export function readText(path: string, encoding: 'utf8' | 'latin1' = 'utf8'): string | undefined {
  return attempt(() => readFileSync(path, encoding));
}

/** The PIDs in procfs, or the threads in a process's `task` folder. Undefined where there is no such folder. */
export function listIds(folder: string): number[] | undefined {
  return attempt(() => readdirSync(folder).map(Number).filter(Number.isInteger));
}

/** A finite number, or undefined for anything else, such as `max` or empty text. */
export function toNumber(text: string | undefined): number | undefined {
  const value = text?.trim() ? Number(text) : NaN;
  return Number.isFinite(value) ? value : undefined;
}

export function readNumber(path: string): number | undefined {
  return toNumber(readText(path));
}

/** The number after `key` in a file of `key value` or `key: value` lines. `key` is a plain word. */
export function fieldOf(text: string | undefined, key: string): number | undefined {
  return toNumber(text && new RegExp(`^${key}:?[ \\t]+(\\d+)`, 'm').exec(text)?.[1]);
}

/** Total seconds with some task stalled, from a pressure file. */
export function stalledSeconds(text: string | undefined): number | undefined {
  const microseconds = toNumber(text && /^some .*total=(\d+)/m.exec(text)?.[1]);
  return microseconds === undefined ? undefined : microseconds / 1e6;
}

/** How far a counter rose; undefined when either end is unknown or the counter was reset. */
export function increase(before: number | undefined, after: number | undefined): number | undefined {
  return before === undefined || after === undefined || after < before ? undefined : after - before;
}

/** The CPUs in a list such as `0-2,8`. */
export function parseCpuList(list: string): number[] {
  return list.split(',').flatMap((range) => {
    const [first = 0, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, index) => first + index);
  });
}

/** The CPUs that the process or thread with this procfs folder may run on, in rising order. */
export function cpusAt(folder: string): number[] | undefined {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readText(`${folder}/status`) ?? '')?.[1];
  return list === undefined ? undefined : parseCpuList(list);
}

let knownBootId: string | undefined;

/** Differs between machines, and after a restart. Undefined where Linux does not tell. */
export function bootId(): string | undefined {
  return (knownBootId ??= readText('/proc/sys/kernel/random/boot_id')?.trim());
}

/** The C library of this process, where Linux tells. */
export function libc(): 'glibc' | 'musl' | undefined {
  const maps = readText('/proc/self/maps');
  return maps?.includes('/ld-musl-') ? 'musl' : maps?.includes('/libc') ? 'glibc' : undefined;
}

/** A process's `ulimit` of one resource, by its name in `/proc/PID/limits`. Undefined where Linux does not tell. */
export function resourceLimit(name: string, pid: number): { soft: number; hard: number } | undefined {
  const found = new RegExp(`^Max ${name} +(\\w+) +(\\w+)`, 'm').exec(readText(`/proc/${pid}/limits`) ?? '');
  const amount = (text = ''): number => (text === 'unlimited' ? Infinity : Number(text));
  return found ? { soft: amount(found[1]), hard: amount(found[2]) } : undefined;
}
