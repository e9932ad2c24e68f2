/** `FRUN` in the file's header. */
export const APPLICATION_ID = 0x4652554e;

/** Entry n takes a file from format n to n + 1. A released entry never changes. */
export const MIGRATIONS = [
  `
  CREATE TABLE store.jobs (
    key INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    revision TEXT NOT NULL DEFAULT (lower(hex(randomblob(12)))),
    model TEXT
  );
  CREATE TABLE store.runs (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    job INTEGER NOT NULL,
    id TEXT NOT NULL,
    time REAL NOT NULL,
    ok INTEGER NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (job, id)
  );
  CREATE INDEX store.runs_by_position ON runs (job, position);
  CREATE INDEX store.runs_by_time ON runs (job, time, position, ok);
  CREATE TABLE store.snapshots (
    job INTEGER NOT NULL,
    model TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (job, model)
  );
  CREATE TABLE store.readings (host TEXT PRIMARY KEY, time REAL NOT NULL, json TEXT NOT NULL);
  CREATE TABLE store.samples (
    workload TEXT NOT NULL,
    time REAL NOT NULL,
    cpu REAL,
    io REAL,
    memory REAL,
    waiting REAL,
    PRIMARY KEY (workload, time)
  ) WITHOUT ROWID;
  CREATE TABLE store.events (
    position INTEGER PRIMARY KEY,
    workload TEXT NOT NULL,
    time REAL NOT NULL,
    json TEXT NOT NULL,
    UNIQUE (workload, time, json)
  );
  `,
  `
  CREATE TABLE store.records (kind TEXT NOT NULL, key TEXT NOT NULL, expires REAL, text TEXT NOT NULL, PRIMARY KEY (kind, key));
  CREATE INDEX store.records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
  INSERT INTO store.records VALUES ('revision', 'labelled', NULL, lower(hex(randomblob(12))));
  CREATE TABLE store.labelled (position INTEGER PRIMARY KEY);
  CREATE TABLE store.pending_import (owner TEXT NOT NULL, expires REAL NOT NULL, first INTEGER NOT NULL, last INTEGER NOT NULL);
  CREATE TABLE store.pending_jobs (key INTEGER PRIMARY KEY);
  `,
  `
  DROP TABLE store.labelled;
  DROP TABLE store.pending_jobs;
  CREATE INDEX store.labelled_runs ON runs (position) WHERE json LIKE '%"labels":{"%';
  ALTER TABLE store.samples ADD COLUMN expires REAL;
  ALTER TABLE store.events ADD COLUMN expires REAL;
  CREATE INDEX store.samples_by_expiry ON samples (workload, expires) WHERE expires IS NOT NULL;
  CREATE INDEX store.events_by_expiry ON events (workload, expires) WHERE expires IS NOT NULL;
  `,
];

/** Empty stand-ins for the tables that a file of format 1 lacks, so that it can be read as it is. */
export const FORMAT_1_STAND_INS = MIGRATIONS[1]!.replaceAll('store.', 'main.');
