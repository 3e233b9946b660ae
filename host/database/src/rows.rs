//! Rows on their way from and to a database.
//!
//! A session only moves bytes. Decoding and encoding them needs no session, so that it can happen
//! on any worker while the session goes on.

use std::borrow::Cow;

use restage_data::{BadValue, Column, DataType, Field, Rounding, Value, Values};

/// Rows as they were read.
#[derive(Debug, Default)]
pub struct Rows {
    pub count: usize,
    pub columns: Vec<Column>,
    /// For each column, the values that do not go into its type. It has NULL in their place.
    pub bad: Vec<Vec<BadValue>>,
}

impl Rows {
    pub(crate) fn new(
        count: usize,
        columns: impl IntoIterator<Item = (Column, Vec<BadValue>)>,
    ) -> Rows {
        let (columns, bad) = columns.into_iter().unzip();
        Rows { count, columns, bad }
    }
}

/// Rows as the database sent them.
pub trait Fetched: Send {
    fn count(&self) -> usize;

    fn decode(self: Box<Self>) -> crate::Result<Rows>;
}

impl Fetched for Rows {
    fn count(&self) -> usize {
        self.count
    }

    fn decode(self: Box<Self>) -> crate::Result<Rows> {
        Ok(*self)
    }
}

/// Rows as the session's `send` takes them.
#[derive(Debug, Default)]
pub struct Packet {
    pub rows: usize,
    pub bytes: Vec<u8>,
}

/// Makes the packets of one load.
pub trait Encoder: Send + Sync {
    /// The type that each column is converted to, exactly, before the other two calls see it.
    fn types(&self) -> &[DataType];

    /// Why the database would not keep this value of this column as it is, if it would not.
    /// A value that the database itself refuses needs no check here.
    fn refuse(&self, column: usize, value: &Value) -> Option<String>;

    /// Whether any of these values might be refused. This saves asking about each.
    fn suspects(&self, column: usize, values: &Column) -> bool;

    fn encode(&self, columns: &[&Column], rows: usize) -> Vec<u8>;
}

pub struct Encoded {
    /// The rows that are not `bad`.
    pub packet: Packet,
    /// In order, and each row once. The reason names the column.
    pub bad: Vec<BadValue>,
}

/// Converts, checks and encodes the columns of a load.
pub fn encode(encoder: &dyn Encoder, columns: &[(&Field, &Column)], rows: usize) -> Encoded {
    let mut bad = Vec::new();
    let mut ready = Vec::new();
    for (index, ((field, column), ty)) in columns.iter().zip(encoder.types()).enumerate() {
        let (column, mut refused) = convert(column, field.ty, *ty);
        if encoder.suspects(index, &column) {
            refused.extend((0..rows).filter_map(|row| {
                let reason = encoder.refuse(index, &column.get(*ty, row))?;
                Some(BadValue { row: row as u32, reason })
            }));
        }
        bad.extend(refused.into_iter().map(|BadValue { row, reason }| BadValue {
            row,
            reason: format!("column `{}`: {reason}", field.name),
        }));
        ready.push(column);
    }
    if !bad.is_empty() {
        bad.sort_by_key(|value| value.row);
        bad.dedup_by_key(|value| value.row);
        let is_good = |row: &u32| bad.binary_search_by_key(row, |value| value.row).is_err();
        let good: Vec<u32> = (0..rows as u32).filter(is_good).collect();
        ready = ready.iter().map(|column| Cow::Owned(column.take(&good))).collect();
    }
    let (ready, rows): (Vec<&Column>, _) =
        (ready.iter().map(|column| &**column).collect(), rows - bad.len());
    Encoded { packet: Packet { rows, bytes: encoder.encode(&ready, rows) }, bad }
}

fn convert(column: &Column, from: DataType, to: DataType) -> (Cow<'_, Column>, Vec<BadValue>) {
    let short_enough = || match (&column.values, to.max_length()) {
        (Values::Varlen(strings), Some(most)) if from.is_text() => {
            strings.offsets.windows(2).all(|ends| ends[1] - ends[0] <= most)
        }
        _ => false,
    };
    if from.widens_to(to) || short_enough() {
        return (Cow::Borrowed(column), Vec::new());
    }
    let (converted, bad) = column.clone().convert(from, to, Rounding::Exact);
    (Cow::Owned(converted), bad)
}

/// Appends a value's plain text.
pub(crate) fn write_text(out: &mut Vec<u8>, value: &Value) {
    use std::io::Write;
    if let Value::Date(days @ -700_000..2_900_000) = *value {
        let (year, month, day) = restage_data::calendar::parts(days);
        let pair = |number: u32| [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8];
        let ([a, b], [c, d]) = (pair(year as u32 / 100), pair(year as u32 % 100));
        let ([e, f], [g, h]) = (pair(month), pair(day));
        out.extend_from_slice(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    } else {
        write!(out, "{value}").expect("a vector takes any text");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dates_are_written_as_they_are_shown() {
        for days in (-800_000..3_000_000).step_by(997).chain([i64::MIN, i64::MAX]) {
            let mut written = Vec::new();
            write_text(&mut written, &Value::Date(days));
            assert_eq!(written, Value::Date(days).to_string().as_bytes());
        }
    }
}
