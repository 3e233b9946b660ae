//! Takes what a stage emits or rejects, and passes it down the pipeline.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail, ensure};
use restage_data::{Column, DataType, Value};
use restage_sandbox::{Batch, Level, Outlet};

use crate::node::Node;
use crate::step::Sink;

/// Rows wait until the stage's call returns, so that it does not hold its turn while later stages
/// work. Past this many bytes they go on at once.
const QUEUE_BYTES: usize = 4 << 20;

pub struct Outbox {
    node: Arc<Node>,
    /// Each reader, with the link that it reads. None while the stage may not emit.
    pub branches: Option<Vec<(usize, Sink)>>,
    pub chunk: u64,
    queue: Vec<(usize, Batch)>,
    queued_bytes: usize,
}

impl Outbox {
    pub fn new(node: Arc<Node>, branches: Option<Vec<(usize, Sink)>>) -> Outbox {
        Outbox { node, branches, chunk: 0, queue: Vec::new(), queued_bytes: 0 }
    }

    /// Passes on what has been queued. `last` ends the chunk.
    pub fn flush(&mut self, last: bool) -> Result<()> {
        let queue = std::mem::take(&mut self.queue);
        self.queued_bytes = 0;
        for (link, sink) in self.branches.iter_mut().flatten() {
            let batches =
                queue.iter().filter(|(output, _)| output == link).map(|(_, batch)| batch.clone());
            sink.deliver(self.chunk, batches.collect(), last)?;
        }
        Ok(())
    }

    fn send(&mut self, link: usize, batch: Batch) -> Result<()> {
        ensure!(
            self.branches.is_some(),
            "it emits rows at a time when its plan says that it does not"
        );
        self.check_fit(link, &batch)
            .with_context(|| format!("its rows do not fit `{}`", self.node.links[link].name))?;
        self.node.links[link].rows.fetch_add(batch.rows() as u64, Ordering::Relaxed);
        self.queued_bytes += batch.size();
        self.queue.push((link, batch));
        if self.queued_bytes > QUEUE_BYTES { self.flush(false) } else { Ok(()) }
    }

    fn check_fit(&self, link: usize, batch: &Batch) -> Result<()> {
        let (schemas, wanted) = self
            .node
            .schemas
            .get()
            .zip(self.node.wanted.get())
            .context("its columns are not known")?;
        let fields = &schemas[link].fields;
        ensure!(
            batch.types().len() == fields.len(),
            "they have {} columns, not {}",
            batch.types().len(),
            fields.len()
        );
        for (position, (ty, field)) in
            batch.types().zip(fields).enumerate().filter(|(position, _)| wanted[link][*position])
        {
            let ty = ty.with_context(|| format!("`{}` is missing", field.name))?;
            ensure!(ty.widens_to(field.ty), "`{}` is {ty}, not {}", field.name, field.ty);
            ensure!(field.nullable || !batch.has_nulls(position), "`{}` is NULL", field.name);
        }
        Ok(())
    }
}

impl Outlet for Outbox {
    fn emit(&mut self, output: usize, batch: Batch) -> Result<()> {
        ensure!(
            output < self.node.plan.outputs.len(),
            "it emits rows on an output that it does not have"
        );
        if batch.rows() == 0 { Ok(()) } else { self.send(output, batch) }
    }

    fn reject(&mut self, mut batch: Batch, reasons: Vec<String>) -> Result<()> {
        let (node, count) = (self.node.clone(), reasons.len() as u64);
        if count == 0 {
            return Ok(());
        }
        node.accepted
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |rows| {
                Some(rows.saturating_sub(count))
            })
            .ok();
        if self.branches.is_some()
            && node.rejects().is_some_and(|rejects| !rejects.readers.is_empty())
        {
            batch.add(
                DataType::TEXT,
                Column::of(
                    DataType::TEXT,
                    reasons.into_iter().map(|reason| Value::Text(reason.into())),
                ),
            );
            return self.send(node.plan.outputs.len(), batch);
        }
        let describe = |row: usize| match batch.whereabouts(row) {
            Some((file, line)) => format!("{file}, line {line}: {}", reasons[row]),
            None => reasons[row].clone(),
        };
        if node.drop_bad_rows != Some(true) {
            let name = &node.site.name;
            bail!(
                "{} (to go on past bad rows, give a stage the input `{name}.rejects`)",
                describe(0)
            );
        }
        for row in 0..reasons.len() {
            node.site.context().scope.log(
                Level::Error,
                &node.site.name,
                &format!("dropped a row: {}", describe(row)),
            );
        }
        node.rejects().map(|rejects| rejects.rows.fetch_add(count, Ordering::Relaxed));
        Ok(())
    }
}
