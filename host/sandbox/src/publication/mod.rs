//! Makes a job's targets appear, each one whole, only once the whole job has succeeded.
//!
//! Files are staged beside their targets, and databases hold a transaction open. Publishing writes
//! down what is about to happen, commits the databases, and then moves the files into place. If it
//! is cut off, the journal lets a later try of the same job finish it, and never repeat it.

mod joint;
mod journal;
mod placement;
mod staged;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context as _, Result, bail, ensure};
use serde_json::Value;

use crate::bindings::restage::plugin::files::{WriteMode, WriteOptions};
use crate::coding::Coding;
use crate::{Context, Work, lock, sql};
use journal::{Intent, Journal, Record};
use placement::Placement;
pub(crate) use placement::sync_folder_of;
use staged::StagedFile;

/// Dropping it discards what was staged, unless publishing has begun.
pub(crate) struct Publication {
    folder: PathBuf,
    key: String,
    journal: Mutex<Option<Journal>>,
    files: Mutex<Vec<Arc<StagedFile>>>,
}

fn folder(root: &Path) -> PathBuf {
    root.join(".restage/publishing")
}

impl Publication {
    pub fn new(root: &Path, key: &str) -> Publication {
        Publication {
            folder: folder(root),
            key: key.into(),
            journal: Mutex::default(),
            files: Mutex::default(),
        }
    }

    fn with_journal<T>(&self, write: impl FnOnce(&mut Journal) -> Result<T>) -> Result<T> {
        match &mut *lock(&self.journal) {
            Some(journal) => write(journal),
            none => write(none.insert(Journal::open(&self.folder, &self.key)?)),
        }
    }

    pub fn stage(
        &self,
        target: &Path,
        options: WriteOptions,
        coding: Coding,
        context: &Context,
    ) -> Result<Arc<StagedFile>> {
        let coding =
            if options.mode == WriteMode::Append { coding.continuing(target)? } else { coding };
        let options = WriteOptions { header: coding.encode_first(&options.header)?, ..options };
        let placement = Placement::new(target, &options, &coding, &self.folder)?;
        refuse_if_cut_off(&self.folder, &[placement.name()])?;
        let mut files = lock(&self.files);
        let clashes = files.iter().any(|other| other.placement.clashes_with(&placement));
        ensure!(
            !clashes,
            "another stage of this job writes it too; join their rows with a funnel, or let both append the same columns"
        );
        self.with_journal(|journal| journal.add(Record::Staged(placement.staged.clone())))?;
        context.cancel.check()?;
        let file = Arc::new(StagedFile::create(placement, &options.header, coding)?);
        files.push(file.clone());
        Ok(file)
    }
}

impl Drop for Publication {
    fn drop(&mut self) {
        if let Some(journal) =
            lock(&self.journal).take().filter(|journal| journal.intent().is_none())
        {
            journal.discard();
        }
    }
}

impl Work {
    /// Finishes what an earlier try of this job began to publish, and returns its report. Nothing,
    /// if it published nothing and so has to run again.
    pub fn recover(&self) -> Result<Option<Value>> {
        let publication = &self.publication;
        let Some(mut journal) = Journal::existing(&publication.folder, &publication.key)? else {
            return Ok(None);
        };
        let Some(intent) = journal.intent().cloned() else {
            journal.discard();
            return Ok(None);
        };
        if !journal.is_done() {
            let made = intent
                .commits
                .iter()
                .map(|commit| sql::was_committed(&self.context, commit))
                .collect::<Result<Vec<_>>>()?;
            if !made.is_empty() && !made.contains(&true) {
                journal.discard();
                return Ok(None);
            }
            if let Some(lost) = made.iter().position(|made| !made) {
                // That transaction is gone, so the job runs again for what is still unwritten.
                self.databases.carry_over(&self.context, &intent.commits[..lost])?;
                *lock(&publication.journal) = Some(journal);
                return Ok(None);
            }
            place_files(&mut journal, &intent, &self.context)?;
        }
        Ok(Some(intent.report))
    }

    /// Publishes every target, and keeps the report until the job is [forgotten](forget).
    pub fn publish(&self, report: Value) -> Result<()> {
        let earlier = lock(&self.publication.journal).as_ref().and_then(Journal::intent).cloned();
        if let Some(earlier) = earlier.filter(|earlier| earlier.report != report) {
            bail!("the job now has other rows: {}", sql::half_published(&earlier.commits[0]));
        }
        let staged = lock(&self.publication.files).clone();
        staged.iter().try_for_each(|file| file.finish())?;
        let files: Vec<_> = staged.iter().map(|file| file.placement.clone()).collect();
        if let Some(database) = files.iter().find(|file| self.databases.is_file(&file.target)) {
            bail!("cannot write {}: it is one of this job's databases", database.name());
        }
        let intent = Intent { commits: self.databases.prepare(&self.context)?, files, report };
        if intent.commits.is_empty() && intent.files.is_empty() {
            return self.databases.commit();
        }
        refuse_if_cut_off(&self.publication.folder, &intent.targets())?;
        self.context.cancel.check()?;
        self.publication.with_journal(|journal| {
            journal.add(Record::Publishing(intent.clone()))?;
            // One rename needs no record to be whole after a power cut.
            if !intent.commits.is_empty() || intent.has_steps() {
                journal.sync()?;
            }
            let published =
                self.databases.commit().and_then(|()| place_files(journal, &intent, &self.context));
            if published.is_err() && intent.commits.is_empty() && !journal.has_placed_anything() {
                return published.and(journal.withdraw());
            }
            published.map_err(|error| match intent.has_steps() {
                true => error
                    .context("publishing stopped part of the way, and `--resume` will finish it"),
                false => error,
            })
        })
    }

    /// Publishes work that is never tried again under its key.
    pub(crate) fn publish_for_good(&self) -> Result<()> {
        let published = self.publish(Value::Null);
        lock(&self.publication.journal).take().into_iter().for_each(Journal::discard);
        published
    }
}

fn place_files(journal: &mut Journal, intent: &Intent, context: &Context) -> Result<()> {
    for placement in &intent.files {
        placement
            .place(journal, context)
            .with_context(|| format!("cannot publish {}", placement.name()))?;
    }
    journal.add(Record::Done)
}

/// Also clears away what killed jobs had staged.
fn refuse_if_cut_off(folder: &Path, targets: &[String]) -> Result<()> {
    for journal in Journal::ownerless(folder) {
        if journal.intent().is_none() {
            journal.discard();
        } else if let Some(shared) =
            journal.cut_off_targets().iter().find(|target| targets.contains(target))
        {
            bail!(
                "an earlier run was cut off while it published {shared}; finish it with `restage run FLOW --resume`, \
                 or give it up with `restage reset FLOW`"
            );
        }
    }
    Ok(())
}

/// Drops the record of a job whose result is safely kept elsewhere, unless it is half published.
pub fn forget(root: &Path, key: &str) {
    if let Ok(Some(journal)) = Journal::existing(&folder(root), key)
        && (journal.is_done() || journal.intent().is_none())
    {
        let commits = journal.intent().map(|intent| intent.commits.clone());
        journal.discard();
        commits.iter().flatten().for_each(sql::forget);
    }
}

/// Whether the job's record is all that would keep a second try from writing its rows twice. Its
/// result must then be on the disk before it is forgotten.
pub fn guards_against_repeat(root: &Path, key: &str) -> bool {
    let guards = |intent: &Intent| !intent.commits.is_empty() || intent.has_steps();
    Journal::existing(&folder(root), key)
        .map_or(true, |journal| journal.is_some_and(|journal| journal.intent().is_some_and(guards)))
}

/// The targets that are half published by jobs whose keys start this way.
pub fn cut_off(root: &Path, key_prefix: &str) -> Vec<String> {
    let journals =
        Journal::ownerless(&folder(root)).filter(|journal| journal.key().starts_with(key_prefix));
    journals.flat_map(|journal| journal.cut_off_targets()).collect()
}

/// Gives up on the jobs whose keys start this way. Half an append is taken back.
pub fn abandon(root: &Path, key_prefix: &str) -> Result<()> {
    for journal in
        Journal::ownerless(&folder(root)).filter(|journal| journal.key().starts_with(key_prefix))
    {
        for placement in journal.intent().iter().flat_map(|intent| &intent.files) {
            placement
                .take_back(&journal)
                .with_context(|| format!("cannot restore {}", placement.name()))?;
        }
        journal.discard();
    }
    Ok(())
}
