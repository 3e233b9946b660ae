//! What a third party's stage may use up over a whole job. Restage's own stages are not counted.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::instance::State;
use crate::{Batch, Site, limits};

/// What all the instances of one stage have used.
#[derive(Default)]
pub struct Used {
    given: AtomicU64,
    produced: AtomicU64,
    files: AtomicUsize,
}

impl State {
    pub fn is_third_party(&self) -> bool {
        self.plugin.grants.is_some()
    }

    /// Counts rows that the stage is given, which entitle it to produce more.
    pub fn earn(&self, batch: &Batch) -> Result<()> {
        if self.is_third_party() {
            self.site()?.used.given.fetch_add(batch.gathered_size() as u64, Ordering::Relaxed);
        }
        Ok(())
    }

    /// Counts bytes that the stage emits, writes or stores. Doing so at all has a least cost, so
    /// that an endless run of empty answers ends too.
    pub fn spend(&self, bytes: impl FnOnce() -> usize) -> Result<()> {
        if !self.is_third_party() {
            return Ok(());
        }
        let (used, bytes) = (&self.site()?.used, bytes().max(limits::LEAST_OUTPUT) as u64);
        let produced = used.produced.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let earned = used.given.load(Ordering::Relaxed).saturating_mul(limits::OUTPUT_PER_INPUT);
        ensure!(
            produced <= self.plugin.output.saturating_add(earned),
            "its output passes the limit of {} MiB; to raise that, set `output` under [plugins.{}] in restage.toml",
            self.plugin.output >> 20,
            self.plugin.name
        );
        Ok(())
    }

    /// Counts a target, which stays open until the job ends.
    pub fn spend_file(&self) -> Result<()> {
        let most = limits::THIRD_PARTY_HANDLES;
        let files = || self.site().map(|site| site.used.files.fetch_add(1, Ordering::Relaxed));
        ensure!(!self.is_third_party() || files()? < most, "it writes more than {most} files");
        Ok(())
    }

    /// The site, if the instance may sleep this long. For a third party it counts as computing.
    pub fn may_sleep(&mut self, length: Duration) -> Result<&Arc<Site>> {
        if self.is_third_party() {
            self.pass_time(length)?;
        }
        self.site()
    }
}
