//! One number, exact or floating, and the arithmetic that every numeric function rests on.
//!
//! 128-bit multiplication and division are calls in WebAssembly, so each has a 64-bit short cut.

use std::cmp::Ordering;

use restage_data::decimal::{self, POWERS};
use restage_data::{DataType, Rounding, Value};

#[derive(Clone, Copy, Debug)]
pub enum Number {
    /// The digits without their point, and the scale.
    Exact(i128, u8),
    Float(f64),
}

use Number::{Exact, Float};

impl From<i64> for Number {
    fn from(whole: i64) -> Number {
        Exact(whole.into(), 0)
    }
}

/// Ten to a power, if that takes no more than 64 bits.
#[inline]
pub fn small_power(exponent: u8) -> Option<i64> {
    POWERS[..19].get(usize::from(exponent)).map(|power| *power as i64)
}

/// The least and greatest digits that an exact type holds in 64 bits.
pub fn small_range(ty: DataType) -> Option<(i64, i64)> {
    match ty {
        DataType::Decimal(d) => {
            Some(small_power(d.precision).map_or((i64::MIN, i64::MAX), |n| (1 - n, n - 1)))
        }
        _ => ty.integer_range(),
    }
}

/// A product that surely fits 64 bits. An overflow check would take 128.
#[inline]
pub fn small_product(a: i64, b: i64) -> Option<i64> {
    (a.unsigned_abs().leading_zeros() + b.unsigned_abs().leading_zeros() > 64).then(|| a * b)
}

#[inline]
fn product(a: i128, b: i128) -> Option<i128> {
    let small = i64::try_from(a).ok().zip(i64::try_from(b).ok());
    small.and_then(|(a, b)| small_product(a, b)).map(i128::from).or_else(|| a.checked_mul(b))
}

/// `a * b / divisor`, to the nearest, even where the product takes 256 bits.
fn scaled(a: i128, b: i128, divisor: i128) -> Option<i128> {
    let negative = (a < 0) ^ (b < 0) ^ (divisor < 0);
    let divisor = divisor.unsigned_abs();
    let (quotient, rest) = match product(a, b).map(i128::unsigned_abs) {
        Some(whole) => match (u64::try_from(whole), u64::try_from(divisor)) {
            (Ok(whole), Ok(divisor)) => ((whole / divisor).into(), (whole % divisor).into()),
            _ => (whole / divisor, whole % divisor),
        },
        None => {
            let (low, high) = a.unsigned_abs().carrying_mul(b.unsigned_abs(), 0);
            let step = |(quotient, rest): (u128, u128), bit: u32| {
                let rest = rest << 1 | (low >> bit & 1);
                let goes = rest >= divisor;
                (quotient << 1 | u128::from(goes), if goes { rest - divisor } else { rest })
            };
            (high < divisor).then(|| (0..128).rev().fold((0, high), step))?
        }
    };
    let rounded = i128::try_from(quotient.checked_add(u128::from(rest >= divisor - rest))?).ok()?;
    Some(if negative { -rounded } else { rounded })
}

impl Number {
    /// Reads a number with blanks around it. One with an exponent is a float.
    pub fn parse(text: &str) -> Option<Number> {
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text).as_bytes();
        let (mut digits, mut point) = (0_i64, None);
        for (at, byte) in unsigned.iter().enumerate() {
            match byte {
                b'0'..=b'9' => digits = digits.wrapping_mul(10).wrapping_add((byte - b'0').into()),
                b'.' if point.is_none() => point = Some(at),
                b'e' | b'E' if at > 0 => {
                    return text.parse().ok().filter(|x: &f64| x.is_finite()).map(Float);
                }
                _ => return None,
            }
        }
        let scale = point.map_or(0, |at| unsigned.len() - at - 1);
        match unsigned.len() - usize::from(point.is_some()) {
            0 => None,
            1..=18 => Some(Exact(
                (if text.starts_with('-') { -digits } else { digits }).into(),
                scale as u8,
            )),
            count => {
                let zeros = unsigned.iter().take_while(|byte| **byte == b'0').count();
                let scale = scale.min(38_usize.checked_sub(count - scale - zeros)?) as u8;
                decimal::parse(text, scale, Rounding::HalfAway).ok().map(|n| Exact(n, scale))
            }
        }
    }

    pub fn to_value(self) -> Value<'static> {
        match self {
            Exact(digits, 0) => i64::try_from(digits).map_or(Value::Decimal(digits, 0), Value::Int),
            Exact(digits, scale) => Value::Decimal(digits, scale),
            Float(number) => Value::Double(number),
        }
    }

    #[inline]
    pub fn to_float(self) -> f64 {
        match self {
            Exact(digits, scale) => decimal::to_float(digits, scale),
            Float(number) => number,
        }
    }

    pub fn is_zero(self) -> bool {
        match self {
            Exact(digits, _) => digits == 0,
            Float(number) => number == 0.0,
        }
    }

    pub fn is_negative(self) -> bool {
        match self {
            Exact(digits, _) => digits < 0,
            Float(number) => number < 0.0,
        }
    }

    /// The digits at a scale. A float counts as the shortest decimal that reads back as it.
    #[inline]
    pub fn digits(self, scale: u8, rounding: Rounding) -> Option<i128> {
        match self {
            Exact(digits, from) if from == scale => Some(digits),
            _ => self.rescaled(scale, rounding),
        }
    }

    fn rescaled(self, scale: u8, rounding: Rounding) -> Option<i128> {
        let (whole, inexact, half) = match self {
            Exact(digits, from) if from < scale => {
                return product(digits, *POWERS.get(usize::from(scale - from))?);
            }
            Exact(digits, from) => match (i64::try_from(digits), small_power(from - scale)) {
                (Ok(digits), Some(unit)) => {
                    let rest = (digits % unit).abs();
                    (digits / unit, rest > 0, rest >= unit / 2)
                }
                _ => return decimal::rescale(digits, from, scale, rounding).ok(),
            },
            Float(number) => {
                let moved = number * small_power(scale).map_or(f64::NAN, |unit| unit as f64);
                let rest = moved.fract().abs();
                // Only so close to where rounding turns can the binary and decimal forms disagree.
                let turn = if rounding == Rounding::HalfAway { 0.5 } else { rest.round() };
                if !(moved.abs() < 1e12 && (scale == 0 || (rest - turn).abs() > 1e-3)) {
                    return Value::Double(number).digits(scale, rounding).ok();
                }
                (moved as i64, rest > 0.0, rest >= 0.5)
            }
        };
        let negative = self.is_negative();
        let step = i64::from(rounding.goes_away(negative, inexact, half).ok()?);
        Some((if negative { whole - step } else { whole + step }).into())
    }

    /// With at most this many decimal places. Fewer than none rounds to tens, hundreds and so on.
    pub fn round(self, places: i64, rounding: Rounding) -> Option<Number> {
        let places = places.clamp(-38, 38);
        match self {
            Exact(_, scale) if places >= scale.into() => Some(self),
            Float(number) if places >= 0 && number.fract() == 0.0 || !number.is_finite() => {
                Some(self)
            }
            _ if places >= 0 => Some(Exact(self.digits(places as u8, rounding)?, places as u8)),
            _ => {
                let tens = Exact(self.digits(0, Rounding::TowardZero)?, -places as u8);
                Some(Exact(product(tens.digits(0, rounding)?, POWERS[-places as usize])?, 0))
            }
        }
    }

    /// The digits of two exact numbers at the scale of the finer, unless those overflow.
    #[inline]
    fn aligned(self, other: Number, scale: u8) -> Option<(i128, i128)> {
        self.digits(scale, Rounding::Exact).zip(other.digits(scale, Rounding::Exact))
    }

    #[inline]
    pub fn negated(self) -> Number {
        match self {
            Exact(digits, scale) => Exact(digits.saturating_neg(), scale),
            Float(number) => Float(0.0 - number),
        }
    }

    #[inline]
    pub fn plus(self, other: Number) -> Option<Number> {
        let (Exact(_, left), Exact(_, right)) = (self, other) else {
            return Some(Float(self.to_float() + other.to_float()));
        };
        let (a, b) = self.aligned(other, left.max(right))?;
        Some(Exact(a.checked_add(b)?, left.max(right)))
    }

    /// An exact product is rounded to `most` decimal places, if it has more.
    pub fn times(self, other: Number, most: u8) -> Option<Number> {
        let (Exact(a, left), Exact(b, right)) = (self, other) else {
            return Some(Float(self.to_float() * other.to_float()));
        };
        match (left + right).saturating_sub(most) {
            0 => Some(Exact(product(a, b)?, left + right)),
            over => Some(Exact(scaled(a, b, *POWERS.get(usize::from(over))?)?, most)),
        }
    }

    /// An exact quotient is rounded to `scale`. `other` is not zero, here and below.
    pub fn over(self, other: Number, scale: u8) -> Option<Number> {
        let (Exact(a, left), Exact(b, right)) = (self, other) else {
            return Some(Float(self.to_float() / other.to_float()));
        };
        let digits = match usize::from(scale + right).checked_sub(left.into()) {
            Some(shift) => {
                scaled(product(a, POWERS[shift.saturating_sub(38)])?, POWERS[shift.min(38)], b)?
            }
            None => Exact(a / b, left - right).digits(scale, Rounding::HalfAway)?,
        };
        Some(Exact(digits, scale))
    }

    /// The whole quotient, and the remainder, which has the sign of `self`.
    pub fn divided(self, other: Number) -> Option<(Number, Number)> {
        let (Exact(_, left), Exact(_, right)) = (self, other) else {
            let (a, b) = (self.to_float(), other.to_float());
            return Some((Float(((a - a % b) / b).round()), Float(a % b)));
        };
        let (a, b) = self.aligned(other, left.max(right))?;
        let (quotient, rest) = match (i64::try_from(a), i64::try_from(b)) {
            (Ok(a), Ok(b @ 1..)) => ((a / b).into(), (a % b).into()),
            _ => (a.checked_div(b)?, a.checked_rem(b)?),
        };
        Some((Exact(quotient, 0), Exact(rest, left.max(right))))
    }

    /// NaN equals itself and is the greatest, as in PostgreSQL.
    #[inline]
    pub fn compare(self, other: Number) -> Ordering {
        let (Exact(a, left), Exact(b, right)) = (self, other) else {
            return compare_floats(self.to_float(), other.to_float());
        };
        match self.aligned(other, left.max(right)) {
            Some((a, b)) => a.cmp(&b),
            // The one that overflowed is the further from zero.
            None if left < right => a.cmp(&0),
            None => 0.cmp(&b),
        }
    }

    /// The same number without zeros at the end of its fraction.
    pub fn shortest(self) -> Number {
        let Exact(mut digits, mut scale) = self else { return self };
        while scale > 0 {
            digits = match i64::try_from(digits) {
                Ok(small) if small % 10 == 0 => (small / 10).into(),
                Err(_) if digits % 10 == 0 => digits / 10,
                _ => break,
            };
            scale -= 1;
        }
        Exact(digits, scale)
    }
}

#[inline]
pub fn compare_floats(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROUNDINGS: [Rounding; 4] =
        [Rounding::HalfAway, Rounding::Up, Rounding::Down, Rounding::TowardZero];

    #[test]
    fn short_cuts_round_as_the_plain_way_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let limit = POWERS[random.usize(1..24)];
            let exact = Exact(random.i128(-limit..limit), random.u8(0..8));
            let (scale, rounding) = (random.u8(0..8), ROUNDINGS[random.usize(0..4)]);
            let read = Number::parse(&exact.to_value().to_string()).unwrap();
            assert_eq!(read.to_value(), exact.to_value());
            for number in [exact, Float(exact.to_float())] {
                let plain = number.to_value().digits(scale, rounding).ok();
                assert_eq!(number.digits(scale, rounding), plain, "{number:?} at {scale}");
            }
        }
    }

    #[test]
    fn a_product_of_256_bits_divides_back() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2_000 {
            let (a, b) = (random.i128(-POWERS[38]..POWERS[38]), random.i128(1..POWERS[38]));
            assert_eq!(scaled(a, b, b), Some(a));
            assert_eq!(scaled(a / 4, b / 4 * 2 + 2, b / 4 * 4 + 4), scaled(a / 4, 1, 2));
        }
        assert_eq!(scaled(POWERS[38], POWERS[38], 7), None);
    }
}
