//! The body of a frame of rows: a section for each column, so that a reader can pass over any.

use std::borrow::Cow;

use restage_sdk::data::codec::{Decoder, Encoder};
use restage_sdk::data::{Column, DataType, Layout, Values, Varlen};

/// LZ4 gives no more than this for a byte, so a greater claim is damage.
const MOST_GROWTH: usize = 255;

/// Adds a column's section.
pub fn encode(out: &mut Encoder, column: &Column, compress: bool) {
    let mut plain = Encoder(Vec::with_capacity(column.size() + 64));
    let nulls = if column.has_nulls() { &column.nulls[..] } else { &[] };
    match &column.values {
        Values::Int(numbers) => pack(plain.bytes(nulls), numbers),
        Values::Varlen(Varlen { offsets, bytes }) => {
            let lengths = offsets.iter().zip(&offsets[1..]).map(|(from, to)| i64::from(to - from));
            pack(plain.bytes(nulls), &lengths.collect::<Vec<_>>());
            plain.bytes(bytes);
        }
        Values::Wide(_) | Values::Float(_) => _ = plain.column(column),
    }
    let compressed = compress.then(|| lz4_flex::block::compress(&plain.0));
    match compressed.filter(|compressed| compressed.len() < plain.0.len()) {
        Some(compressed) => out.number(plain.0.len() as u64).bytes(&compressed),
        None => out.number(0).bytes(&plain.0),
    };
}

/// A column's bytes, and their length when expanded, or 0 if they are not compressed.
pub type Section<'a> = (u64, &'a [u8]);

pub fn sections(body: &[u8]) -> Vec<Section<'_>> {
    let mut from = Decoder(body);
    std::iter::from_fn(|| from.number().zip(from.bytes())).collect()
}

pub fn decode((length, bytes): Section, ty: DataType, rows: usize) -> Option<Column> {
    let plain = match usize::try_from(length).ok()? {
        0 => Cow::Borrowed(bytes),
        length if length / MOST_GROWTH > bytes.len() => return None,
        length => Cow::Owned(lz4_flex::block::decompress(bytes, length).ok()?),
    };
    let mut from = Decoder(&plain);
    let column = match ty.layout() {
        Layout::Wide | Layout::Float => from.column(ty)?,
        Layout::Int => {
            Column { nulls: from.bytes()?.to_vec(), values: Values::Int(unpack(&mut from)?) }
        }
        Layout::Varlen => {
            let (nulls, lengths) = (from.bytes()?.to_vec(), unpack(&mut from)?);
            let (mut offsets, mut end) = (Vec::with_capacity(lengths.len() + 1), 0_u32);
            offsets.push(0);
            offsets.extend(lengths.iter().map(|length| {
                end = end.wrapping_add(*length as u32);
                end
            }));
            let bytes = from.bytes()?.to_vec();
            Column { nulls, values: Values::Varlen(Varlen { offsets, bytes }) }
        }
    };
    (column.len() == rows).then_some(column)
}

/// Numbers as their distances from the least, in as few bytes as the greatest takes.
fn pack(out: &mut Encoder, numbers: &[i64]) {
    fn narrow<const N: usize>(out: &mut Encoder, numbers: &[i64], least: i64) {
        out.number(N as u64).number(least as u64).number((N * numbers.len()) as u64);
        let start = out.0.len();
        out.0.resize(start + N * numbers.len(), 0);
        for (bytes, number) in out.0[start..].as_chunks_mut::<N>().0.iter_mut().zip(numbers) {
            bytes.copy_from_slice(&number.wrapping_sub(least).to_le_bytes()[..N]);
        }
    }
    let (least, most) =
        numbers.iter().fold((i64::MAX, i64::MIN), |(least, most), n| (least.min(*n), most.max(*n)));
    match most.abs_diff(least) {
        ..=0xff => narrow::<1>(out, numbers, least),
        0x100..=0xffff => narrow::<2>(out, numbers, least),
        0x1_0000..=0xffff_ffff => narrow::<4>(out, numbers, least),
        _ => narrow::<8>(out, numbers, least),
    }
}

fn unpack(from: &mut Decoder) -> Option<Vec<i64>> {
    fn widen<const N: usize>(bytes: &[u8], least: i64) -> Vec<i64> {
        let number = |narrow: &[u8; N]| {
            let mut wide = [0; 8];
            wide[..N].copy_from_slice(narrow);
            least.wrapping_add(i64::from_le_bytes(wide))
        };
        bytes.as_chunks().0.iter().map(number).collect()
    }
    let (width, least, bytes) = (from.number()?, from.number()? as i64, from.bytes()?);
    match width {
        1 => Some(widen::<1>(bytes, least)),
        2 => Some(widen::<2>(bytes, least)),
        4 => Some(widen::<4>(bytes, least)),
        8 => Some(widen::<8>(bytes, least)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use restage_sdk::data::{Rounding, Value};

    use super::*;

    #[test]
    fn columns_of_any_spread_read_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for shift in 0..64 {
            for ty in [DataType::Bigint, DataType::decimal(38, 2), DataType::Double, DataType::TEXT]
            {
                let values = (0..50).map(|_| match random.u8(..8) {
                    0 if shift % 2 == 0 => Value::Null,
                    _ => {
                        Value::Int(random.i64(..) >> shift).convert(ty, Rounding::HalfAway).unwrap()
                    }
                });
                let (column, mut out) = (Column::of(ty, values), Encoder(Vec::new()));
                encode(&mut out, &column, shift % 3 == 0);
                assert_eq!(decode(sections(&out.0)[0], ty, 50), Some(column));
            }
        }
    }
}
