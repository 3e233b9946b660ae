//! Reads Parquet files.
//!
//! A part is a slice of a row group, not a whole one: later stages take parts in order, so workers
//! only overlap if parts are small. Each worker keeps its place in the group, and skips to its next.

mod footer;
mod pages;
mod values;

use parquet::column::reader::ColumnReader;
use parquet::file::metadata::RowGroupMetaData;
use restage_sdk::data::{DataType, Schema};
use restage_sdk::stored::{self, Selection};
use restage_sdk::{ColumnSetting, Opening, Part, Planned, Problems, Result, Stage, context, note};
use serde::{Deserialize, Serialize};

use crate::types::Meaning;
use footer::Footer;
use pages::Chunk;
use values::Reading;

const SLICE_ROWS: u64 = 8192;
const SLICE_BYTES: u64 = 2 << 20;

struct Source {
    pattern: String,
    selection: Selection,
    unopened: std::vec::IntoIter<String>,
    /// On the lead: the file that is being cut, and the slice that was cut last.
    cutting: Option<(Footer, Slice)>,
    /// On a worker: the slice that it read last, and the readers that stand at its end.
    reading: Option<(Slice, Vec<Option<ColumnReader>>)>,
}

#[derive(Default, Serialize, Deserialize)]
struct Slice {
    path: String,
    /// The number of its row group, from 1, and the rows before that group and in it.
    group: usize,
    rows_before: u64,
    group_rows: u64,
    /// Within the group.
    rows: std::ops::Range<u64>,
    /// For each of the output's columns, if it is wanted.
    columns: Vec<Option<(Chunk, DataType, Meaning)>>,
}

pub fn plan(pattern: String, columns: Option<&[ColumnSetting]>) -> Result<Planned, Problems> {
    let (selection, plan) = Selection::plan(columns)?;
    let unopened = Vec::new().into_iter();
    Ok(plan.run_by(Source { pattern, selection, unopened, cutting: None, reading: None }))
}

impl Source {
    fn footer(&self, path: &str) -> Result<Footer> {
        let footer = Footer::read(path)?;
        footer.refuse_unreadable(|name| self.selection.asks_for(name))?;
        Ok(footer)
    }
}

/// Where a row group has the wanted columns, and how they are read.
fn columns(
    selection: &Selection,
    footer: &Footer,
    group: &RowGroupMetaData,
) -> Result<Vec<Option<(Chunk, DataType, Meaning)>>> {
    let mut schema = footer.schema.clone();
    let mut leaves = footer.leaves.clone();
    for field in selection.fields().iter().filter(|field| field.ty == DataType::Bigint) {
        if let Some(at) = schema.find(&field.name).filter(|at| leaves[*at].1 == Meaning::Nanos) {
            (schema.fields[at].ty, leaves[at].1) = (DataType::Bigint, Meaning::Plain);
        }
    }
    let column = |(field, position): (usize, usize)| {
        let ((leaf, meaning), ty) = (leaves[position], schema.fields[position].ty);
        // A length that the file claims for its text is still to be checked.
        let ty = if ty.is_text() { DataType::TEXT } else { ty };
        let chunk = selection.is_wanted(field).then(|| Chunk::new(group.column(leaf))).transpose();
        let chunk = chunk.map_err(|why| format!("{} {why}", footer.path))?;
        Ok(chunk.map(|chunk| (chunk, ty, meaning)))
    };
    selection.positions(&footer.path, &schema)?.into_iter().enumerate().map(column).collect()
}

fn slice_rows(group: &RowGroupMetaData) -> u64 {
    let bytes = group.columns().iter().map(|chunk| {
        chunk.unencoded_byte_array_data_bytes().unwrap_or(0).max(chunk.uncompressed_size()) as u64
    });
    let row_bytes = bytes.fold(0, u64::saturating_add) / (group.num_rows() as u64).max(1);
    (SLICE_BYTES / row_bytes.saturating_add(8 * group.num_columns() as u64).max(1))
        .clamp(1, SLICE_ROWS)
}

impl Stage for Source {
    fn start(&mut self) -> Result<Vec<u8>> {
        self.unopened = stored::find(&self.pattern)?.into_iter();
        Ok(Vec::new())
    }

    fn announce(&mut self) -> Result<Vec<Schema>> {
        let paths = self.unopened.as_slice();
        Ok(vec![self.selection.announce(paths, self.footer(&paths[0])?.schema)?])
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        self.selection.open(opening);
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        loop {
            let Some((footer, slice)) = &mut self.cutting else {
                let Some(path) = self.unopened.next() else { return Ok(None) };
                self.cutting = Some((self.footer(&path)?, Slice { path, ..Slice::default() }));
                continue;
            };
            if slice.rows.end < slice.group_rows {
                let start = slice.rows.end;
                let rows = slice_rows(footer.metadata.row_group(slice.group - 1));
                slice.rows = start..slice.group_rows.min(start + rows);
                let all = footer.metadata.file_metadata().num_rows() as u64;
                context::progress(slice.rows_before + start, all);
                let file = footer.file.slice(0, footer.size)?;
                return Ok(Some(Part { note: note::write(slice)?, block: Some(file) }));
            }
            slice.rows_before += slice.group_rows;
            if let Some(group) = footer.metadata.row_groups().get(slice.group) {
                slice.columns = columns(&self.selection, footer, group)?;
                (slice.group_rows, slice.rows) = (group.num_rows().max(0) as u64, 0..0);
                slice.group += 1;
            } else if slice.rows_before == footer.metadata.file_metadata().num_rows() as u64 {
                self.cutting = None;
            } else {
                return Err(format!("{} is damaged: its counts of rows disagree", slice.path));
            }
        }
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let (slice, file): (Slice, _) = (note::read(&part.note)?, part.block.ok_or("no file")?);
        let (position, mut readers) = match self.reading.take() {
            Some((last, readers)) if (&last.path, last.group) == (&slice.path, slice.group) => {
                (last.rows.end, readers)
            }
            _ => (0, slice.columns.iter().map(|_| None).collect()),
        };
        let (skip, rows) = (slice.rows.start - position, slice.rows.end - slice.rows.start);
        let (mut columns, mut bad) = (Vec::new(), Vec::new());
        for ((column, reader), field) in
            slice.columns.iter().zip(&mut readers).zip(self.selection.fields())
        {
            let Some((chunk, ty, meaning)) = column else {
                columns.push(None);
                continue;
            };
            let damaged = |error| {
                format!("the column `{}` of {} cannot be read: {error}", field.name, slice.path)
            };
            let reader = match reader {
                Some(reader) => reader,
                None => reader.insert(chunk.open(&file, slice.group_rows).map_err(damaged)?),
            };
            let mut reading = Reading::new(skip as usize, rows as usize, *ty, *meaning);
            columns.push(Some((*ty, reading.read(reader).map_err(damaged)?)));
            bad.extend(reading.bad.into_iter().map(|value| value.in_column(&field.name)));
        }
        let place = (slice.path.as_str(), slice.rows_before + slice.rows.start);
        self.selection.emit(place, rows as u32, columns, bad)?;
        self.reading = Some((slice, readers));
        Ok(())
    }
}
