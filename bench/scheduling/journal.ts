import { existsSync, readFileSync, writeFileSync } from 'node:fs';

/** `--journal FILE` keeps each result as it comes, so that a run that stops after `--minutes N` can go on later. */
export const JOURNAL_OPTIONS = { journal: { type: 'string' }, minutes: { type: 'string' } } as const;

/** A function that gives what the journal has under a key, working it out first if there is nothing. */
export function openJournal({ journal, minutes }: { journal?: string; minutes?: string }) {
  const entries: Record<string, unknown> =
    journal && existsSync(journal) ? JSON.parse(readFileSync(journal, 'utf8')) : {};
  return async <T>(key: string, work: () => T | Promise<T>): Promise<T> => {
    if (key in entries) return entries[key] as T;
    if (journal && process.uptime() > 60 * Number(minutes ?? Infinity)) {
      console.log(`Stopped before ${key}. Run it again with the same journal to go on.`);
      process.exit(0);
    }
    entries[key] = await work();
    if (journal) writeFileSync(journal, JSON.stringify(entries));
    return entries[key] as T;
  };
}
