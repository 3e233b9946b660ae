//! How values compare when they are sorted, grouped or matched.

use std::cmp::Ordering;

use crate::{Column, Values};

/// A number that orders as the float does, with the two zeros equal and every NaN greatest.
#[inline]
pub fn float_rank(number: f64) -> i64 {
    let bits = if number.is_nan() { f64::NAN.abs() } else { number + 0.0 }.to_bits() as i64;
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The float of this [rank](float_rank).
#[inline]
pub fn ranked_float(rank: i64) -> f64 {
    f64::from_bits(if rank < 0 { rank ^ i64::MAX } else { rank } as u64)
}

impl Column {
    /// Compares a value with one of another column of the same type. NULL is least.
    ///
    /// # Panics
    /// If their layouts differ.
    #[inline]
    pub fn compare(&self, row: usize, other: &Column, other_row: usize) -> Ordering {
        let (is_null, other_is_null) = (self.is_null(row), other.is_null(other_row));
        if is_null || other_is_null {
            return other_is_null.cmp(&is_null);
        }
        match (&self.values, &other.values) {
            (Values::Int(a), Values::Int(b)) => a[row].cmp(&b[other_row]),
            (Values::Wide(a), Values::Wide(b)) => a.get(row).cmp(&b.get(other_row)),
            (Values::Float(a), Values::Float(b)) => {
                float_rank(a[row]).cmp(&float_rank(b[other_row]))
            }
            (Values::Varlen(a), Values::Varlen(b)) => a.get(row).cmp(b.get(other_row)),
            _ => panic!("columns of different layouts cannot be compared"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_rank_in_their_order() {
        let rising = [f64::NEG_INFINITY, -2.5, -5e-324, 0.0, 5e-324, 1e300, f64::INFINITY];
        assert!(rising.is_sorted_by(|a, b| float_rank(*a) < float_rank(*b)));
        assert_eq!(rising.map(|number| ranked_float(float_rank(number))), rising);
        assert_eq!(float_rank(-0.0), float_rank(0.0));
        assert_eq!(float_rank(-f64::NAN), float_rank(f64::NAN));
        assert!(float_rank(f64::NAN) > float_rank(f64::INFINITY));
    }
}
