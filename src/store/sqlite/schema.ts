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
];
