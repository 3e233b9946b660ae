//! What one job has staged and published, as lines of JSON in a file that its process keeps locked.

use std::fs::{self, File, OpenOptions};
use std::io::{ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::placement::Placement;
use crate::sql::Commit;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    Key(String),
    Staged(PathBuf),
    Publishing(Intent),
    /// The staged file is about to be appended to a target of this length.
    Appending(PathBuf, u64),
    Done,
}

/// All that publishing will do, in order.
#[derive(Clone, Serialize, Deserialize)]
pub struct Intent {
    pub commits: Vec<Commit>,
    pub files: Vec<Placement>,
    pub report: serde_json::Value,
}

impl Intent {
    pub fn targets(&self) -> Vec<String> {
        let tables = self.commits.iter().flat_map(|commit| commit.targets.clone());
        tables.chain(self.files.iter().map(Placement::name)).collect()
    }

    /// Whether it can be left half done.
    pub fn has_steps(&self) -> bool {
        self.commits.len() + self.files.len() > 1 || self.files.iter().any(Placement::appends)
    }
}

pub struct Journal {
    path: PathBuf,
    file: File,
    records: Vec<Record>,
}

fn path_of(folder: &Path, key: &str) -> PathBuf {
    folder.join(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(key.as_bytes())))
}

impl Journal {
    pub fn open(folder: &Path, key: &str) -> Result<Journal> {
        let path = path_of(folder, key);
        let open = || loop {
            fs::create_dir_all(folder)?;
            let file = OpenOptions::new().read(true).append(true).create(true).open(&path)?;
            file.lock()?;
            // Another job may have taken it for a dead one's, before it was locked.
            if let Some(mut journal) = Journal::read(path.clone(), file)? {
                return journal.add(Record::Key(key.into())).map(|()| journal);
            }
        };
        open().with_context(|| format!("cannot write to {}", folder.display()))
    }

    pub fn existing(folder: &Path, key: &str) -> Result<Option<Journal>> {
        let path = path_of(folder, key);
        let file = match OpenOptions::new().read(true).append(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened.with_context(|| format!("cannot read {}", path.display()))?,
        };
        file.lock()?;
        Journal::read(path, file)
    }

    /// The journals of jobs that have ended or died.
    pub fn ownerless(folder: &Path) -> impl Iterator<Item = Journal> + use<> {
        fs::read_dir(folder).into_iter().flatten().filter_map(|entry| {
            let path = entry.ok()?.path();
            let file = OpenOptions::new().read(true).append(true).open(&path).ok()?;
            file.try_lock().ok()?;
            Journal::read(path, file).ok()?
        })
    }

    fn read(path: PathBuf, mut file: File) -> Result<Option<Journal>> {
        if file.metadata()?.nlink() == 0 {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A line that was cut short records something that had not yet happened.
        let records = bytes
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect();
        Ok(Some(Journal { path, file, records }))
    }

    pub fn add(&mut self, record: Record) -> Result<()> {
        let line = format!("\n{}", serde_json::to_string(&record)?);
        self.file
            .write_all(line.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        self.records.push(record);
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data()?;
        super::placement::sync_folder_of(&self.path)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn key(&self) -> &str {
        self.records
            .iter()
            .find_map(
                |record| if let Record::Key(key) = record { Some(key.as_str()) } else { None },
            )
            .unwrap_or_default()
    }

    pub fn intent(&self) -> Option<&Intent> {
        self.records.iter().rev().find_map(|record| {
            if let Record::Publishing(intent) = record { Some(intent) } else { None }
        })
    }

    pub fn is_done(&self) -> bool {
        matches!(self.records.last(), Some(Record::Done))
    }

    /// How long the target was when this staged file last began to be appended to it.
    pub fn appending_at(&self, staged: &Path) -> Option<u64> {
        self.records.iter().rev().find_map(|record| match record {
            Record::Appending(path, length) if path == staged => Some(*length),
            _ => None,
        })
    }

    pub fn has_placed_anything(&self) -> bool {
        self.intent().is_some_and(|intent| {
            intent.files.iter().any(|placement| placement.has_touched_target(self))
        })
    }

    /// The targets, if they may be half published.
    pub fn cut_off_targets(&self) -> Vec<String> {
        self.intent()
            .filter(|intent| intent.has_steps() && !self.is_done())
            .map(Intent::targets)
            .unwrap_or_default()
    }

    /// Forgets an intent that will not be carried out.
    pub fn withdraw(&mut self) -> Result<()> {
        self.file.set_len(0)?;
        let records = std::mem::take(&mut self.records).into_iter();
        records
            .filter(|record| matches!(record, Record::Key(_) | Record::Staged(_)))
            .try_for_each(|record| self.add(record))
    }

    /// Removes the journal and what is still staged.
    pub fn discard(mut self) {
        // While there is an intent, a staged file that is gone counts as published.
        if self.intent().is_some() && !self.is_done() && self.withdraw().is_err() {
            return;
        }
        for record in &self.records {
            if let Record::Staged(path) = record {
                fs::remove_file(path).ok();
            }
        }
        fs::remove_file(&self.path).ok();
    }
}
