import { readFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { TupleStore } from '../../src/index.js';
import { contentsOf, recordsOf, releases, takesEverythingNew } from '../released/contents.js';
import { nodeScript } from '../support/scripts.js';
import { PASSWORD, startPostgres } from './servers/postgres.js';

async function serverWith({ path }) {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  await postgres.sql(readFileSync(path('postgres.sql'), 'utf8'));
  return postgres;
}

test.each(releases())('the PostgreSQL store of $version opens whole and takes new runs', async (release) => {
  const postgres = await serverWith(release);
  for (const readOnly of [true, false]) {
    const store = await TupleStore.open(postgres.address, { readOnly });
    expect(await contentsOf(store)).toEqual(release.read('contents.json'));
    if (release.has('records.json')) expect(await recordsOf(store)).toEqual(release.read('records.json'));
    if (!readOnly) await takesEverythingNew(store);
    await store.close();
  }
});

test('a migration that is killed halfway leaves format 1 readable, and the next keeps the grants', async () => {
  const release = releases().find(({ version }) => version === '0.1.0');
  const postgres = await serverWith(release);
  const format = async () =>
    (await postgres.sql('SELECT version FROM forerun.forerun_format')).rows[0].version;
  await postgres.sql(`
    CREATE USER worker PASSWORD 'x'; GRANT USAGE ON SCHEMA forerun TO worker;
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA forerun TO worker;
    CREATE FUNCTION dawdle() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(1); END';
    CREATE EVENT TRIGGER dawdle ON ddl_command_end WHEN TAG IN ('CREATE INDEX') EXECUTE FUNCTION dawdle()`);
  const child = execa(...nodeScript(`await forerun.TupleStore.open('${postgres.address}');`), {
    reject: false,
  });
  const sleepers = () => postgres.sql("SELECT FROM pg_stat_activity WHERE wait_event = 'PgSleep'");
  await vi.waitUntil(async () => (await sleepers()).rowCount, { timeout: 60_000 });
  child.kill('SIGKILL');
  await child;
  await postgres.sql('DROP EVENT TRIGGER dawdle');

  const asWorker = postgres.address.replace(`forerun:${PASSWORD}`, 'worker:x');
  const reader = await TupleStore.open(asWorker, { readOnly: true });
  expect(await contentsOf(reader)).toEqual(release.read('contents.json'));
  expect(await reader.records.list('running')).toEqual([]);
  await reader.close();
  await expect(TupleStore.open(asWorker)).rejects.toThrow(/has format 1 .* its owner/);
  expect(await format()).toBe(1);

  await (await TupleStore.open(postgres.address)).close();
  expect(await format()).toBe(3);
  const store = await TupleStore.open(asWorker);
  expect(await contentsOf(store)).toEqual(release.read('contents.json'));
  await takesEverythingNew(store);
  await store.close();
});
