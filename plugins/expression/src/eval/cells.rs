//! Builds columns a value at a time.
//!
//! While a column grows, its NULL marks reach only as far as its last NULL.

use restage_data::{Column, DataType, Layout, Values, Wide};

pub fn empty(ty: DataType, rows: usize) -> Column {
    Column::with_capacity(if ty.layout() == Layout::Wide { DataType::Bigint } else { ty }, rows)
}

/// Adds a value that means nothing.
#[inline]
pub fn push_filler(column: &mut Column) {
    match &mut column.values {
        Values::Int(numbers) => numbers.push(0),
        Values::Wide(numbers) => numbers.push(0),
        Values::Float(numbers) => numbers.push(0.0),
        Values::Varlen(strings) => strings.end_value(),
    }
}

pub fn push_null(column: &mut Column) {
    let rows = column.len();
    while column.nulls.len() < rows {
        column.nulls.push(0);
    }
    column.nulls.push(1);
    push_filler(column);
}

#[inline]
pub fn push_digits(column: &mut Column, digits: i128) {
    match (&mut column.values, i64::try_from(digits)) {
        (Values::Int(numbers), Ok(small)) => numbers.push(small),
        (Values::Wide(numbers), _) => numbers.push(digits),
        (values, _) => {
            widen(values);
            push_digits(column, digits);
        }
    }
}

#[cold]
fn widen(values: &mut Values) {
    let Values::Int(numbers) = values else { unreachable!("only digits are widened") };
    *values = Values::Wide(numbers.iter().map(|number| i128::from(*number)).collect());
}

/// Adds a value from another column of the same type.
#[inline(always)]
pub fn push_from(column: &mut Column, from: &Column, row: usize) {
    match (&mut column.values, &from.values) {
        _ if from.is_null(row) => push_null(column),
        (Values::Int(numbers), Values::Int(source)) => numbers.push(source[row]),
        (Values::Varlen(strings), Values::Varlen(source)) => {
            strings.push_from(&source.bytes, source.range(row));
        }
        (Values::Float(numbers), Values::Float(source)) => numbers.push(source[row]),
        (_, Values::Int(source)) => push_digits(column, source[row].into()),
        (_, Values::Wide(source)) => push_digits(column, source.get(row)),
        _ => unreachable!("the checker gives both one type"),
    }
}

#[inline]
pub fn truncate(column: &mut Column, rows: usize) {
    column.nulls.truncate(rows);
    match &mut column.values {
        Values::Int(numbers) => numbers.truncate(rows),
        Values::Wide(numbers) => numbers.halves.truncate(2 * rows),
        Values::Float(numbers) => numbers.truncate(rows),
        Values::Varlen(strings) => {
            strings.offsets.truncate(rows + 1);
            strings.bytes.truncate(strings.offsets[rows] as usize);
        }
    }
}

/// Ends its growing.
pub fn finish(mut column: Column) -> Column {
    if !column.nulls.is_empty() {
        column.nulls.resize(column.len(), 0);
    }
    column
}

/// In 64 bits, if every value fits them.
pub fn narrowed(mut column: Column) -> Column {
    if let Values::Wide(Wide { halves }) = &column.values {
        let pairs = halves.as_chunks::<2>().0;
        if pairs.iter().fold(true, |fit, [low, high]| fit & ((*low as i64 >> 63) as u64 == *high)) {
            column.values = Values::Int(pairs.iter().map(|[low, _]| *low as i64).collect());
        }
    }
    column
}

/// In the layout that its type has outside this crate.
pub fn stored(mut column: Column, ty: DataType) -> Column {
    match (&column.values, ty.layout()) {
        (Values::Int(numbers), Layout::Wide) => {
            let pairs: Vec<_> = numbers.iter().map(|n| [*n as u64, (*n >> 63) as u64]).collect();
            column.values = Values::Wide(Wide { halves: pairs.into_flattened() });
        }
        (Values::Wide(Wide { halves }), Layout::Int) => {
            column.values = Values::Int(halves.iter().step_by(2).map(|low| *low as i64).collect());
        }
        _ => {}
    }
    column
}

/// The values that a [`Machine`](crate::Machine) has computed for one column.
pub struct Gathered {
    ty: DataType,
    pub(super) column: Column,
}

impl Gathered {
    pub fn new(ty: DataType) -> Gathered {
        Gathered { ty, column: empty(ty, 0) }
    }

    /// Forgets all but the first `rows`.
    pub fn truncate(&mut self, rows: usize) {
        truncate(&mut self.column, rows);
    }

    /// Hands over the values, and starts afresh.
    pub fn take(&mut self) -> Column {
        let next = empty(self.ty, self.column.len());
        stored(finish(std::mem::replace(&mut self.column, next)), self.ty)
    }
}
