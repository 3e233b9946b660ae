//! The values of one column of a batch.

use std::ops::Range;

#[cfg(feature = "wasmtime")]
use wasmtime::component::{ComponentType, Lift, Lower};

use crate::{DataType, Layout, Value, copy};

/// 128-bit integers, each as its low half and then its high half.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(record))]
pub struct Wide {
    pub halves: Vec<u64>,
}

impl Wide {
    #[inline]
    pub fn get(&self, row: usize) -> i128 {
        (i128::from(self.halves[2 * row + 1] as i64) << 64) | i128::from(self.halves[2 * row])
    }

    #[inline]
    pub fn push(&mut self, number: i128) {
        self.halves.extend([number as u64, (number >> 64) as u64]);
    }
}

impl FromIterator<i128> for Wide {
    fn from_iter<I: IntoIterator<Item = i128>>(numbers: I) -> Wide {
        Wide { halves: numbers.into_iter().flat_map(|n| [n as u64, (n >> 64) as u64]).collect() }
    }
}

/// Byte strings, end to end. Value `n` is `bytes[offsets[n]..offsets[n + 1]]`.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(record))]
pub struct Varlen {
    pub offsets: Vec<u32>,
    pub bytes: Vec<u8>,
}

impl Varlen {
    pub fn with_capacity(rows: usize, bytes: usize) -> Varlen {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Varlen { offsets, bytes: Vec::with_capacity(bytes + copy::BLOCK) }
    }

    #[inline]
    pub fn range(&self, row: usize) -> Range<usize> {
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }

    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.range(row)]
    }

    #[inline]
    pub fn push(&mut self, value: &[u8]) {
        self.bytes.extend_from_slice(value);
        self.end_value();
    }

    /// Adds a value that lies within a longer buffer, which is faster than [`Varlen::push`].
    #[inline(always)]
    pub fn push_from(&mut self, buffer: &[u8], range: Range<usize>) {
        copy::append(&mut self.bytes, buffer, range.start, range.end - range.start);
        self.end_value();
    }

    /// Makes a value of the bytes added since the last one.
    #[inline(always)]
    pub fn end_value(&mut self) {
        self.offsets.push(self.bytes.len() as u32);
    }
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(variant))]
pub enum Values {
    #[cfg_attr(feature = "wasmtime", component(name = "int"))]
    Int(Vec<i64>),
    #[cfg_attr(feature = "wasmtime", component(name = "wide"))]
    Wide(Wide),
    #[cfg_attr(feature = "wasmtime", component(name = "float"))]
    Float(Vec<f64>),
    #[cfg_attr(feature = "wasmtime", component(name = "varlen"))]
    Varlen(Varlen),
}

#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(record))]
pub struct Column {
    /// A byte a row, 1 for NULL; or empty, if no row is NULL.
    pub nulls: Vec<u8>,
    /// One for each row, NULL or not.
    pub values: Values,
}

impl From<Values> for Column {
    fn from(values: Values) -> Column {
        Column { nulls: Vec::new(), values }
    }
}

impl Column {
    pub fn with_capacity(ty: DataType, rows: usize) -> Column {
        Column::from(match ty.layout() {
            Layout::Int => Values::Int(Vec::with_capacity(rows)),
            Layout::Wide => Values::Wide(Wide { halves: Vec::with_capacity(2 * rows) }),
            Layout::Float => Values::Float(Vec::with_capacity(rows)),
            Layout::Varlen => Values::Varlen(Varlen::with_capacity(rows, 8 * rows)),
        })
    }

    /// A column of values that all have the type `ty`, or are NULL.
    pub fn of<'a>(ty: DataType, values: impl IntoIterator<Item = Value<'a>>) -> Column {
        let values = values.into_iter();
        let mut column = Column::with_capacity(ty, values.size_hint().0);
        values.for_each(|value| column.push(&value));
        column
    }

    #[inline]
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Int(numbers) => numbers.len(),
            Values::Wide(numbers) => numbers.halves.len() / 2,
            Values::Float(numbers) => numbers.len(),
            Values::Varlen(strings) => strings.offsets.len().saturating_sub(1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn layout(&self) -> Layout {
        match self.values {
            Values::Int(_) => Layout::Int,
            Values::Wide(_) => Layout::Wide,
            Values::Float(_) => Layout::Float,
            Values::Varlen(_) => Layout::Varlen,
        }
    }

    /// The bytes that the values take.
    pub fn size(&self) -> usize {
        self.nulls.len()
            + match &self.values {
                Values::Int(_) | Values::Float(_) => 8 * self.len(),
                Values::Wide(_) => 16 * self.len(),
                Values::Varlen(strings) => 4 * strings.offsets.len() + strings.bytes.len(),
            }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row).is_some_and(|null| *null != 0)
    }

    pub fn has_nulls(&self) -> bool {
        self.nulls.iter().fold(0, |any, null| any | null) != 0
    }

    /// One value of a column whose type is `ty`.
    #[inline]
    pub fn get(&self, ty: DataType, row: usize) -> Value<'_> {
        if self.is_null(row) {
            return Value::Null;
        }
        match (&self.values, ty) {
            (Values::Int(numbers), DataType::Boolean) => Value::Boolean(numbers[row] != 0),
            (Values::Int(numbers), DataType::Decimal(d)) => {
                Value::Decimal(numbers[row].into(), d.scale)
            }
            (Values::Int(numbers), DataType::Date) => Value::Date(numbers[row]),
            (Values::Int(numbers), DataType::Time) => Value::Time(numbers[row]),
            (Values::Int(numbers), DataType::Timestamp) => Value::Timestamp(numbers[row]),
            (Values::Int(numbers), DataType::Timestamptz) => Value::Timestamptz(numbers[row]),
            (Values::Int(numbers), _) => Value::Int(numbers[row]),
            (Values::Wide(numbers), DataType::Decimal(d)) => {
                Value::Decimal(numbers.get(row), d.scale)
            }
            (Values::Wide(numbers), _) => Value::Decimal(numbers.get(row), 0),
            (Values::Float(numbers), DataType::Real) => Value::Real(numbers[row] as f32),
            (Values::Float(numbers), _) => Value::Double(numbers[row]),
            (Values::Varlen(strings), DataType::Varbinary) => Value::Bytes(strings.get(row).into()),
            (Values::Varlen(strings), _) => {
                Value::Text(match simdutf8::basic::from_utf8(strings.get(row)) {
                    Ok(text) => text.into(),
                    Err(_) => String::from_utf8_lossy(strings.get(row)),
                })
            }
        }
    }

    /// Adds a value.
    ///
    /// # Panics
    /// If the value was not converted to the column's type first.
    #[inline]
    pub fn push(&mut self, value: &Value) {
        if value.is_null() {
            self.nulls.resize(self.len(), 0);
            self.nulls.push(1);
        } else if !self.nulls.is_empty() {
            self.nulls.push(0);
        }
        match (&mut self.values, value) {
            (
                Values::Int(numbers),
                Value::Int(n)
                | Value::Date(n)
                | Value::Time(n)
                | Value::Timestamp(n)
                | Value::Timestamptz(n),
            ) => numbers.push(*n),
            (Values::Int(numbers), Value::Decimal(digits, _)) => numbers.push(*digits as i64),
            (Values::Int(numbers), Value::Boolean(truth)) => numbers.push((*truth).into()),
            (Values::Int(numbers), Value::Null) => numbers.push(0),
            (Values::Wide(numbers), Value::Decimal(digits, _)) => numbers.push(*digits),
            (Values::Wide(numbers), Value::Null) => numbers.push(0),
            (Values::Float(numbers), Value::Real(number)) => numbers.push((*number).into()),
            (Values::Float(numbers), Value::Double(number)) => numbers.push(*number),
            (Values::Float(numbers), Value::Null) => numbers.push(0.0),
            (Values::Varlen(strings), Value::Text(text)) => strings.push(text.as_bytes()),
            (Values::Varlen(strings), Value::Bytes(bytes)) => strings.push(bytes),
            (Values::Varlen(strings), Value::Null) => strings.end_value(),
            _ => panic!("{value:?} does not belong in this column"),
        }
    }

    /// The values at these positions.
    pub fn take(&self, rows: &[u32]) -> Column {
        fn pick<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
            rows.iter().map(|row| values[*row as usize]).collect()
        }
        let values = match &self.values {
            Values::Int(numbers) => Values::Int(pick(numbers, rows)),
            Values::Float(numbers) => Values::Float(pick(numbers, rows)),
            Values::Wide(numbers) => Values::Wide(Wide {
                halves: pick(numbers.halves.as_chunks::<2>().0, rows).into_flattened(),
            }),
            Values::Varlen(strings) => {
                let bytes = rows.iter().map(|row| strings.range(*row as usize).len()).sum();
                let mut taken = Varlen::with_capacity(rows.len(), bytes);
                for row in rows {
                    taken.push_from(&strings.bytes, strings.range(*row as usize));
                }
                Values::Varlen(taken)
            }
        };
        Column {
            nulls: if self.nulls.is_empty() { Vec::new() } else { pick(&self.nulls, rows) },
            values,
        }
    }

    /// Adds the values of another column.
    ///
    /// # Panics
    /// If their layouts differ.
    pub fn append(&mut self, other: &Column) {
        self.append_rows(other, 0..other.len());
    }

    /// Adds some values of another column, as [`Column::append`] adds all.
    pub fn append_rows(&mut self, other: &Column, rows: Range<usize>) {
        if !self.nulls.is_empty() || !other.nulls.is_empty() {
            let before = self.len();
            self.nulls.resize(before, 0);
            self.nulls.extend_from_slice(other.nulls.get(rows.clone()).unwrap_or_default());
            self.nulls.resize(before + rows.len(), 0);
        }
        match (&mut self.values, &other.values) {
            (Values::Int(numbers), Values::Int(more)) => numbers.extend_from_slice(&more[rows]),
            (Values::Wide(numbers), Values::Wide(more)) => {
                numbers.halves.extend_from_slice(&more.halves[2 * rows.start..2 * rows.end])
            }
            (Values::Float(numbers), Values::Float(more)) => numbers.extend_from_slice(&more[rows]),
            (Values::Varlen(strings), Values::Varlen(more)) => {
                let (from, to) = (more.offsets[rows.start], more.offsets[rows.end]);
                let shift = (strings.bytes.len() as u32).wrapping_sub(from);
                let ends = &more.offsets[rows.start + 1..rows.end + 1];
                strings.offsets.extend(ends.iter().map(|end| end.wrapping_add(shift)));
                strings.bytes.extend_from_slice(&more.bytes[from as usize..to as usize]);
            }
            _ => panic!("columns of different layouts cannot be joined"),
        }
    }
}
