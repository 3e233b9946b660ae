//! What the instances of one stage share: fetched rows, the load and held rows.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use restage_data::{BadValue, DataType, Field};
use restage_database::{Encoded, Encoder, Failure, Fetched};

use super::line::Line;
use crate::{Batch, Site, Spool, lock};

const MOST_UNDECODED: usize = 1024;
/// A database reports a bad row before it is sent this many more batches.
const ORIGINS_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct Desk {
    fetched: Mutex<Tickets>,
    pub(super) load: Mutex<Option<Arc<Load>>>,
    held: Mutex<Option<Spool>>,
}

#[derive(Default)]
struct Tickets {
    next: u32,
    rows: HashMap<u32, (Box<dyn Fetched>, Vec<DataType>)>,
}

impl Desk {
    pub(super) fn keep(&self, rows: Box<dyn Fetched>, types: Vec<DataType>) -> Result<u32> {
        let mut tickets = lock(&self.fetched);
        ensure!(tickets.rows.len() < MOST_UNDECODED, "it fetches rows and does not decode them");
        let ticket = tickets.next;
        tickets.next = ticket.wrapping_add(1);
        tickets.rows.insert(ticket, (rows, types));
        Ok(ticket)
    }

    /// The batch, and each column's bad values.
    pub(super) fn decode(&self, ticket: u32) -> Result<(Batch, Vec<Vec<BadValue>>)> {
        let (fetched, types) =
            lock(&self.fetched).rows.remove(&ticket).context("there are no such rows")?;
        let rows = fetched.decode()?;
        let mut batch = Batch::new(rows.count);
        types.into_iter().zip(rows.columns).for_each(|(ty, column)| batch.add(ty, column));
        Ok((batch, rows.bad))
    }

    pub(super) fn hold(&self, site: &Site, batch: Batch) -> Result<()> {
        lock(&self.held)
            .get_or_insert_with(|| Spool::new(site.context().scope.scratch()))
            .push(batch)
    }

    pub(super) fn held(&self) -> Result<Option<Batch>> {
        lock(&self.held).as_mut().map_or(Ok(None), Spool::pop)
    }
}

/// A load that is under way.
pub(super) struct Load {
    line: Arc<Line>,
    encoder: Arc<dyn Encoder>,
    /// Where each column is in a batch.
    columns: Vec<(usize, Field)>,
    /// The latest batches without their columns, each with the number of rows before it.
    sent: Mutex<VecDeque<(u64, Batch)>>,
}

impl Load {
    pub fn new(line: Arc<Line>, encoder: Arc<dyn Encoder>, columns: Vec<(usize, Field)>) -> Load {
        Load { line, encoder, columns, sent: Mutex::default() }
    }

    pub fn encode(&self, batch: &Batch) -> Result<Encoded> {
        let types: Vec<_> = batch.types().collect();
        let mut columns = Vec::new();
        for (source, field) in &self.columns {
            let fits =
                types.get(*source).copied().flatten().is_some_and(|ty| ty.widens_to(field.ty));
            ensure!(fits, "its rows have no `{}` of the type {}", field.name, field.ty);
            columns.push(batch.column(*source)?);
        }
        let fields = self.columns.iter().map(|(_, field)| field);
        let columns: Vec<_> = fields.zip(columns.iter().map(Arc::as_ref)).collect();
        Ok(restage_database::encode(&*self.encoder, &columns, batch.rows()))
    }

    /// Sends the good rows, and returns the others.
    pub fn send(&self, site: &Arc<Site>, batch: &Batch, encoded: Encoded) -> Result<Vec<BadValue>> {
        let Encoded { packet, bad } = encoded;
        let mut origin = batch.without_columns();
        if !bad.is_empty() {
            let is_good = |row: &u32| bad.binary_search_by_key(row, |value| value.row).is_err();
            origin = origin.select((0..batch.rows() as u32).filter(is_good).collect())?;
        }
        {
            let mut sent = lock(&self.sent);
            let before = sent.back().map_or(0, |(before, last)| before + last.rows() as u64);
            sent.push_back((before, origin));
            if sent.len() > ORIGINS_KEPT {
                sent.pop_front();
            }
        }
        self.line.with(Some(site), |session| session.send(packet))?;
        Ok(bad)
    }

    /// Where the row that a failure is about came from.
    pub fn place(&self, failure: &Failure) -> Option<String> {
        let (row, sent) = (failure.row?, lock(&self.sent));
        let origin = sent.iter().find_map(|(before, batch)| {
            let position = row.checked_sub(*before).filter(|at| *at < batch.rows() as u64)?;
            batch.whereabouts(position as usize)
        });
        Some(match origin {
            Some((file, line)) => format!("{file}, line {line}"),
            None => format!("row {}", row + 1),
        })
    }
}
