import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { TupleStore } from '../../src/index.js';
import { contentsOf, releases } from '../released/contents.js';
import { startPostgres } from './servers/postgres.js';

test.each(releases())(
  'the PostgreSQL store of $version opens whole and takes new runs',
  async ({ path, read }) => {
    const postgres = await startPostgres();
    onTestFinished(postgres.stop);
    await postgres.sql(readFileSync(path('postgres.sql'), 'utf8'));
    const store = await TupleStore.open(postgres.address);
    expect(await contentsOf(store)).toEqual(read('contents.json'));
    expect(await store.append('etl', { seconds: 1 })).toBe(true);
    await store.close();
  },
);
