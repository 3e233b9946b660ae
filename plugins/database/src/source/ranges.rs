//! Reads a large table by ranges of pages, on several sessions that share one snapshot.
//!
//! Each session is asked for its next range as soon as it has given the last, so the server works
//! on those while earlier rows go through the job. The ranges are taken in order.

use std::collections::VecDeque;

use restage_sdk::data::DataType;
use restage_sdk::sql::{Failure, Fetched, Session, Statement, Value};
use restage_sdk::{Connection, Result, context};

use crate::connected::{Connected, explain, plain};
use crate::dialect::Snapshot;

/// About half a megabyte, which waits in a socket's buffer and stays in cache through the job.
const RANGE_PAGES: u64 = 64;
/// A smaller table is read before a second session would have been set up.
pub const LEAST_PAGES: u64 = 16 * RANGE_PAGES;
/// More gain little, and a server has only so many connections.
const MOST_SESSIONS: u32 = 6;

pub struct Ranges {
    snapshot: &'static Snapshot,
    sql: String,
    pages: u64,
    /// The first page that has not been asked for.
    next: u64,
    /// In the order of the ranges that they are reading.
    sessions: VecDeque<Session>,
}

impl Ranges {
    /// `select` is the query for the whole table.
    pub fn start(
        database: Connected,
        connection: &Connection,
        table: &str,
        select: &str,
        pages: u64,
    ) -> Result<Ranges> {
        let snapshot = database.dialect.snapshot.as_ref().ok_or("it cannot be read by pages")?;
        let statements = |texts: Vec<String>| texts.into_iter().map(plain).collect::<Vec<_>>();
        database.execute(&statements((snapshot.begin)(table))).map_err(explain)?;
        let id = database.value(&plain(snapshot.export))?.text.unwrap_or_default();
        let import = statements((snapshot.import)(table, &id));
        let sql = format!("{select} WHERE {}", snapshot.range);
        database.show(&sql);
        // If the server has no room, or the table's lock has a queue, fewer sessions will do.
        let others = (0..context::workers().min(MOST_SESSIONS - 1)).map_while(|_| {
            let session = Session::open(&connection.0, false).ok()?;
            session.execute(&import).ok().map(|()| session)
        });
        let others: Vec<_> = others.collect();
        let mut ranges = Ranges { snapshot, sql, pages, next: 0, sessions: VecDeque::new() };
        for session in [database.session].into_iter().chain(others) {
            ranges.ask(session).map_err(explain)?;
        }
        Ok(ranges)
    }

    /// Sets the session to read the next range, or else closes it.
    fn ask(&mut self, session: Session) -> Result<(), Failure> {
        if self.next < self.pages {
            let place =
                |page| Value { ty: DataType::TEXT, text: Some((self.snapshot.place)(page)) };
            // The last range has no end, since the table may have grown before the snapshot.
            let end = Some(self.next + RANGE_PAGES).filter(|end| *end < self.pages);
            let values = vec![place(Some(self.next)), place(end)];
            session.query(&Statement { text: self.sql.clone(), values })?;
            self.sessions.push_back(session);
            self.next += RANGE_PAGES;
            context::progress(self.next, self.pages);
        }
        Ok(())
    }

    pub fn fetch(&mut self, types: &[DataType]) -> Result<Option<Fetched>, Failure> {
        while let Some(session) = self.sessions.pop_front() {
            if let Some(fetched) = session.fetch(types)? {
                self.sessions.push_front(session);
                return Ok(Some(fetched));
            }
            self.ask(session)?;
        }
        Ok(None)
    }
}
