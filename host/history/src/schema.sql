-- Times are milliseconds since 1970.

CREATE TABLE flows (
  name TEXT PRIMARY KEY,
  runs INTEGER NOT NULL,
  last_began INTEGER,
  last_ended INTEGER
) WITHOUT ROWID;

CREATE TABLE runs (
  id INTEGER PRIMARY KEY,
  root INTEGER,                 -- The run at the top, for one that a sequence started.
  key TEXT NOT NULL UNIQUE,
  resumable INTEGER NOT NULL DEFAULT 1,
  name TEXT NOT NULL,
  invocation TEXT,
  controller TEXT,
  number INTEGER NOT NULL,
  attempt INTEGER NOT NULL DEFAULT 1,
  result TEXT NOT NULL DEFAULT 'Running',
  pid INTEGER NOT NULL,
  lease TEXT,                   -- NULL once the run has ended.
  stopping INTEGER NOT NULL DEFAULT 0,
  began INTEGER NOT NULL,
  ended INTEGER,
  last_began INTEGER,
  last_ended INTEGER,
  rows INTEGER NOT NULL DEFAULT 0,
  warnings INTEGER NOT NULL DEFAULT 0,
  errors INTEGER NOT NULL DEFAULT 0,
  links TEXT,
  user_status TEXT,
  message TEXT,
  call TEXT NOT NULL
);
CREATE INDEX runs_by_name ON runs (name);
CREATE INDEX runs_by_root ON runs (root);
CREATE INDEX runs_going ON runs (lease) WHERE lease IS NOT NULL;

CREATE TABLE log (
  root INTEGER NOT NULL,
  id INTEGER NOT NULL,
  run INTEGER NOT NULL,
  time INTEGER NOT NULL,
  kind TEXT NOT NULL,
  flow TEXT NOT NULL,
  source TEXT NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (root, id)
) WITHOUT ROWID;

CREATE TABLE steps (
  run INTEGER NOT NULL,
  place TEXT NOT NULL,
  turn INTEGER NOT NULL,
  began INTEGER NOT NULL,
  ended INTEGER NOT NULL,
  result TEXT NOT NULL,
  checkpoint INTEGER NOT NULL,
  event TEXT NOT NULL,
  PRIMARY KEY (run, place)
) WITHOUT ROWID;
