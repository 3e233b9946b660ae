//! Batches to text. Each column is spelled by itself, and the cells are then put into rows.

mod cells;
mod delimited;
mod digits;

use restage_sdk::data::{BadValue, Column, DataType, Field, Rounding, Value, quoted};
use restage_sdk::streams::Writer;
use restage_sdk::{Batch, Result, files, reject_rows};

use crate::Listed;
pub use crate::simd::interleave;
pub use cells::Texts;
pub use delimited::Delimited;

/// How a format lays out its records.
pub trait Encoder {
    /// The records of these columns. If it adds to `bad`, they are not used.
    fn encode(&self, listed: &[Listed], texts: Vec<Texts>, bad: &mut Vec<BadValue>) -> Vec<u8>;

    fn line_end(&self) -> &[u8];

    fn header(&self, columns: &[Listed]) -> Result<Vec<u8>>;
}

/// Writes batches to a stream.
pub struct Sink {
    pub encoder: Box<dyn Encoder>,
    pub listed: Vec<Listed>,
    /// For each listed column, its place and type in a batch.
    pub sources: Vec<(u32, DataType)>,
    /// The stream's encoding, if it may lack a character.
    pub encoding: Option<String>,
    pub stream: Writer,
}

impl Sink {
    /// Writes the rows that can be written, and rejects the others.
    pub fn push(&self, mut batch: Batch) -> Result<()> {
        loop {
            let mut bad = Vec::new();
            let texts = self.listed.iter().zip(&self.sources).map(|(listed, (place, ty))| {
                let (column, wrong) =
                    batch.column(*place).convert(*ty, listed.field.ty, Rounding::HalfAway);
                bad.extend(listed.bad_values(&column, wrong));
                Texts::of(column, listed, &mut bad)
            });
            let texts: Vec<Texts> = texts.collect();
            for (listed, texts) in self.listed.iter().zip(&texts) {
                bad.extend(self.unencodable(listed, texts)?);
            }
            let text = self.encoder.encode(&self.listed, texts, &mut bad);
            if bad.is_empty() {
                return self.stream.write(&text);
            }
            let bad = reject_rows(&batch, bad)?;
            let good = (0..batch.rows()).filter(|row| bad.binary_search(row).is_err());
            batch = batch.select(&good.collect::<Vec<_>>());
        }
    }

    fn unencodable(&self, listed: &Listed, texts: &Texts) -> Result<Vec<BadValue>> {
        let Some(encoding) = self.encoding.as_ref().filter(|_| !texts.bytes().is_ascii()) else {
            return Ok(Vec::new());
        };
        let text = simdutf8::basic::from_utf8(texts.bytes()).map_err(|error| error.to_string())?;
        let bad = files::unencodable(encoding, text)?.into_iter().filter_map(|at| {
            let row = texts.cells.offsets.partition_point(|start| *start <= at) - 1;
            let (value, lacking) =
                (quoted(&text[texts.cells.range(row)]), text[at as usize..].chars().next()?);
            (!texts.is_null(row)).then(|| {
                listed.bad_value(row, format!("{value} has `{lacking}`, which {encoding} lacks"))
            })
        });
        Ok(bad.collect())
    }
}

/// A record of the columns' names.
pub fn header(encoder: &dyn Encoder, columns: &[Listed]) -> Result<Vec<u8>> {
    let (mut listed, mut texts, mut bad) = (Vec::new(), Vec::new(), Vec::new());
    for Listed { field, width, .. } in columns {
        let text =
            Listed { width: *width, ..Listed::plain(Field::new(&field.name, DataType::TEXT)) };
        let name = Column::of(DataType::TEXT, [Value::Text(field.name.as_str().into())]);
        texts.push(Texts::of(name, &text, &mut bad));
        listed.push(text);
    }
    let record = encoder.encode(&listed, texts, &mut bad);
    bad.first()
        .map_or(Ok(record), |bad| Err(format!("the header cannot be written: {}", bad.reason)))
}
