//! Whole-column forms of the hottest functions. Each is a loop that vectorises, and declines any
//! batch in which a value might overflow or fail.

use std::borrow::Cow;

use restage_data::{DataType, Values, Varlen, copy};

use super::operators::{EQUAL, GREATER, LESS, holds};
use crate::eval::Vector;
use crate::number::small_power;

pub fn ints(vector: &Vector) -> Option<&[i64]> {
    if let Values::Int(numbers) = &vector.column.values { Some(numbers) } else { None }
}

fn floats(vector: &Vector) -> Option<&[f64]> {
    if let Values::Float(numbers) = &vector.column.values { Some(numbers) } else { None }
}

fn strings(vector: &Vector) -> Option<&Varlen> {
    if let Values::Varlen(strings) = &vector.column.values { Some(strings) } else { None }
}

/// Texts in which every character is one byte.
pub fn ascii(vector: &Vector) -> Option<&Varlen> {
    strings(vector).filter(|strings| strings.bytes.iter().fold(0, |any, byte| any | byte) < 0x80)
}

/// A side of one value serves every row.
#[inline(always)]
fn zip<T: Copy, U>(a: &[T], b: &[T], combine: impl Fn(T, T) -> U) -> Vec<U> {
    match (a, b) {
        (&[a], _) => b.iter().map(|b| combine(a, *b)).collect(),
        (_, &[b]) => a.iter().map(|a| combine(*a, b)).collect(),
        _ => a.iter().zip(b).map(|(a, b)| combine(*a, *b)).collect(),
    }
}

/// No number's magnitude is above two to this power.
pub fn bits(numbers: &[i64]) -> u32 {
    64 - numbers.iter().fold(0, |any, number| any | (number ^ (number >> 63))).leading_zeros()
}

fn at_scale(vector: &Vector, scale: u8) -> Option<Cow<'_, [i64]>> {
    let numbers = ints(vector)?;
    match small_power(scale.checked_sub(vector.ty.scale())?)? {
        1 => Some(numbers.into()),
        unit => {
            (bits(numbers) + bits(&[unit]) < 63).then(|| numbers.iter().map(|n| n * unit).collect())
        }
    }
}

#[inline(always)]
fn float_arithmetic(sides: &[Vector], combine: impl Fn(f64, f64) -> f64) -> Option<Values> {
    let results = zip(floats(&sides[0])?, floats(&sides[1])?, combine);
    results
        .iter()
        .fold(true, |all, result| all & result.is_finite())
        .then_some(Values::Float(results))
}

#[inline(always)]
fn exact_sum(
    sides: &[Vector],
    result: DataType,
    combine: impl Fn(i64, i64) -> i64,
) -> Option<Values> {
    let (a, b) = (at_scale(&sides[0], result.scale())?, at_scale(&sides[1], result.scale())?);
    (bits(&a).max(bits(&b)) < 62).then(|| Values::Int(zip(&a, &b, combine)))
}

pub fn add(sides: &[Vector], result: DataType) -> Option<Values> {
    exact_sum(sides, result, |a, b| a + b).or_else(|| float_arithmetic(sides, |a, b| a + b))
}

pub fn subtract(sides: &[Vector], result: DataType) -> Option<Values> {
    exact_sum(sides, result, |a, b| a - b).or_else(|| float_arithmetic(sides, |a, b| a - b))
}

pub fn multiply(sides: &[Vector], result: DataType) -> Option<Values> {
    let Some((a, b)) = ints(&sides[0]).zip(ints(&sides[1])) else {
        return float_arithmetic(sides, |a, b| a * b);
    };
    let is_exact = sides[0].ty.scale() + sides[1].ty.scale() == result.scale();
    (is_exact && bits(a) + bits(b) < 63).then(|| Values::Int(zip(a, b, |a, b| a * b)))
}

pub fn divide(sides: &[Vector], _: DataType) -> Option<Values> {
    float_arithmetic(sides, |a, b| a / b)
}

pub fn compare_numbers(arguments: &[Vector], _: DataType) -> Option<Values> {
    let [a, b, orders] = arguments else { return None };
    let orders = ints(orders)?[0];
    if let Some((a, b)) = floats(a).zip(floats(b)) {
        let order = |a, b| crate::number::compare_floats(a, b);
        return Some(Values::Int(zip(a, b, |a, b| holds(orders, order(a, b)).into())));
    }
    let scale = a.ty.scale().max(b.ty.scale());
    let [less, equal, greater] = [LESS, EQUAL, GREATER].map(|order| i64::from(orders & order != 0));
    let truth = |a: i64, b: i64| {
        i64::from(a < b) & less | i64::from(a == b) & equal | i64::from(a > b) & greater
    };
    Some(Values::Int(zip(&at_scale(a, scale)?, &at_scale(b, scale)?, truth)))
}

pub fn compare(arguments: &[Vector], _: DataType) -> Option<Values> {
    let [a, b, orders] = arguments else { return None };
    let (orders, rows) = (ints(orders)?[0], 0..a.column.len().max(b.column.len()));
    let (masks, a, b) = ((a.row_mask(), b.row_mask()), strings(a)?, strings(b)?);
    let pairs = rows.map(|row| (a.get(row & masks.0), b.get(row & masks.1)));
    Some(Values::Int(if orders == EQUAL || orders == LESS | GREATER {
        pairs.map(|(a, b)| i64::from(same(a, b) == (orders == EQUAL))).collect()
    } else {
        pairs.map(|(a, b)| holds(orders, a.cmp(b)).into()).collect()
    }))
}

/// Most unequal texts differ in length or in their last byte, which spares a call.
#[inline(always)]
fn same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.last() == b.last() && (a.len() <= 1 || a == b)
}

pub fn cast_number(arguments: &[Vector], to: DataType) -> Option<Values> {
    let (numbers, from) = (ints(&arguments[0])?, arguments[0].ty.scale());
    if to.is_float() {
        let unit = small_power(from).filter(|_| bits(numbers) < 53)? as f64;
        return Some(Values::Float(numbers.iter().map(|n| *n as f64 / unit).collect()));
    }
    let scaled: Vec<i64> = if from <= to.scale() {
        at_scale(&arguments[0], to.scale())?.into_owned()
    } else {
        let unit = small_power(from - to.scale()).filter(|_| bits(numbers) < 62)?;
        numbers.iter().map(|n| (n + unit / 2 * n.signum()) / unit).collect()
    };
    let (least, most) = match to {
        DataType::Decimal(d) => {
            small_power(d.precision).map_or((i64::MIN, i64::MAX), |n| (1 - n, n - 1))
        }
        _ => to.integer_range()?,
    };
    let fits = || scaled.iter().fold(true, |all, n| all & (least <= *n) & (*n <= most));
    (bits(&scaled) < bits(&[most]) - 1 || fits()).then_some(Values::Int(scaled))
}

fn longest(strings: &Varlen) -> u32 {
    strings
        .offsets
        .iter()
        .zip(&strings.offsets[1..])
        .fold(0, |most, (start, end)| most.max(end - start))
}

pub fn fit_text(arguments: &[Vector], to: DataType) -> Option<Values> {
    let strings = strings(&arguments[0])?;
    (longest(strings) <= to.max_length()?).then(|| Values::Varlen(strings.clone()))
}

/// Below this size no value, and no column, can pass its limit.
const MAX_CONCATENATED: u64 = 16 << 20;

pub fn concatenate(arguments: &[Vector], _: DataType) -> Option<Values> {
    let rows = arguments.iter().map(|argument| argument.column.len()).max()?;
    let mut parts = Vec::new();
    let mut size = 0;
    for argument in arguments {
        let strings = strings(argument)?;
        let mut bytes = Cow::from(&strings.bytes);
        size += bytes.len() as u64 * if argument.is_constant { rows as u64 } else { 1 };
        if argument.is_constant {
            bytes.to_mut().extend([0; copy::BLOCK]);
        }
        parts.push((bytes, strings.offsets.as_slice(), argument.row_mask()));
    }
    let mut out = (size <= MAX_CONCATENATED).then(|| Varlen::with_capacity(rows, size as usize))?;
    for row in 0..rows {
        for (bytes, offsets, row_mask) in &parts {
            let [start, end] = offsets[row & row_mask..].first_chunk()?.map(|at| at as usize);
            copy::append(&mut out.bytes, bytes, start, end - start);
        }
        out.end_value();
    }
    Some(Values::Varlen(out))
}
