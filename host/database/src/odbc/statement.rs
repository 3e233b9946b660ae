//! Runs statements, with arrays of parameters, and fetches their rows in arrays.
//!
//! Every call here is `unsafe` for one reason: the driver is given pointers. Each is to a buffer of
//! the stated size that lives until the statement is done with it.

use std::ptr::null_mut;

use restage_data::{Column, DataType, Value, Values, Varlen};

use super::api::{self, NULL_DATA, Pointer};
use super::buffer::{Buffer, Carrier};
use super::connection::Connection;
use super::handle::{Handle, TERMINATED, text_in, wide};
use super::vendor::Described;
use crate::remote::Cells;
use crate::{Failure, Result, Statement};

const ATTRIBUTE_PARAMETER_STATUS: i32 = 20;
const ATTRIBUTE_PARAMETER_SETS: i32 = 22;
const ATTRIBUTE_ROWS_FETCHED: i32 = 26;
const ATTRIBUTE_ROW_ARRAY: i32 = 27;
const COLUMN_TYPE_NAME: u16 = 14;
const PARAMETER_FAILED: u16 = 5;

const BATCH_BYTES: usize = 1 << 20;
/// The slot for a column of unknown length. A longer value is fetched again by itself.
const GUESSED_BYTES: usize = 1024;
const LONGEST_VALUE: usize = 1 << 29;

pub struct Prepared(pub Handle);

impl Prepared {
    pub fn new(connection: &Connection, sql: &str) -> Result<Prepared> {
        let handle = connection.statement()?;
        handle.check(unsafe {
            (handle.api.prepare)(handle.raw, wide(sql).as_ptr(), TERMINATED.into())
        })?;
        Ok(Prepared(handle))
    }

    pub fn run(
        connection: &Connection,
        Statement { text, values }: &Statement,
    ) -> Result<Prepared> {
        if values.is_empty() {
            // A prepared statement's temporary table would not outlive it in SQL Server.
            let handle = connection.statement()?;
            handle.check(unsafe {
                (handle.api.execute_text)(handle.raw, wide(text).as_ptr(), TERMINATED.into())
            })?;
            return Ok(Prepared(handle));
        }
        let (described, columns): (Vec<_>, Vec<_>) = values.iter().map(parameter).unzip();
        Prepared::new(connection, text)
            .and_then(|prepared| prepared.execute(&described, &columns, 0..1).map(|()| prepared))
    }

    fn set(&self, attribute: i32, value: Pointer) -> Result<()> {
        self.0
            .check(unsafe { (self.0.api.set_statement)(self.0.raw, attribute, value, 0) })
            .map(drop)
    }

    /// Runs it for some rows of columns that hold their carriers' bytes.
    pub fn execute(
        &self,
        parameters: &[(Carrier, Described)],
        columns: &[Column],
        rows: std::ops::Range<usize>,
    ) -> Result<()> {
        let (Handle { api, raw, .. }, mut buffers) = (&self.0, Vec::new());
        for (number, ((carrier, described), column)) in (1..).zip(parameters.iter().zip(columns)) {
            let Values::Varlen(values) = &column.values else { continue };
            let longest = rows.clone().map(|row| values.range(row).len()).max().unwrap_or(0);
            let buffer = buffers.push_mut(Buffer::new(*carrier, longest, rows.len()));
            for (slot, row) in rows.clone().enumerate().filter(|(_, row)| !column.is_null(*row)) {
                buffer.slot(slot)[..values.range(row).len()].copy_from_slice(values.get(row));
                buffer.lengths[slot] = values.range(row).len() as isize;
            }
            // A size that is too small would let the driver cut the value.
            let size = match carrier {
                Carrier::Wide => described.size.max(longest / 2),
                Carrier::Bytes => described.size.max(longest),
                _ => described.size,
            };
            let (values, width) = (buffer.pointer(), buffer.width as isize);
            self.0.check(unsafe {
                (api.bind_parameter)(
                    *raw,
                    number,
                    1,
                    *carrier as i16,
                    described.code,
                    size.max(1),
                    described.digits,
                    values,
                    width,
                    buffer.lengths.as_mut_ptr(),
                )
            })?;
        }
        let mut statuses = vec![0_u16; rows.len()];
        self.set(ATTRIBUTE_PARAMETER_SETS, rows.len() as Pointer)?;
        self.set(ATTRIBUTE_PARAMETER_STATUS, statuses.as_mut_ptr().cast())?;
        let code = unsafe { (api.execute)(*raw) };
        let failed = statuses.iter().position(|status| *status == PARAMETER_FAILED);
        let was_cut = code == api::SUCCESS_WITH_INFO
            && self.0.notes().iter().any(|note| ["01004", "01S07"].contains(&note.state.as_str()));
        let ended = if failed.is_some() || was_cut {
            Err(self.0.failure())
        } else {
            self.0.check(code).map(drop)
        };
        self.set(ATTRIBUTE_PARAMETER_STATUS, null_mut()).ok();
        // Some drivers mark every row of an array that failed.
        let is_singled_out =
            statuses.iter().filter(|status| **status == PARAMETER_FAILED).count() == 1;
        ended.map_err(|failure| Failure {
            row: failed.filter(|_| is_singled_out).map(|row| row as u64),
            ..failure
        })
    }

    /// Goes past every result, since a later one may be an error.
    pub fn finish(&self) -> Result<()> {
        while self.0.check(unsafe { (self.0.api.more_results)(self.0.raw) })? {}
        Ok(())
    }

    pub fn describe(&self) -> Result<Vec<Described>> {
        let (Handle { api, raw, .. }, mut count) = (&self.0, 0);
        self.0.check(unsafe { (api.column_count)(*raw, &mut count) })?;
        let column = |number| {
            let (mut name, mut type_name, mut column) = ([0; 512], [0; 256], Described::default());
            self.0.check(unsafe {
                (api.describe_column)(
                    *raw,
                    number,
                    name.as_mut_ptr(),
                    511,
                    &mut 0,
                    &mut column.code,
                    &mut column.size,
                    &mut column.digits,
                    &mut 0,
                )
            })?;
            self.0.check(unsafe {
                (api.column_attribute)(
                    *raw,
                    number,
                    COLUMN_TYPE_NAME,
                    type_name.as_mut_ptr().cast(),
                    510,
                    &mut 0,
                    &mut 0,
                )
            })?;
            Ok(Described { name: text_in(&name), type_name: text_in(&type_name), ..column })
        };
        (1..=count as u16).map(column).collect()
    }

    /// Gives `each` the rows, for as long as it wants more.
    pub fn fetch(
        &self,
        connection: &Connection,
        mut each: impl FnMut(Received) -> bool,
    ) -> Result<()> {
        let (described, vendor) = (self.describe()?, connection.vendor);
        let types: Vec<_> = described.iter().map(|column| column.data_type(vendor)).collect();
        let longest = described.iter().zip(&types).map(|(column, ty)| match Carrier::of(*ty) {
            Carrier::Wide | Carrier::Bytes => column.is_bounded(vendor).then_some(4 * column.size),
            _ => Some(64),
        });
        let longest: Vec<_> = longest.collect();
        // Otherwise each value is asked for by itself, which every driver allows.
        let in_arrays = connection.can_refetch || longest.iter().all(Option::is_some);
        let longest = longest.iter().map(|bytes| {
            if connection.can_refetch {
                bytes.map_or(GUESSED_BYTES, |bytes| bytes.min(GUESSED_BYTES))
            } else {
                bytes.unwrap_or(0)
            }
        });
        let rows = if in_arrays {
            (4 * BATCH_BYTES / (longest.clone().sum::<usize>() + 1)).clamp(1, 4096)
        } else {
            1
        };
        let mut buffers: Vec<_> = types
            .iter()
            .zip(longest)
            .map(|(ty, longest)| Buffer::new(Carrier::of(*ty), longest, rows))
            .collect();
        let (Handle { api, raw, .. }, mut fetched) = (&self.0, 0_usize);
        for (number, buffer) in (1..).zip(&mut buffers).filter(|_| in_arrays) {
            self.0.check(unsafe {
                (api.bind_column)(
                    *raw,
                    number,
                    buffer.carrier as i16,
                    buffer.pointer(),
                    buffer.width as isize,
                    buffer.lengths.as_mut_ptr(),
                )
            })?;
        }
        self.set(ATTRIBUTE_ROW_ARRAY, rows as Pointer)?;
        self.set(ATTRIBUTE_ROWS_FETCHED, (&raw mut fetched).cast())?;

        let mut received = Received::new(&types);
        while !types.is_empty() && self.next_rows()? {
            for row in 0..unsafe { (&raw const fetched).read_volatile() } {
                for (number, (buffer, column)) in
                    (1..).zip(buffers.iter_mut().zip(&mut received.columns))
                {
                    let (carrier, is_null) =
                        (buffer.carrier, in_arrays && buffer.lengths[row] == NULL_DATA);
                    match buffer.whole(row).filter(|_| in_arrays) {
                        _ if is_null => column.push(&Value::Null),
                        Some(bytes) => column.push(&Value::Bytes(bytes.into())),
                        None => {
                            column.push(&self.value(in_arrays.then_some(row), number, carrier)?)
                        }
                    }
                }
                if received.columns.iter().map(Column::size).sum::<usize>() >= BATCH_BYTES
                    && !each(std::mem::replace(&mut received, Received::new(&types)))
                {
                    return Ok(());
                }
            }
        }
        if received.count() > 0 {
            each(received);
        }
        self.set(ATTRIBUTE_ROWS_FETCHED, null_mut())
    }

    /// In an array, a row that fails is only a warning.
    fn next_rows(&self) -> Result<bool> {
        let code = unsafe { (self.0.api.fetch)(self.0.raw) };
        let notes = if code == api::SUCCESS_WITH_INFO { self.0.notes() } else { Vec::new() };
        let is_loss = |note: &Failure| {
            !note.state.starts_with("01") || ["01S01", "01S07"].contains(&note.state.as_str())
        };
        notes.into_iter().find(is_loss).map_or_else(|| self.0.check(code), Err)
    }

    /// One value of any length, from the current row or from one of the current array.
    fn value(&self, row: Option<usize>, column: u16, carrier: Carrier) -> Result<Value<'static>> {
        let Handle { api, raw, .. } = &self.0;
        row.map(|row| self.0.check(unsafe { (api.position)(*raw, row as u64 + 1, 0, 0) }))
            .transpose()?;
        let (mut piece, mut bytes) = (Buffer::new(carrier, 8 << 10, 1), Vec::new());
        while self.0.check(unsafe {
            (api.get)(
                *raw,
                column,
                carrier as i16,
                piece.pointer(),
                piece.width as isize,
                piece.lengths.as_mut_ptr(),
            )
        })? {
            if piece.lengths[0] == NULL_DATA {
                return Ok(Value::Null);
            }
            if let Some(last) = piece.whole(0) {
                bytes.extend_from_slice(last);
                break;
            }
            let room = piece.width - carrier.terminator();
            bytes.extend_from_slice(&piece.slot(0)[..room]);
            if bytes.len() > LONGEST_VALUE {
                return Err(Failure::new(
                    "22001",
                    format!(
                        "a value of column {column} is longer than {} MiB",
                        LONGEST_VALUE >> 20
                    ),
                ));
            }
        }
        Ok(Value::Bytes(bytes.into()))
    }

    /// Every row of a small result, as text.
    pub fn texts(&self, connection: &Connection) -> Result<Vec<Vec<String>>> {
        let mut rows = Vec::new();
        self.fetch(connection, |received| {
            let text = |row, column| {
                received
                    .cell(row, column)
                    .ok()
                    .and_then(|value| value.to_text())
                    .unwrap_or_default()
            };
            rows.extend(
                (0..received.count())
                    .map(|row| (0..received.types.len()).map(|column| text(row, column)).collect()),
            );
            true
        })?;
        Ok(rows)
    }
}

/// A column of values as their carrier's bytes.
pub fn carried<'a>(carrier: Carrier, values: impl Iterator<Item = Value<'a>>) -> Column {
    let (mut bytes, mut nulls) = (Varlen::with_capacity(values.size_hint().0, 0), Vec::new());
    for value in values {
        carrier.write(&value, &mut bytes.bytes);
        bytes.end_value();
        nulls.push(value.is_null().into());
    }
    Column { nulls, values: Values::Varlen(bytes) }
}

fn parameter(value: &Value) -> ((Carrier, Described), Column) {
    let ty = match value {
        Value::Null | Value::Text(_) => DataType::TEXT,
        Value::Boolean(_) => DataType::Boolean,
        Value::Int(_) => DataType::Bigint,
        Value::Decimal(_, scale) => DataType::decimal(31.max(*scale), *scale),
        Value::Real(_) | Value::Double(_) => DataType::Double,
        Value::Bytes(_) => DataType::Varbinary,
        Value::Date(_) => DataType::Date,
        Value::Time(_) => DataType::Time,
        Value::Timestamp(_) | Value::Timestamptz(_) => DataType::Timestamp,
    };
    ((Carrier::of(ty), Described::of(ty)), carried(Carrier::of(ty), [value.clone()].into_iter()))
}

pub struct Received {
    types: Vec<DataType>,
    /// Of their carriers' bytes.
    columns: Vec<Column>,
}

impl Received {
    fn new(types: &[DataType]) -> Received {
        Received {
            types: types.into(),
            columns: types.iter().map(|_| Column::with_capacity(DataType::Varbinary, 0)).collect(),
        }
    }
}

impl Cells for Received {
    fn count(&self) -> usize {
        self.columns.first().map_or(0, Column::len)
    }

    fn cell(&self, row: usize, column: usize) -> Result<Value<'_>, String> {
        match &self.columns[column].values {
            Values::Varlen(values) if !self.columns[column].is_null(row) => {
                Carrier::of(self.types[column]).read(values.get(row), self.types[column])
            }
            _ => Ok(Value::Null),
        }
    }
}
