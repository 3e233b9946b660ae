//! Whole-column forms of the hottest functions. Each is a loop that vectorises, and declines any
//! batch in which a value might overflow or fail.

use std::borrow::Cow;

use restage_data::{DataType, Values, Varlen};

use super::operators::{EQUAL, GREATER, LESS, holds};
use crate::eval::Vector;
use crate::lanes;
use crate::number::{compare_floats, small_power, small_range};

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
    strings(vector).filter(|strings| lanes::is_ascii(&strings.bytes))
}

/// A side of one value serves every row.
#[inline(always)]
fn zip<T: Copy, U: Copy + Default>(a: &[T], b: &[T], combine: impl Fn(T, T) -> U) -> Vec<U> {
    match (a, b) {
        (&[a], _) => lanes::map::<16, _, _>(b, |b| combine(a, b)),
        (_, &[b]) => lanes::map::<16, _, _>(a, |a| combine(a, b)),
        _ => lanes::zip::<16, _, _, _>(a, b, combine),
    }
}

/// Changes each byte of texts that are ASCII, and stay so.
#[inline(always)]
pub fn map_ascii<const N: usize>(texts: &Vector, change: impl Fn(u8) -> u8) -> Option<Values> {
    let Varlen { offsets, bytes } = ascii(texts)?;
    let bytes = lanes::map::<N, _, _>(bytes, |byte| change(byte) & 0x7f);
    Some(Values::Varlen(Varlen { offsets: offsets.clone(), bytes }))
}

/// No number's magnitude is above two to this power.
pub fn bits(numbers: &[i64]) -> u32 {
    64 - lanes::any_bits(numbers, |number| (number ^ (number >> 63)) as u64).leading_zeros()
}

fn at_scale(vector: &Vector, scale: u8) -> Option<Cow<'_, [i64]>> {
    let numbers = ints(vector)?;
    match small_power(scale.checked_sub(vector.ty.scale())?)? {
        1 => Some(numbers.into()),
        unit => (bits(numbers) + bits(&[unit]) < 63)
            .then(|| lanes::map::<8, _, _>(numbers, |n| n * unit).into()),
    }
}

#[inline(always)]
fn float_arithmetic(sides: &[Vector], combine: impl Fn(f64, f64) -> f64) -> Option<Values> {
    let results = zip(floats(&sides[0])?, floats(&sides[1])?, combine);
    (lanes::any_bits(&results, |result| (!result.is_finite()).into()) == 0)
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
        let rows = 0..a.len().max(b.len());
        let order = |row: usize| compare_floats(a[row.min(a.len() - 1)], b[row.min(b.len() - 1)]);
        return Some(Values::Int(rows.map(|row| holds(orders, order(row)).into()).collect()));
    }
    let scale = a.ty.scale().max(b.ty.scale());
    let (a, b) = (at_scale(a, scale)?, at_scale(b, scale)?);
    // It holds for one order, or for all but one.
    let is_negated = orders.count_ones() == 2;
    let (order, flip) = (
        if is_negated { orders ^ (LESS | EQUAL | GREATER) } else { orders },
        i64::from(is_negated),
    );
    let (a, b) = if order == GREATER { (b, a) } else { (a, b) };
    Some(Values::Int(match order {
        EQUAL => zip(&a, &b, |a, b| i64::from(a == b) ^ flip),
        _ => zip(&a, &b, |a, b| i64::from(a < b) ^ flip),
    }))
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
        return Some(Values::Float(lanes::map::<8, _, _>(numbers, |n| n as f64 / unit)));
    }
    let scaled: Vec<i64> = if from <= to.scale() {
        at_scale(&arguments[0], to.scale())?.into_owned()
    } else {
        let unit = small_power(from - to.scale()).filter(|_| bits(numbers) < 62)?;
        numbers.iter().map(|n| (n + unit / 2 * n.signum()) / unit).collect()
    };
    let (least, most) = small_range(to)?;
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

/// One side of `:`.
struct Part<'a> {
    bytes: Cow<'a, [u8]>,
    offsets: &'a [u32],
    row_mask: usize,
}

/// A text up to this long is copied as one block, whose excess the next overwrites.
const BLOCK: usize = 32;

pub fn concatenate(arguments: &[Vector], _: DataType) -> Option<Values> {
    let rows = arguments.iter().map(|argument| argument.column.len()).max()?;
    let (mut parts, mut size) = (Vec::new(), 0);
    for argument in arguments {
        let strings = strings(argument)?;
        let mut bytes = Cow::from(&strings.bytes);
        size += bytes.len() as u64 * if argument.is_constant { rows as u64 } else { 1 };
        if argument.is_constant {
            bytes.to_mut().extend([0; BLOCK]);
        }
        parts.push(Part { bytes, offsets: &strings.offsets, row_mask: argument.row_mask() });
    }
    let size = (size <= MAX_CONCATENATED).then_some(size as usize)?;
    // A count that is known lets the compiler unroll the loop over the parts.
    Some(Values::Varlen(match parts.len() {
        2 => interleave(&parts[..2], rows, size),
        3 => interleave(&parts[..3], rows, size),
        _ => interleave(&parts, rows, size),
    }))
}

#[inline(always)]
fn interleave(parts: &[Part], rows: usize, size: usize) -> Varlen {
    let (mut bytes, mut offsets, mut at) = (vec![0; size + BLOCK], vec![0; rows + 1], 0);
    for (row, offset) in offsets[1..].iter_mut().enumerate() {
        for part in parts {
            let row = row & part.row_mask;
            let (end, start) = (part.offsets[row + 1] as usize, part.offsets[row] as usize);
            match part.bytes.get(start..start + BLOCK) {
                Some(block) if end - start <= BLOCK => bytes[at..at + BLOCK].copy_from_slice(block),
                _ => copy_exactly(&part.bytes[start..end], &mut bytes[at..]),
            }
            at += end - start;
        }
        *offset = at as u32;
    }
    bytes.truncate(at);
    Varlen { offsets, bytes }
}

/// Out of line, or the compiler would merge it with the fixed copy into one of unknown length.
#[inline(never)]
fn copy_exactly(from: &[u8], to: &mut [u8]) {
    to[..from.len()].copy_from_slice(from);
}
