//! The operators, as functions that only the checker calls.

use std::cmp::Ordering;

use restage_data::Value;

use super::{Body, Function, define, kernels, patterns};
use crate::check::rules::PRODUCT_PLACES;
use crate::eval::{Call, Outcome, Stop};
use crate::number::Number;

/// A comparison's third argument is the orders for which it holds.
pub const LESS: i64 = 1;
pub const EQUAL: i64 = 2;
pub const GREATER: i64 = 4;

const fn operator(symbol: &'static str, body: Body) -> Function {
    define(symbol, "", body)
}

pub static ADD: Function =
    operator("+", Body::Number(|a| a.number(0)?.plus(a.number(1)?).ok_or(Stop::OVERFLOW)))
        .kernel(kernels::add)
        .short_cut(|a, b, _| a.checked_add(b));

pub static SUBTRACT: Function = operator(
    "-",
    Body::Number(|a| a.number(0)?.plus(a.number(1)?.negated()).ok_or(Stop::OVERFLOW)),
)
.kernel(kernels::subtract)
.short_cut(|a, b, _| a.checked_sub(b));

pub static MULTIPLY: Function = operator(
    "*",
    Body::Number(|a| {
        let (x, y) = (a.number(0)?, a.number(1)?);
        x.times(y, places(a, x).max(places(a, y))).ok_or(Stop::OVERFLOW)
    }),
)
.kernel(kernels::multiply);

pub static DIVIDE: Function = operator(
    "/",
    Body::Number(|a| {
        let x = a.number(0)?;
        x.over(divisor(a)?, places(a, x)).ok_or(Stop::OVERFLOW)
    }),
)
.kernel(kernels::divide);

pub static POWER: Function = operator("^", Body::Float(|a| Ok(a.float(0).powf(a.float(1)))));

pub static CONCATENATE: Function = operator(
    ":",
    Body::Text(|a, out| {
        (0..a.count()).for_each(|part| out.push(a.text(part)));
        Ok(())
    }),
)
.kernel(kernels::concatenate);

pub static MATCHES: Function = operator("Matches", Body::Test(patterns::matches));

pub static TRUTH: Function = operator("", Body::Test(|a| Ok(is_true(&a.value(0)))));

pub static COMPARE_BYTES: Function =
    operator("", Body::Test(|a| Ok(holds(a.int(2), a.bytes(0).cmp(a.bytes(1))))))
        .kernel(kernels::compare);

/// A text that is no number differs from every number, but is neither less nor greater.
pub static COMPARE_NUMBERS: Function = operator(
    "",
    Body::Test(|a| match a.int(2) {
        orders if orders == EQUAL || orders == LESS | GREATER => {
            let numbers = a.try_number(0).zip(a.try_number(1));
            Ok(holds(orders, numbers.map_or(Ordering::Less, |(x, y)| x.compare(y))))
        }
        orders => Ok(holds(orders, a.number(0)?.compare(a.number(1)?))),
    }),
)
.kernel(kernels::compare_numbers)
.short_cut(|a, b, orders| Some(holds(orders, a.cmp(&b)).into()));

/// BASIC's way. Between two texts `1E5` is no number, as it is more likely a code.
pub static COMPARE_LOOSELY: Function = operator(
    "",
    Body::Test(|a| {
        let both_text = a.ty(0).is_text() && a.ty(1).is_text();
        let number = |at| a.try_number(at).filter(|n| !both_text || matches!(n, Number::Exact(..)));
        let order = match number(0).zip(number(1)) {
            Some((x, y)) => x.compare(y),
            None => a.value(0).to_string().cmp(&a.value(1).to_string()),
        };
        Ok(holds(a.int(2), order))
    }),
);

#[inline]
pub fn holds(orders: i64, order: Ordering) -> bool {
    orders >> (order as i64 + 1) & 1 == 1
}

/// The decimal places to keep. A numeral has no scale of its own.
fn places(a: &Call, operand: Number) -> u8 {
    match operand {
        Number::Exact(_, scale) if a.result().is_text() => scale.max(PRODUCT_PLACES),
        _ => a.result().scale(),
    }
}

pub fn divisor(a: &Call) -> Outcome<Number> {
    Some(a.number(1)?)
        .filter(|number| !number.is_zero())
        .ok_or(Stop::Because("is a division by zero"))
}

/// NULL and zero are false, and so is a text that is empty, reads as zero or says `false`.
pub fn is_true(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Boolean(truth) => *truth,
        Value::Int(number) => *number != 0,
        Value::Decimal(digits, _) => *digits != 0,
        Value::Real(number) => *number != 0.0,
        Value::Double(number) => *number != 0.0,
        Value::Text(text) => {
            !(text.is_empty()
                || text.eq_ignore_ascii_case("false")
                || Number::parse(text).is_some_and(Number::is_zero))
        }
        _ => true,
    }
}
