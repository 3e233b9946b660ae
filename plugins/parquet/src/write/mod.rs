//! Writes a Parquet file on many workers.
//!
//! Each worker shelves its rows in turn. The one that fills a row group takes it and encodes it out
//! of turn, while the others gather the next. Encoded groups wait on shelves of their own until a
//! later turn writes them, so the file is the same however many workers there are.

mod group;

use parquet::basic::Compression;
use restage_sdk::data::{BadValue, Column, DataType, Field, Schema, Value, Values, calendar};
use restage_sdk::streams::Writer;
use restage_sdk::{
    Batch, Mode, Opening, Piece, Plan, Planned, Result, Stage, note, reject_rows, relay,
    rows_except,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Settings;
use group::{Encoder, MAGIC};

const GROUP_ROWS: u32 = 120_000;
const GROUP_BYTES: u64 = 64 << 20;
/// Well within the handles that an instance may hold.
const GROUP_BATCHES: u32 = 4096;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Codec {
    Snappy,
    Gzip,
    Lz4,
    None,
}

struct Target {
    settings: Settings,
    fields: Vec<Field>,
    opened: Option<(Writer, Encoder)>,
}

/// What each turn tells the next.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    rows: u32,
    batches: u32,
    groups_taken: u32,
    groups_written: u32,
}

const ROWS_SHELF: u32 = 0;

fn pages_shelf(group: u32) -> u32 {
    2 * group + 1
}

fn footer_shelf(group: u32) -> u32 {
    2 * group + 2
}

fn shelve_bytes(shelf: u32, bytes: Vec<u8>) {
    let column = Column::of(DataType::Varbinary, [Value::Bytes(bytes.into())]);
    relay::shelve(shelf, Batch::build(1, &[], &[Piece::fresh(DataType::Varbinary, column)]));
}

fn collect_bytes(shelf: u32) -> Option<Vec<u8>> {
    let Values::Varlen(value) = relay::collect(shelf).pop()?.column(0).values else { return None };
    Some(value.bytes)
}

pub fn plan(settings: Settings, input: &Schema) -> Planned {
    Plan::target(input).parallel(true).run_by(Target {
        settings,
        fields: input.fields.clone(),
        opened: None,
    })
}

impl Tally {
    fn take() -> Result<Tally> {
        let note = relay::take()?;
        if note.is_empty() { Ok(Tally::default()) } else { note::read(&note) }
    }

    /// The rows on the shelf, as the next row group.
    fn take_group(&mut self) -> (u32, Vec<Batch>) {
        (self.rows, self.batches) = (0, 0);
        self.groups_taken += 1;
        (self.groups_taken - 1, relay::collect(ROWS_SHELF))
    }

    fn write_encoded(&mut self, writer: &Writer) -> Result<()> {
        while let Some(pages) = collect_bytes(pages_shelf(self.groups_written)) {
            writer.write(&pages)?;
            self.groups_written += 1;
        }
        Ok(())
    }
}

fn encode(encoder: &Encoder, (number, batches): (u32, Vec<Batch>)) -> Result<()> {
    let (pages, footer) = encoder.group(&batches).map_err(|error| error.to_string())?;
    shelve_bytes(footer_shelf(number), footer);
    shelve_bytes(pages_shelf(number), pages);
    Ok(())
}

impl Target {
    fn opened(&self) -> Result<&(Writer, Encoder)> {
        Ok(self.opened.as_ref().ok_or("it is not open")?)
    }

    /// Rejects the rows with a date that 32 bits of days do not reach.
    fn storable(&self, rows: Batch) -> Result<Batch> {
        let mut bad = Vec::new();
        for (index, field) in
            (0..).zip(&self.fields).filter(|(_, field)| field.ty == DataType::Date)
        {
            let column = rows.column(index);
            let Values::Int(dates) = &column.values else { continue };
            for (row, &days) in (0..).zip(dates) {
                let is_far = days.unsigned_abs() >= i32::MAX as u64 && !calendar::is_infinite(days);
                if is_far && !column.is_null(row as usize) {
                    let reason = format!("{} is too far off for Parquet", Value::Date(days));
                    bad.push(BadValue { row, reason }.in_column(&field.name));
                }
            }
        }
        Ok(match &reject_rows(&rows, bad)?[..] {
            [] => rows,
            rejected => rows.select(&rows_except(rows.rows(), rejected)),
        })
    }
}

impl Stage for Target {
    fn start(&mut self) -> Result<Vec<u8>> {
        if self.fields.is_empty() {
            return Err("its input has no columns".into());
        }
        let writer =
            self.settings.mode.unwrap_or(Mode::Overwrite).write_binary(&self.settings.path)?;
        writer.write(MAGIC)?;
        note::write(&writer.share())
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        let compression = match self.settings.compression {
            None | Some(Codec::Snappy) => Compression::SNAPPY,
            Some(Codec::Gzip) => Compression::GZIP(Default::default()),
            Some(Codec::Lz4) => Compression::LZ4_RAW,
            Some(Codec::None) => Compression::UNCOMPRESSED,
        };
        let encoder = Encoder::new(&self.fields, compression).map_err(|error| error.to_string())?;
        self.opened = Some((Writer::attach(note::read(&opening.note)?), encoder));
        Ok(())
    }

    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        let ((writer, encoder), rows) = (self.opened()?, self.storable(rows)?);
        let mut tally = Tally::take()?;
        tally.write_encoded(writer)?;
        (tally.rows, tally.batches) = (tally.rows + rows.rows(), tally.batches + 1);
        let is_full = relay::shelve(ROWS_SHELF, rows) >= GROUP_BYTES
            || tally.rows >= GROUP_ROWS
            || tally.batches >= GROUP_BATCHES;
        let group = is_full.then(|| tally.take_group());
        relay::pass(&note::write(&tally)?);
        group.map_or(Ok(()), |group| encode(encoder, group))
    }

    fn end(&mut self, _: u32) -> Result<()> {
        let ((writer, encoder), mut tally) = (self.opened()?, Tally::take()?);
        if tally.rows > 0 {
            encode(encoder, tally.take_group())?;
        }
        tally.write_encoded(writer)?;
        let footers =
            (0..tally.groups_written).filter_map(|group| collect_bytes(footer_shelf(group)));
        writer.write(&encoder.footer(footers).map_err(|error| error.to_string())?)?;
        writer.close()
    }
}
