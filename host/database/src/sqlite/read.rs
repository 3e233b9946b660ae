//! Reads a query, whose columns may each hold values of any kind.
//!
//! A column gets the first type that holds its values unchanged: the declared one, `bigint`,
//! `double`, `varbinary` or else text. The first rows decide, or all rows where a column has no
//! declared type. A later value that does not fit is a bad row.

use std::collections::VecDeque;

use restage_data::{BadValue, Column, DataType, Field, NativeType, Rounding, Value, quoted};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::statement::Prepared;
use super::{DIALECT, types};
use crate::{Result, Rows, Statement};

const SAMPLE_ROWS: usize = 10_000;
const SAMPLE_BYTES: usize = 16 << 20;
const BATCH_BYTES: usize = 256 << 10;

pub(super) struct Query {
    pub fields: Vec<Field>,
    sample: VecDeque<Vec<Kept>>,
    /// Gone once it has given its last row.
    statement: Option<Prepared>,
}

/// A cell of the sample.
enum Kept {
    Plain(ValueRef<'static>),
    Text(Vec<u8>),
    Blob(Vec<u8>),
}

impl Kept {
    fn new(cell: ValueRef) -> Kept {
        match cell {
            ValueRef::Null => Kept::Plain(ValueRef::Null),
            ValueRef::Integer(number) => Kept::Plain(ValueRef::Integer(number)),
            ValueRef::Real(number) => Kept::Plain(ValueRef::Real(number)),
            ValueRef::Text(text) => Kept::Text(text.into()),
            ValueRef::Blob(bytes) => Kept::Blob(bytes.into()),
        }
    }

    fn cell(&self) -> ValueRef<'_> {
        match self {
            Kept::Plain(cell) => *cell,
            Kept::Text(text) => ValueRef::Text(text),
            Kept::Blob(bytes) => ValueRef::Blob(bytes),
        }
    }
}

impl Query {
    pub fn start(connection: &Connection, statement: &Statement) -> Result<Query> {
        let mut prepared = Prepared::bound(connection, statement)?;
        let mut more = prepared.step()?;
        let columns = prepared.columns();
        let mut surveys: Vec<_> =
            columns.iter().map(|(_, declared)| Survey::new(declared)).collect();
        let (mut sample, mut bytes) = (VecDeque::new(), 0);
        // The statement is left on a row that is already in the sample.
        while more {
            let cells = || (0..columns.len()).map(|column| prepared.cell(column));
            surveys.iter_mut().zip(cells()).for_each(|(survey, cell)| survey.see(cell));
            bytes += cells().map(size).sum::<usize>();
            sample.push_back(cells().map(Kept::new).collect());
            if sample.len() == SAMPLE_ROWS || bytes >= SAMPLE_BYTES {
                break;
            }
            more = prepared.step()?;
        }
        if more && prepared.only_reads() && surveys.iter().any(|survey| survey.declared.is_none()) {
            let mut again = Prepared::bound(connection, statement)?;
            while again.step()? {
                surveys.iter_mut().enumerate().for_each(|(at, survey)| survey.see(again.cell(at)));
            }
        }
        let fields = columns.into_iter().zip(surveys).map(|((name, declared), survey)| Field {
            native: Some(NativeType { dialect: DIALECT.into(), name: declared }),
            ..Field::new(name, survey.verdict())
        });
        Ok(Query { fields: fields.collect(), sample, statement: more.then_some(prepared) })
    }

    pub fn fetch(&mut self, types: &[DataType]) -> Result<Rows> {
        let new = |ty: &DataType| (Column::with_capacity(*ty, 1024), Vec::new());
        let mut columns: Vec<(Column, Vec<BadValue>)> = types.iter().map(new).collect();
        let (mut count, mut bytes) = (0, 0);
        while bytes < BATCH_BYTES {
            let kept = self.sample.pop_front();
            if kept.is_none() && !self.statement.as_mut().map_or(Ok(false), Prepared::step)? {
                self.statement = None;
                break;
            }
            for (at, ((column, bad), field)) in columns.iter_mut().zip(&self.fields).enumerate() {
                let cell = match (&kept, &self.statement) {
                    (Some(row), _) => row[at].cell(),
                    (None, Some(statement)) => statement.cell(at),
                    (None, None) => ValueRef::Null,
                };
                bytes += size(cell);
                column.push(&read(cell, field.ty, types[at]).unwrap_or_else(|reason| {
                    bad.push(BadValue { row: count as u32, reason });
                    Value::Null
                }));
            }
            count += 1;
        }
        Ok(Rows::new(count, columns))
    }
}

fn size(cell: ValueRef) -> usize {
    match cell {
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => 8 + bytes.len(),
        _ => 8,
    }
}

/// A cell of a column whose own type is `own`, as the type `ty`.
#[inline]
fn read(cell: ValueRef<'_>, own: DataType, ty: DataType) -> Result<Value<'_>, String> {
    let value = match (cell, ty) {
        (ValueRef::Null, _) => return Ok(Value::Null),
        (ValueRef::Integer(number), DataType::Bigint) => return Ok(Value::Int(number)),
        (ValueRef::Real(number), DataType::Double) => return Ok(Value::Double(number)),
        (ValueRef::Integer(number), _) => Value::Int(number),
        (ValueRef::Real(number), _) => Value::Double(number),
        (ValueRef::Blob(bytes), _) => Value::Bytes(bytes.into()),
        (ValueRef::Text(text), _) => Value::Text(
            str::from_utf8(text)
                .map_err(|_| format!("{} is not UTF-8", quoted(&String::from_utf8_lossy(text))))?
                .into(),
        ),
    };
    let is_blob = matches!(cell, ValueRef::Blob(_));
    if ty == own && is_blob != (ty == DataType::Varbinary) {
        let among = if is_blob { "is a blob among other values" } else { "is among blobs" };
        return Err(format!("{} {among}; CAST the column in `sql`", quoted(&value.to_string())));
    }
    value.convert(ty, Rounding::Exact)
}

/// The types that hold every value seen so far, best first.
struct Survey {
    declared: Option<DataType>,
    types: Vec<DataType>,
    has_values: bool,
}

impl Survey {
    fn new(declaration: &str) -> Survey {
        let declared = types::declared(declaration);
        let others = [DataType::Bigint, DataType::Double, DataType::Varbinary];
        Survey { declared, types: declared.into_iter().chain(others).collect(), has_values: false }
    }

    fn see(&mut self, cell: ValueRef) {
        self.has_values |= cell != ValueRef::Null;
        self.types.retain(|ty| match (cell, *ty) {
            (ValueRef::Null, _) => true,
            (ValueRef::Real(_), DataType::Bigint) => false,
            (ValueRef::Text(_), DataType::Bigint | DataType::Double | DataType::Boolean) => false,
            // A date is one only if writing it gives the same text again.
            (ValueRef::Text(text), ty) => read(cell, ty, ty)
                .is_ok_and(|value| ty.is_text() || value.to_string().as_bytes() == text),
            (_, ty) => read(cell, ty, ty).is_ok(),
        });
    }

    fn verdict(self) -> DataType {
        let found = if self.has_values { self.types.first().copied() } else { self.declared };
        found.unwrap_or(DataType::TEXT)
    }
}
