//! Amounts of memory, as people write them.

use crate::quoted;

/// Bytes, from such as `256 MiB`, `256MB` or `1.5g`. All units are powers of 1024.
pub fn parse_size(text: &str) -> Result<usize, String> {
    let lower = text.trim().to_ascii_lowercase();
    let number = lower.trim_end_matches(char::is_alphabetic);
    let unit = &lower[number.len()..];
    let power = (1..).zip(['k', 'm', 'g', 't']).find_map(|(power, letter)| {
        matches!(unit.strip_prefix(letter)?, "" | "b" | "ib").then_some(power)
    });
    let bytes =
        number.trim().parse::<f64>().ok().zip(power).map(|(n, power)| n * 1024_f64.powi(power));
    let bytes = bytes.filter(|bytes| (1.0..usize::MAX as f64).contains(bytes));
    bytes
        .map(|bytes| bytes as usize)
        .ok_or_else(|| format!("{} is not a size, such as \"256 MiB\"", quoted(text)))
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn a_size_needs_a_number_and_a_unit() {
        for text in ["256 MiB", "256MB", " 256m", "0.25 GiB", "262144 KiB"] {
            assert_eq!(parse_size(text), Ok(256 << 20), "{text}");
        }
        for text in ["", "256", "MiB", "-1 MiB", "0 GiB", "1 mile", "1e99 GiB"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
