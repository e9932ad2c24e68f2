import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { parse } from 'csv-parse/sync';

export type Row = Partial<Record<string, number>>;

/** The numeric columns of every CSV file in a folder. An empty cell is absent. */
export function readFolder(folder: string): { name: string; rows: Row[] }[] {
  const files = readdirSync(folder).filter((file) => file.endsWith('.csv'));
  return files.sort().map((file) => ({
    name: basename(file, '.csv'),
    rows: parse<Row>(readFileSync(join(folder, file)), {
      columns: true,
      cast: (text, { header }) => (header ? text : text === '' ? undefined : Number(text)),
    }),
  }));
}
