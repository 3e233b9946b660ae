//! Columns as bytes: little-endian numbers, and lists that start with their length.

use crate::{Column, DataType, Layout, Values, Varlen, Wide};

pub struct Encoder(pub Vec<u8>);

impl Encoder {
    pub fn number(&mut self, number: u64) -> &mut Encoder {
        self.0.extend(number.to_le_bytes());
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Encoder {
        self.number(bytes.len() as u64).0.extend_from_slice(bytes);
        self
    }

    pub fn positions(&mut self, positions: &[u32]) -> &mut Encoder {
        self.list(positions, u32::to_le_bytes)
    }

    pub fn column(&mut self, column: &Column) -> &mut Encoder {
        self.bytes(&column.nulls);
        match &column.values {
            Values::Int(numbers) => self.list(numbers, i64::to_le_bytes),
            Values::Wide(numbers) => self.list(&numbers.halves, u64::to_le_bytes),
            Values::Float(numbers) => self.list(numbers, f64::to_le_bytes),
            Values::Varlen(strings) => self.positions(&strings.offsets).bytes(&strings.bytes),
        }
    }

    fn list<T: Copy, const N: usize>(
        &mut self,
        items: &[T],
        bytes: impl Fn(T) -> [u8; N],
    ) -> &mut Encoder {
        self.number((items.len() * N) as u64).0.extend(items.iter().flat_map(|item| bytes(*item)));
        self
    }
}

/// Each method gives nothing if the bytes end too soon.
pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    pub fn number(&mut self) -> Option<u64> {
        Some(u64::from_le_bytes(*self.0.split_off(..8)?.first_chunk()?))
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.number()?).ok()?;
        self.0.split_off(..length)
    }

    pub fn text(&mut self) -> Option<&'a str> {
        str::from_utf8(self.bytes()?).ok()
    }

    pub fn positions(&mut self) -> Option<Vec<u32>> {
        self.list(u32::from_le_bytes)
    }

    /// A column that is still to be [validated](Column::validate), unless the bytes are trusted.
    pub fn column(&mut self, ty: DataType) -> Option<Column> {
        let nulls = self.bytes()?.to_vec();
        let values = match ty.layout() {
            Layout::Int => Values::Int(self.list(i64::from_le_bytes)?),
            Layout::Wide => Values::Wide(Wide { halves: self.list(u64::from_le_bytes)? }),
            Layout::Float => Values::Float(self.list(f64::from_le_bytes)?),
            Layout::Varlen => {
                Values::Varlen(Varlen { offsets: self.positions()?, bytes: self.bytes()?.to_vec() })
            }
        };
        Some(Column { nulls, values })
    }

    fn list<T, const N: usize>(&mut self, item: impl Fn([u8; N]) -> T) -> Option<Vec<T>> {
        Some(self.bytes()?.as_chunks().0.iter().map(|bytes| item(*bytes)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    #[test]
    fn columns_read_back_and_cut_ones_do_not() {
        let mut random = fastrand::Rng::with_seed(1);
        for ty in [DataType::Bigint, DataType::decimal(38, 2), DataType::Double, DataType::TEXT] {
            let values = (0..100)
                .map(|_| if random.bool() { Value::Null } else { Value::Int(random.i64(..)) });
            let column = Column::of(
                ty,
                values.map(|value| value.convert(ty, crate::Rounding::HalfAway).unwrap()),
            );
            let mut out = Encoder(Vec::new());
            out.column(&column);
            assert_eq!(Decoder(&out.0).column(ty), Some(column));
            assert!((0..out.0.len()).all(|end| Decoder(&out.0[..end]).column(ty).is_none()));
        }
    }
}
