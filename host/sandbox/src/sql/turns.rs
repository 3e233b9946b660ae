//! Keeps jobs that each use several SQLite files from waiting on one another for ever.
//!
//! SQLite makes writers wait their turn at one file. A job that needs more takes its turn at all of
//! them beforehand, in order of name.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result};

use crate::Context;

const RETRY: Duration = Duration::from_millis(2);

/// The turns last until this is dropped.
pub(super) struct FileTurns {
    _locks: Vec<File>,
}

impl FileTurns {
    /// Takes each file, and whether it is written.
    pub fn take(context: &Context, uses: Vec<(PathBuf, bool)>) -> Result<FileTurns> {
        let mut files = BTreeMap::<PathBuf, bool>::new();
        uses.into_iter().for_each(|(file, writes)| *files.entry(file).or_default() |= writes);
        if files.len() < 2 || files.values().all(|writes| !writes) {
            files.clear();
        }
        // Closing a second handle on the database itself would give up SQLite's own locks.
        let folder = context.root.join(".restage/turns");
        let take = |(file, writes): (PathBuf, bool)| -> Result<File> {
            fs::create_dir_all(&folder)?;
            let name = xxhash_rust::xxh3::xxh3_64(file.as_os_str().as_bytes());
            let lock = File::create(folder.join(format!("{name:016x}")))?;
            loop {
                match if writes { lock.try_lock() } else { lock.try_lock_shared() } {
                    Err(TryLockError::WouldBlock) => context.cancel.check()?,
                    taken => return Ok(taken.map(|()| lock)?),
                }
                thread::sleep(RETRY);
            }
        };
        let locks = files.into_iter().map(take).collect::<Result<_>>();
        Ok(FileTurns { _locks: locks.context("while it waited for its turn at a SQLite file")? })
    }
}
