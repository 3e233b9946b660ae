//! Runs, logs and checkpoints, in SQLite.
