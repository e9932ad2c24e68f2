// The tests' own helpers. They carry no annotations, so they are loaded by address and their types are stated here.

interface Postgres {
  address: string;
  newAddress: () => string;
  connect: () => Promise<{ query(sql: string): Promise<unknown>; end(): Promise<void> }>;
  crash: () => Promise<void>;
  shutDown: () => Promise<void>;
  start: () => Promise<void>;
  stop: () => Promise<void>;
}

const fromTests = (path: string): Promise<unknown> =>
  import(new URL(`../../test/${path}`, import.meta.url).href);

/** Starts a server of its own on loopback. PostgreSQL's programs must be on PATH. */
export const { startPostgres } = (await fromTests('integration/servers/postgres.ts')) as {
  startPostgres: () => Promise<Postgres>;
};

export const { lockStore } = (await fromTests('support/sqlite.ts')) as {
  lockStore: (path: string) => () => void;
};
