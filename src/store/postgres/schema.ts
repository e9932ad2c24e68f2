/** Entry n takes a schema from format n to n + 1. What a released entry does never changes. */
export const MIGRATIONS = [
  `
  CREATE TABLE forerun_format (version integer NOT NULL);
  INSERT INTO forerun_format VALUES (0);
  CREATE TABLE jobs (
    name text COLLATE "C" PRIMARY KEY,
    revision text NOT NULL DEFAULT gen_random_uuid(),
    model text
  );
  CREATE TABLE runs (
    job text COLLATE "C" NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY (CACHE 1),
    id text COLLATE "C" NOT NULL,
    time float8 NOT NULL,
    ok boolean NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (job, position),
    UNIQUE (job, id)
  );
  CREATE INDEX runs_by_time ON runs (job, time, position) INCLUDE (ok);
  CREATE TABLE snapshots (
    job text COLLATE "C" NOT NULL REFERENCES jobs ON DELETE CASCADE,
    model text COLLATE "C" NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (job, model)
  );
  CREATE TABLE readings (host text COLLATE "C" PRIMARY KEY, time float8 NOT NULL, json text NOT NULL);
  CREATE TABLE samples (
    workload text COLLATE "C" NOT NULL,
    time float8 NOT NULL,
    cpu float8,
    io float8,
    memory float8,
    waiting float8,
    PRIMARY KEY (workload, time)
  );
  CREATE TABLE events (
    position bigint GENERATED ALWAYS AS IDENTITY,
    workload text COLLATE "C" NOT NULL,
    time float8 NOT NULL,
    digest bytea NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (workload, time, digest)
  )`,
  `
  CREATE TABLE records (
    kind text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    expires float8,
    text text NOT NULL,
    PRIMARY KEY (kind, key)
  );
  CREATE INDEX records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
  INSERT INTO records VALUES ('revision', 'labelled', NULL, gen_random_uuid());
  CREATE TABLE labelled (position bigint PRIMARY KEY, job text COLLATE "C" NOT NULL)`,
  `
  DROP TABLE labelled;
  CREATE INDEX runs_by_position ON runs (position);
  CREATE INDEX labelled_runs ON runs (position) WHERE json LIKE '%"labels":{"%';
  ALTER TABLE samples ADD COLUMN expires float8;
  ALTER TABLE events ADD COLUMN expires float8, DROP COLUMN digest, ADD PRIMARY KEY (position);
  -- The text itself may be too long for an index entry.
  CREATE UNIQUE INDEX events_once ON events (workload, time, hashtextextended(json, 0));
  CREATE INDEX samples_by_expiry ON samples (workload, expires) WHERE expires IS NOT NULL;
  CREATE INDEX events_by_expiry ON events (workload, expires) WHERE expires IS NOT NULL`,
];
