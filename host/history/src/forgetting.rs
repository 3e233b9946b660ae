//! Letting go of runs. Each function returns their keys, so that the engine can let go too.

use anyhow::{Result, bail};
use jiff::Timestamp;

use crate::{History, Run, RunId};

/// Each run removes at most this many old ones, so that none pays for a long backlog.
const MOST_PRUNED: u32 = 100;

impl History {
    /// Keeps a flow's runs from being resumed: those under this invocation id, or with none, all.
    pub fn give_up(&self, name: &str, invocation: Option<&str>) -> Result<Vec<String>> {
        self.together(|_| {
            let is_meant = |run: &&Run| invocation.is_none_or(|id| run.invocation.as_deref() == Some(id));
            if let Some(run) = self.going(name)?.iter().find(is_meant) {
                bail!("run {} of {name} is still going; `restage stop {name}` ends it", run.number);
            }
            let sql = "UPDATE runs SET resumable = 0
                       WHERE name = ?1 AND (?2 IS NULL OR invocation = ?2) AND resumable RETURNING key";
            self.select(sql, (name, invocation), |row| row.get(0))
        })
    }

    /// Numbers the flow's next run 1.
    pub fn restart_count(&self, name: &str) -> Result<()> {
        self.execute("DELETE FROM flows WHERE name = ?", [name]).map(drop)
    }

    /// Removes runs that ended before this time, with all that they ran.
    pub fn prune(&self, before: Timestamp) -> Result<Vec<String>> {
        const THEIRS: &str = "SELECT id FROM runs WHERE root = ?1 UNION ALL SELECT ?1";
        let sql = "SELECT id, key FROM (SELECT id, key, lease, coalesce(ended, began) AS time
                   FROM runs WHERE root IS NULL ORDER BY id LIMIT ?) WHERE lease IS NULL AND time < ?";
        let read = |row: &rusqlite::Row| Ok((row.get(0)?, row.get(1)?));
        let old: Vec<(RunId, String)> =
            self.select(sql, (MOST_PRUNED, before.as_millisecond()), read)?;
        for (root, _) in &old {
            self.together(|_| {
                self.execute(&format!("DELETE FROM steps WHERE run IN ({THEIRS})"), [root])?;
                self.execute("DELETE FROM log WHERE root = ?", [root])?;
                self.execute(&format!("DELETE FROM runs WHERE id IN ({THEIRS})"), [root])
            })?;
        }
        Ok(old.into_iter().map(|(_, key)| key).collect())
    }
}
