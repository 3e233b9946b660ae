//! Checks a column that came from a plugin, so that no later reader has to.

use crate::{Column, DataType, Values, Varlen};

impl Column {
    /// Whether this is a well-formed column of `rows` values of the type `ty`.
    pub fn validate(&self, ty: DataType, rows: usize) -> Result<(), String> {
        if matches!(ty, DataType::Decimal(decimal) if !decimal.is_valid()) {
            return Err(format!("there is no type {ty}"));
        }
        if self.layout() != ty.layout() {
            return Err(format!("{ty} is held as {:?}, not as {:?}", ty.layout(), self.layout()));
        }
        if self.len() != rows || !(self.nulls.is_empty() || self.nulls.len() == rows) {
            return Err(format!(
                "it has {} values and {} NULL marks for {rows} rows",
                self.len(),
                self.nulls.len()
            ));
        }
        match &self.values {
            _ if self.nulls.iter().fold(0, |any, null| any | null) > 1 => {
                Err("a NULL mark is neither 0 nor 1".into())
            }
            Values::Wide(numbers) if numbers.halves.len() % 2 == 1 => {
                Err("a number lacks its high half".into())
            }
            Values::Varlen(strings) => strings.validate(ty.is_text()).map_err(String::from),
            _ => Ok(()),
        }
    }
}

impl Varlen {
    fn validate(&self, is_text: bool) -> Result<(), &'static str> {
        let offsets = &self.offsets;
        let spans_bytes = offsets.first() == Some(&0)
            && offsets.last().map(|end| *end as usize) == Some(self.bytes.len());
        // A fold, unlike `all`, is vectorised.
        if !spans_bytes
            || !offsets.iter().zip(&offsets[1..]).fold(true, |rising, (a, b)| rising & (a <= b))
        {
            return Err("its offsets do not rise from 0 to the length of its bytes");
        }
        if is_text && !self.is_text() { Err("its text is not UTF-8") } else { Ok(()) }
    }

    /// Whether each value is UTF-8.
    pub fn is_text(&self) -> bool {
        self.bytes.is_ascii()
            || simdutf8::basic::from_utf8(&self.bytes).is_ok_and(|text| {
                self.offsets.iter().all(|offset| text.is_char_boundary(*offset as usize))
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(offsets: &[u32], bytes: &[u8]) -> Column {
        Values::Varlen(Varlen { offsets: offsets.to_vec(), bytes: bytes.to_vec() }).into()
    }

    #[test]
    fn malformed_columns_are_refused() {
        assert_eq!(text(&[0, 2, 3], "éa".as_bytes()).validate(DataType::TEXT, 2), Ok(()));
        for column in [
            text(&[0, 1, 3], "éa".as_bytes()),
            text(&[0, 4, 3], b"abc"),
            text(&[0, 1, 9], b"abc"),
            text(&[0, 1, 2], b"a\xff"),
            text(&[0, 3], b"abc"),
            Values::Int(vec![1, 2]).into(),
            Column { nulls: vec![0], ..text(&[0, 1, 2], b"ab") },
        ] {
            assert!(column.validate(DataType::TEXT, 2).is_err(), "{column:?}");
        }
        assert!(text(&[], b"").validate(DataType::TEXT, 0).is_err());
    }
}
