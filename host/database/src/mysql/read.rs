//! Queries, over the binary protocol: the text one rounds a `FLOAT` to six digits.

use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Value as Cell};
use restage_data::{DataType, Decimal, Field, Value, calendar};

use super::client::Client;
use super::write;
use crate::remote::{Answer, Cells, Tell};
use crate::{Result, Statement};

const BATCH_BYTES: usize = 1 << 20;
const BINARY_CHARACTER_SET: u16 = 63;
/// The bytes that a length counts for each character of utf8mb4.
const CHARACTER_BYTES: u32 = 4;

pub(super) fn describe(client: &mut Client, sql: &str) -> Result<Vec<Column>> {
    Ok(client.runtime.block_on(client.connection.prep(sql))?.columns().to_vec())
}

pub(super) fn fields(client: &mut Client, sql: &str) -> Result<Vec<Field>> {
    Ok(describe(client, sql)?.iter().map(field).collect())
}

fn field(column: &Column) -> Field {
    Field::new(column.name_str(), type_of(column))
}

pub(super) fn type_of(column: &Column) -> DataType {
    use ColumnType::*;
    let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let signed = |signed, unsigned| if is_unsigned { unsigned } else { signed };
    // The length of what is computed is only an estimate.
    let is_stored = !column.org_table_ref().is_empty();
    let characters =
        Some(column.column_length() / CHARACTER_BYTES).filter(|length| is_stored && *length > 0);
    match column.column_type() {
        MYSQL_TYPE_TINY => signed(DataType::Tinyint, DataType::Smallint),
        MYSQL_TYPE_SHORT => signed(DataType::Smallint, DataType::Integer),
        MYSQL_TYPE_YEAR => DataType::Smallint,
        MYSQL_TYPE_INT24 => DataType::Integer,
        MYSQL_TYPE_LONG => signed(DataType::Integer, DataType::Bigint),
        MYSQL_TYPE_LONGLONG => signed(DataType::Bigint, DataType::decimal(20, 0)),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let scale = column.decimals();
            let precision = column
                .column_length()
                .saturating_sub(u32::from(scale > 0) + u32::from(!is_unsigned));
            let decimal = Decimal { precision: precision.try_into().unwrap_or(0), scale };
            if decimal.is_valid() { DataType::Decimal(decimal) } else { DataType::TEXT }
        }
        MYSQL_TYPE_FLOAT => DataType::Real,
        MYSQL_TYPE_DOUBLE => DataType::Double,
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => DataType::Date,
        MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => DataType::Time,
        MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => DataType::Timestamp,
        MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => DataType::Timestamptz,
        MYSQL_TYPE_BIT if column.column_length() == 1 => DataType::Boolean,
        MYSQL_TYPE_JSON | MYSQL_TYPE_NULL => DataType::TEXT,
        _ if column.character_set() == BINARY_CHARACTER_SET => DataType::Varbinary,
        _ if column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG) => {
            DataType::TEXT
        }
        MYSQL_TYPE_STRING | MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR => {
            DataType::Varchar(characters)
        }
        _ => DataType::TEXT,
    }
}

pub(super) fn run(client: &mut Client, statement: &Statement, tell: Tell) -> Result<()> {
    let Client { runtime, connection, .. } = client;
    runtime.block_on(async {
        let mut result =
            connection.exec_iter(&statement.text, write::parameters(&statement.values)).await?;
        let fields: Vec<_> = result.columns_ref().iter().map(field).collect();
        let types: Vec<_> = fields.iter().map(|field| field.ty).collect();
        let empty = || Received { types: types.clone(), cells: Vec::new() };
        let (mut rows, mut bytes) = (empty(), 0);
        let mut is_wanted = tell(Answer::Fields(fields));
        while is_wanted && let Some(row) = result.next().await? {
            for cell in row.unwrap() {
                bytes +=
                    size_of::<Cell>() + if let Cell::Bytes(text) = &cell { text.len() } else { 0 };
                rows.cells.push(cell);
            }
            if bytes >= BATCH_BYTES {
                (is_wanted, bytes) =
                    (tell(Answer::Rows(Box::new(std::mem::replace(&mut rows, empty())))), 0);
            }
        }
        if !rows.cells.is_empty() {
            tell(Answer::Rows(Box::new(rows)));
        }
        Ok(result.drop_result().await?)
    })
}

struct Received {
    types: Vec<DataType>,
    /// Row after row.
    cells: Vec<Cell>,
}

impl Cells for Received {
    fn count(&self) -> usize {
        self.cells.len() / self.types.len()
    }

    fn cell(&self, row: usize, column: usize) -> Result<Value<'_>, String> {
        let cell = &self.cells[row * self.types.len() + column];
        Ok(match (cell, self.types[column]) {
            (Cell::NULL, _) => Value::Null,
            (Cell::Int(number), _) => Value::Int(*number),
            (Cell::UInt(number), _) => Value::Decimal((*number).into(), 0),
            (Cell::Float(number), _) => Value::Real(*number),
            (Cell::Double(number), _) => Value::Double(*number),
            (Cell::Bytes(bytes), DataType::Varbinary) => Value::Bytes(bytes.into()),
            (Cell::Bytes(bit), DataType::Boolean) => {
                Value::Boolean(bit.iter().any(|bit| *bit != 0))
            }
            (Cell::Bytes(bytes), _) => {
                Value::Text(str::from_utf8(bytes).map_err(|_| "its text is not UTF-8")?.into())
            }
            (&Cell::Date(year, month, day, hour, minute, second, micros), ty) => {
                let date =
                    calendar::date(year.into(), month.into(), day.into()).filter(|_| year > 0);
                let time = calendar::time(hour.into(), minute.into(), second.into(), micros);
                let (date, time) = date.zip(time).ok_or_else(|| format!("\"{year:04}-{month:02}-{day:02}\" is not a date; in `sql`, NULLIF can make it NULL"))?;
                match (ty, date * calendar::MICROS_PER_DAY + time) {
                    (DataType::Date, _) => Value::Date(date),
                    (DataType::Timestamptz, moment) => Value::Timestamptz(moment),
                    (_, moment) => Value::Timestamp(moment),
                }
            }
            (&Cell::Time(is_negative, days, hour, minute, second, micros), _) => {
                match calendar::time(hour.into(), minute.into(), second.into(), micros)
                    .filter(|_| !is_negative && days == 0)
                {
                    Some(time) => Value::Time(time),
                    // A span of time goes only into a column that is declared as text.
                    None => Value::Text(
                        format!(
                            "{}{:02}:{minute:02}:{second:02}.{micros:06}",
                            if is_negative { "-" } else { "" },
                            days * 24 + u32::from(hour)
                        )
                        .into(),
                    ),
                }
            }
        })
    }
}
