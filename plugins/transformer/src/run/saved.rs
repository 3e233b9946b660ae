//! The queue behind `SaveInputRecord` and `GetSavedInputRecord`.

use std::collections::VecDeque;
use std::rc::Rc;

use restage_sdk::Result;

use super::Sheet;

/// One input row. It keeps its batch alive.
#[derive(Clone)]
pub struct Record {
    pub sheet: Rc<Sheet>,
    pub row: usize,
}

#[derive(Default)]
pub struct Saved {
    queue: VecDeque<Record>,
    /// How many have been fetched since the queue was last empty.
    fetched_count: i64,
    /// The row that `save` queues, and the queue's length before it.
    input: Option<(Record, usize)>,
    /// What `fetch` gave, until the stage turns to it.
    pub(super) fetched: Option<Record>,
}

impl Saved {
    pub(super) fn begin(&mut self, record: &Record) {
        self.input = Some((record.clone(), self.queue.len()));
    }

    /// Takes back the saves since `begin`.
    pub(super) fn undo(&mut self) {
        if let Some((_, length)) = self.input {
            self.queue.truncate(length);
        }
    }

    pub fn save(&mut self) -> Result<i64> {
        if self.queue.is_empty() {
            self.fetched_count = 0;
        }
        self.queue.extend(self.input.as_ref().map(|(record, _)| record.clone()));
        Ok(self.queue.len() as i64)
    }

    pub fn fetch(&mut self) -> Result<i64> {
        self.fetched = Some(self.queue.pop_front().ok_or("no saved record is left to get")?);
        self.fetched_count += 1;
        Ok(self.fetched_count)
    }

    pub(super) fn check_drained(&self) -> Result<()> {
        match self.queue.len() {
            0 => Ok(()),
            left => Err(format!(
                "{left} of the rows that SaveInputRecord saved were never fetched; \
                 the loop must call GetSavedInputRecord once for each"
            )),
        }
    }
}
