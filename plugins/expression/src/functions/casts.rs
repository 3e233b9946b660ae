//! The conversions that the checker adds.

use restage_data::{DataType, Rounding, Value, calendar, text};

use super::{Body, Effect, Function, define, kernels};
use crate::eval::{Call, Outcome, Stop};
use crate::number::Number;

const fn cast(body: Body) -> Function {
    define("", "", body)
}

/// `to` is bounded text only if `from` is text.
pub fn between(from: DataType, to: DataType) -> &'static Function {
    let is_plain = |ty: DataType| ty.is_number() && ty != DataType::Real;
    match (from.is_text(), to.is_text()) {
        (true, true) => &FIT_TEXT,
        (true, false) if is_plain(to) && !to.is_float() => &TEXT_TO_EXACT,
        (true, false) => &FROM_TEXT,
        (false, true) => &TO_TEXT,
        _ if is_plain(to) && (is_plain(from) || from == DataType::Boolean) => &NUMBER,
        _ => &ANY,
    }
}

static ANY: Function = cast(Body::Value(|a| Ok(a.value(0))));

static NUMBER: Function = cast(Body::Number(|a| a.number(0)))
    .kernel(kernels::cast_number)
    .short_cut(|number, _, _| Some(number));

static FIT_TEXT: Function = cast(Body::Value(|a| Ok(a.value(0)))).kernel(kernels::fit_text);

static FROM_TEXT: Function = cast(Body::Value(read));

static TEXT_TO_EXACT: Function = cast(Body::Number(|a| read_exact(a, Rounding::HalfAway)));

static TO_TEXT: Function = cast(Body::Text(|a, out| {
    out.push_value(&a.value(0));
    Ok(())
}));

pub static WHOLE: Function =
    define("Int", "", Body::Number(|a| rounded(a, 0, Rounding::TowardZero)));

pub static DATE_PART: Function = cast(Body::Int(|a| Ok(calendar::split(a.int(0)).0)));

pub static TIME_PART: Function = cast(Body::Int(|a| Ok(calendar::split(a.int(0)).1)));

pub static NOT_NULL: Function = cast(Body::Value(|_| {
    Err(Stop::Said("it is declared `not null`, but its value is NULL".into()))
}))
.with(Effect::Noticed);

/// The first argument, a text, in the result's type.
pub fn read<'a>(a: &Call<'a>) -> Outcome<Value<'a>> {
    Ok(text::parse(a.text(0), a.result(), Rounding::HalfAway)?)
}

/// The first argument, a text, at the scale of the result.
pub fn read_exact(a: &Call, rounding: Rounding) -> Outcome<Number> {
    let scale = a.result().scale();
    let digits = match Number::parse(a.text(0)) {
        Some(exact @ Number::Exact(..)) => exact.digits(scale, rounding),
        _ => text::parse(a.text(0), a.result(), rounding)?.digits(scale, rounding).ok(),
    };
    let too_large = || restage_data::decimal::Misfit::TooLarge.describe(a.text(0), a.result());
    Ok(Number::Exact(digits.ok_or_else(too_large)?, scale))
}

/// The first argument, with at most this many decimal places.
pub fn rounded(a: &Call, places: i64, rounding: Rounding) -> Outcome<Number> {
    a.number(0)?.round(places, rounding).ok_or(Stop::OVERFLOW)
}
