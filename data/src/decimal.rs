//! Exact decimals, as their digits without the point.

use crate::Rounding;

/// Ten to each power that an `i128` holds.
pub const POWERS: [i128; 39] = {
    let mut powers = [1; 39];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};

/// Why a number has no place in a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    NotANumber,
    TooLarge,
    TooFine,
}

#[inline]
pub fn fits(digits: i128, precision: u8) -> bool {
    digits.unsigned_abs() < POWERS[usize::from(precision)].unsigned_abs()
}

/// The same number at another scale.
pub fn rescale(digits: i128, from: u8, to: u8, rounding: Rounding) -> Result<i128, Misfit> {
    let factor = *POWERS.get(usize::from(from.abs_diff(to))).ok_or(Misfit::TooLarge)?;
    if to >= from {
        return digits.checked_mul(factor).ok_or(Misfit::TooLarge);
    }
    let rest = (digits % factor).unsigned_abs();
    let away = rounding.goes_away(digits < 0, rest > 0, rest >= factor.unsigned_abs() / 2)?;
    Ok(digits / factor + if away { digits.signum() } else { 0 })
}

/// Reads `-12.50`, `+.5` or `1.25E3`, of any length, at the given scale.
pub fn parse(text: &str, scale: u8, rounding: Rounding) -> Result<i128, Misfit> {
    let negative = text.starts_with('-');
    let text = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (mantissa, exponent) = match text.split_once(['e', 'E']) {
        Some((mantissa, exponent)) => {
            (mantissa, exponent.parse::<i32>().map_err(|_| Misfit::NotANumber)?)
        }
        None => (text, 0),
    };
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let figures = || whole.bytes().chain(fraction.bytes()).map(|byte| byte.wrapping_sub(b'0'));
    if figures().next().is_none() || figures().any(|figure| figure > 9) {
        return Err(Misfit::NotANumber);
    }
    let kept = whole.len() as i64 + i64::from(exponent) + i64::from(scale);
    let (mut digits, mut inexact, mut half) = (0_i128, false, false);
    for (place, figure) in (0..).zip(figures()) {
        if place < kept {
            digits = digits
                .checked_mul(10)
                .and_then(|d| d.checked_add(figure.into()))
                .ok_or(Misfit::TooLarge)?;
        } else {
            inexact |= figure > 0;
            half |= place == kept && figure >= 5;
        }
    }
    if let Ok(zeros) = usize::try_from(kept - (whole.len() + fraction.len()) as i64)
        && digits != 0
    {
        digits = POWERS
            .get(zeros)
            .and_then(|power| digits.checked_mul(*power))
            .ok_or(Misfit::TooLarge)?;
    }
    let away = rounding.goes_away(negative, inexact, half)?;
    let digits = digits.checked_add(away.into()).ok_or(Misfit::TooLarge)?;
    Ok(if negative { -digits } else { digits })
}

/// The double nearest to a decimal.
pub fn to_float(digits: i128, scale: u8) -> f64 {
    // Both are then exact as doubles, so one division rounds correctly.
    if digits.unsigned_abs() < 1 << 53 && scale <= 22 {
        return digits as i64 as f64 / POWERS[usize::from(scale)] as f64;
    }
    fast_float2::parse(format!("{digits}e-{scale}")).unwrap_or(f64::NAN)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Value;

    #[test]
    fn reading_rounds_as_rescaling_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let limit = POWERS[random.usize(1..30)];
            let (digits, from, to) =
                (random.i128(-limit..limit), random.u8(0..12), random.u8(0..12));
            let text = Value::Decimal(digits, from).to_string();
            for rounding in [
                Rounding::Exact,
                Rounding::HalfAway,
                Rounding::Down,
                Rounding::Up,
                Rounding::TowardZero,
            ] {
                assert_eq!(
                    parse(&text, to, rounding),
                    rescale(digits, from, to, rounding),
                    "{text}"
                );
            }
        }
    }

    #[test]
    fn reads_what_is_a_number_and_nothing_else() {
        let exact = |text| parse(text, 2, Rounding::Exact);
        assert_eq!(exact("1.25E3"), Ok(125_000));
        assert_eq!(exact("-.5"), Ok(-50));
        assert_eq!(exact("0e999"), Ok(0));
        assert_eq!(exact("1.005"), Err(Misfit::TooFine));
        assert_eq!(exact("1e40"), Err(Misfit::TooLarge));
        assert_eq!(parse("-2.345", 2, Rounding::HalfAway), Ok(-235));
        for text in ["", ".", "-", "1e", "1.2.3", "1,5", "--1"] {
            assert_eq!(exact(text), Err(Misfit::NotANumber), "{text}");
        }
    }
}
