//! Writes a data set: one segment, which the host puts in place or appends.

use restage_sdk::data::codec::Decoder;
use restage_sdk::data::{Column, Schema};
use restage_sdk::streams::Writer;
use restage_sdk::{
    Batch, Mode, Opening, Plan, Planned, Result, Stage, files, is_off, note, reject_rows, relay,
    rows_except, stored,
};

use crate::format::{self, END, ROWS};
use crate::frames::Frames;

/// Half of the most that a reader may fetch at once.
const FRAME_BYTES: usize = 128 << 20;

struct Target {
    path: String,
    mode: Mode,
    input: Schema,
    opened: Option<Opened>,
}

struct Opened {
    writer: Writer,
    schema: Schema,
    /// Where the input has each of the data set's columns.
    positions: Vec<usize>,
    compress: bool,
}

pub fn plan(path: String, mode: Mode, input: &Schema) -> Planned {
    let target = Target { path, mode, input: input.clone(), opened: None };
    Plan::target(input).parallel(true).run_by(target)
}

impl Target {
    /// The input's schema, or that of the data set that is appended to, which must be whole.
    fn schema(&self) -> Result<Schema> {
        if self.mode != Mode::Append || files::size(&self.path)?.is_none_or(|size| size == 0) {
            return Ok(self.input.clone());
        }
        let (mut frames, schema) = Frames::open(&self.path)?;
        while frames.next()?.is_some() {}
        match self.input.names().find(|name| schema.find(name).is_none()) {
            Some(name) => Err(format!("{} has no column `{name}` to append to", self.path)),
            None => Ok(schema),
        }
    }

    fn opened(&self) -> Result<&Opened> {
        Ok(self.opened.as_ref().ok_or("it is not open")?)
    }
}

impl Opened {
    fn frames(&self, columns: &[Column]) -> Result<Vec<u8>> {
        let rows = columns.first().map_or(0, Column::len) as u32;
        if columns.iter().map(Column::size).sum::<usize>() <= FRAME_BYTES {
            return Ok(format::frame(ROWS, rows.into(), |out| {
                columns.iter().for_each(|column| format::encode(out, column, self.compress));
            }));
        } else if rows == 1 {
            return Err(format!("a row passes the limit of {} MiB", FRAME_BYTES >> 20));
        }
        let half = |rows: Vec<u32>| {
            self.frames(&columns.iter().map(|column| column.take(&rows)).collect::<Vec<_>>())
        };
        Ok([half((0..rows / 2).collect())?, half((rows / 2..rows).collect())?].concat())
    }
}

fn rows_written() -> Result<u64> {
    Ok(Decoder(&relay::take()?).number().unwrap_or(0))
}

impl Stage for Target {
    fn start(&mut self) -> Result<Vec<u8>> {
        let schema = self.schema()?;
        if schema.fields.is_empty() {
            return Err("its input has no columns".into());
        }
        let positions = stored::matching("the input", &self.input, &schema.fields)?;
        let writer = self.mode.write_binary(&self.path)?;
        writer.write(&format::begin(&schema))?;
        note::write(&(writer.share(), schema, positions))
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        let (writer, schema, positions) = note::read(&opening.note)?;
        let compress = !is_off("$APT_DS_COMPRESSION");
        self.opened = Some(Opened { writer: Writer::attach(writer), schema, positions, compress });
        Ok(())
    }

    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        let (opened, mut bad) = (self.opened()?, Vec::new());
        let columns =
            opened.positions.iter().zip(&opened.schema.fields).map(|(position, field)| {
                let column = rows.column(*position as u32);
                stored::fit(&column, self.input.fields[*position].ty, field, &mut bad)
                    .unwrap_or(column)
            });
        let mut columns: Vec<_> = columns.collect();
        if !bad.is_empty() {
            let good = rows_except(rows.rows(), &reject_rows(&rows, bad)?);
            columns.iter_mut().for_each(|column| *column = column.take(&good));
        }
        opened.writer.write(&opened.frames(&columns)?)?;
        relay::pass(&(rows_written()? + columns[0].len() as u64).to_le_bytes());
        Ok(())
    }

    fn end(&mut self, _: u32) -> Result<()> {
        let writer = &self.opened()?.writer;
        writer.write(&format::frame(END, rows_written()?, |_| {}))?;
        writer.close()
    }
}
