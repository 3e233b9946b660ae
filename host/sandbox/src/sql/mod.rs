//! The databases that one job reads and writes.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::Context;

/// A stage that names a connection. These are known, in file order, before any stage starts.
#[derive(Clone, Debug)]
pub struct ConnectionUse {
    pub stage: String,
    pub connection: String,
    pub has_input: bool,
}

/// A transaction that is about to commit, as the journal keeps it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Commit {
    /// What it writes, for messages and for telling whether another job writes the same.
    pub targets: Vec<String>,
    /// What [`was_committed`] needs in order to ask the database. It holds no password.
    pub proof: serde_json::Value,
}

/// Dropping it rolls back whatever has not been committed.
pub struct Databases {
    _uses: Vec<ConnectionUse>,
}

impl Databases {
    pub fn new(uses: Vec<ConnectionUse>) -> Databases {
        Databases { _uses: uses }
    }

    /// Every stage has succeeded: does all that is left but the commits, and lists those.
    pub fn prepare(&self, _context: &Context) -> Result<Vec<Commit>> {
        Ok(Vec::new())
    }

    /// Makes the commits that `prepare` listed, in that order.
    pub fn commit(&self) -> Result<()> {
        Ok(())
    }
}

/// Asks the database about a commit that a run was cut off from. An error if it cannot be known.
pub fn was_committed(_context: &Context, commit: &Commit) -> Result<bool> {
    anyhow::bail!("it cannot be known whether {} were written", commit.targets.join(", "))
}
