//! DataStage's conversions, which make a value fit where ours refuse it.

use restage_data::{DataType, Rounding, Value, quoted};

use super::{Body, Effect, Function, define};
use crate::Level;
use crate::eval::{Call, Outcome};

/// Whether DataStage's conversion can give something else than ours.
pub fn differs(from: DataType, to: DataType) -> bool {
    let is_exact = to.is_integer() || matches!(to, DataType::Decimal(_));
    match to {
        DataType::Char(_) => from != to,
        _ if to.is_text() && matches!(from, DataType::Decimal(_)) => true,
        _ if from.widens_to(to) => false,
        _ => to.max_length().is_some() || is_exact && (from.is_text() || from.is_number()),
    }
}

/// A decimal with a place for its sign, and every digit of its type.
pub static PADDED: Function = define(
    "",
    "",
    Body::Text(|a, out| {
        let (DataType::Decimal(ty), Value::Decimal(digits, _)) = (a.ty(0), a.value(0)) else {
            return Ok(());
        };
        let all = format!("{:01$}", digits.unsigned_abs(), ty.precision.into());
        let (whole, places) = all.split_at(all.len() - usize::from(ty.scale));
        out.give(&format!("{}{whole}.{places}", if digits < 0 { '-' } else { ' ' }))
    }),
);

pub static CAST: Function = define("", "", Body::Value(cast)).with(Effect::Noticed);

fn cast<'a>(a: &Call<'a>) -> Outcome<Value<'a>> {
    let (value, to) = (a.value(0), a.result());
    let rounding = if to.is_integer() { Rounding::Exact } else { Rounding::HalfAway };
    let fitted = value.clone().convert(to, rounding).unwrap_or_else(|why| {
        let instead = instead(&value, to);
        let message = format!("{why}; it becomes {}", quoted(&instead.to_string()));
        a.world.log(Level::Warning, &message);
        instead
    });
    Ok(match (fitted, to) {
        (Value::Text(text), DataType::Char(width)) => {
            let missing = (width as usize).saturating_sub(text.chars().count());
            Value::Text((text.into_owned() + &padding(a).to_string().repeat(missing)).into())
        }
        (fitted, _) => fitted,
    })
}

/// Text is cut. An integer wraps, but any other number stops at the type's bounds. Else, it is 0.
fn instead(value: &Value, to: DataType) -> Value<'static> {
    let text = value.to_string();
    match (value, to.max_length(), to.integer_range()) {
        (_, Some(most), _) => {
            Value::Text(text.chars().take(most as usize).collect::<String>().into())
        }
        (Value::Int(whole), _, Some((least, most))) => {
            let (least, count) = (i128::from(least), i128::from(most) - i128::from(least) + 1);
            Value::Int(((i128::from(*whole) - least).rem_euclid(count) + least) as i64)
        }
        (_, _, Some((least, most))) => {
            let whole =
                value.digits(0, Rounding::TowardZero).unwrap_or_else(|_| leading_number(&text));
            Value::Int(whole.clamp(least.into(), most.into()) as i64)
        }
        _ => Value::Decimal(0, to.scale()),
    }
}

fn leading_number(text: &str) -> i128 {
    let text = text.trim_start();
    let digits =
        text.strip_prefix(['-', '+']).unwrap_or(text).chars().map_while(|c| c.to_digit(10));
    let size = digits.fold(0i128, |sum, digit| sum.saturating_mul(10).saturating_add(digit.into()));
    if text.starts_with('-') { -size } else { size }
}

/// `APT_STRING_PADCHAR` is a character, or a code such as `0x20`.
fn padding(a: &Call) -> char {
    let Some((_, Value::Text(setting))) = a.world.lookup("$APT_STRING_PADCHAR") else {
        return '\0';
    };
    let code = setting.strip_prefix("0x").and_then(|digits| u8::from_str_radix(digits, 16).ok());
    code.map(char::from).or(setting.chars().next()).unwrap_or('\0')
}
