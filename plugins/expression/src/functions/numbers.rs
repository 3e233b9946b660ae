//! Arithmetic, rounding and bits.

use restage_data::{DataType, Rounding, Value};

use super::Body::{self, Float, Pick, Rewrite, Test, Text};
use super::casts::rounded;
use super::operators::divisor;
use super::{Function, define};
use crate::Term;
use crate::check::{Builder, rules};
use crate::eval::{Call, Outcome, Stop};
use crate::number::Number;
use crate::term::Kind;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("Not(x test) test",
        "1 for false, 0 for true. Example: Not('') gives 1",
        Test(|a| Ok(a.int(0) == 0))),
    define("Neg(x number) number",
        "The same as `-x`. Example: Neg(1.50) gives -1.50",
        Body::Number(|a| Ok(a.number(0)?.negated()))).typed(like_first),
    define("Abs|Llabs|Fabs(x number) number",
        "The magnitude. Example: Abs(-7.25) gives 7.25",
        Body::Number(|a| a.number(0).map(|x| if x.is_negative() { x.negated() } else { x }))).typed(like_first),
    define("Ceil(x number) number",
        "The least whole number that is not below `x`. Example: Ceil(-2.5) gives -2",
        Body::Number(|a| rounded(a, 0, Rounding::Up))).typed(whole),
    define("Floor(x number) number",
        "The greatest whole number that is not above `x`. Example: Floor(-2.5) gives -3",
        Body::Number(|a| rounded(a, 0, Rounding::Down))).typed(whole),
    define("Int(x number) number",
        "`x` without its fraction. Example: Int(-2.9) gives -2",
        Body::Number(|a| rounded(a, 0, Rounding::TowardZero))).typed(whole),
    define("Fix(x number, places integer = 4, truncate test = 0) number",
        "Rounds half away from zero, or truncates. Places below 0 round to tens and so on. Example: Fix(2.675, 2) gives 2.68",
        Body::Number(|a| rounded(a, a.int(1), if a.int(2) == 0 { Rounding::HalfAway } else { Rounding::TowardZero })))
        .typed(fixed),
    define("Div(a number, b number) number",
        "The quotient without its fraction. Example: Div(-17, 5) gives -3",
        Body::Number(|a| Ok(divided(a)?.0)))
        .typed(|x, _| Ok(rules::arithmetic(x[0].kind, x[1].kind, |a, b| rules::decimal(a.0 + b.1, 0)))),
    define("Mod(a number, b number) number",
        "The remainder, which has the sign of `a`. Example: Mod(-17, 5) gives -2",
        Body::Number(|a| Ok(divided(a)?.1)))
        .typed(|x, _| Ok(rules::arithmetic(x[0].kind, x[1].kind, |a, b| rules::decimal(b.0, a.1.max(b.1))))),
    define("Max(a any, b any) same",
        "The greater of two numbers, dates or times. Example: Max(2.5, 10) gives 10.0",
        Pick(|a| Ok(usize::from(a.number(0)?.compare(a.number(1)?).is_lt())))),
    define("Min(a any, b any) same",
        "The lesser. Example: Min('9', '10') gives 9",
        Pick(|a| Ok(usize::from(a.number(0)?.compare(a.number(1)?).is_gt())))),
    define("Pwr(x double, y double) double",
        "The same as `x ^ y`. Example: Pwr(2, 10) gives 1024",
        Float(|a| Ok(a.float(0).powf(a.float(1))))),
    define("Sqrt(x double) double", "The square root. Example: Sqrt(6.25) gives 2.5", Float(|a| Ok(a.float(0).sqrt()))),
    define("Exp(x double) double", "e to the power `x`. Example: Fix(Exp(1)) gives 2.7183", Float(|a| Ok(a.float(0).exp()))),
    define("Ln(x double) double", "The natural logarithm. Example: Fix(Ln(10)) gives 2.3026", Float(|a| Ok(a.float(0).ln()))),
    define("Log10(x double) double", "The logarithm to base 10. Example: Log10(1000) gives 3", Float(|a| Ok(a.float(0).log10()))),
    define("Ldexp(m double, e integer) double",
        "`m` times two to the power `e`. Example: Ldexp(1.5, 4) gives 24",
        Float(|a| {
            let power = a.int(1).clamp(-2046, 2046) as i32;
            Ok(a.float(0) * 2_f64.powi(power / 2) * 2_f64.powi(power - power / 2))
        })),
    define("Sin(x double) double", "The sine. Angles are in radians. Example: Fix(Sin(1)) gives 0.8415", Float(|a| Ok(a.float(0).sin()))),
    define("Cos(x double) double", "The cosine. Example: Cos(0) gives 1", Float(|a| Ok(a.float(0).cos()))),
    define("Tan(x double) double", "The tangent. Example: Fix(Tan(1)) gives 1.5574", Float(|a| Ok(a.float(0).tan()))),
    define("Asin(x double) double", "The arc sine. Example: Fix(Asin(1)) gives 1.5708", Float(|a| Ok(a.float(0).asin()))),
    define("Acos(x double) double", "The arc cosine. Example: Fix(Acos(-1)) gives 3.1416", Float(|a| Ok(a.float(0).acos()))),
    define("Atan(x double) double", "The arc tangent. Example: Fix(Atan(2)) gives 1.1071", Float(|a| Ok(a.float(0).atan()))),
    define("Atan2(y double, x double) double",
        "The angle of the point (`x`, `y`). Example: Fix(Atan2(-1, 0)) gives -1.5708",
        Float(|a| Ok(a.float(0).atan2(a.float(1))))),
    define("Sinh(x double) double", "The hyperbolic sine. Example: Fix(Sinh(1)) gives 1.1752", Float(|a| Ok(a.float(0).sinh()))),
    define("Cosh(x double) double", "The hyperbolic cosine. Example: Fix(Cosh(1)) gives 1.5431", Float(|a| Ok(a.float(0).cosh()))),
    define("Tanh(x double) double", "The hyperbolic tangent. Example: Fix(Tanh(1)) gives 0.7616", Float(|a| Ok(a.float(0).tanh()))),
    define("AsDouble|Real|StrToNum|VarToNum(x any) double",
        "A number or a text, as a double. Example: AsDouble('1.50') gives 1.5",
        Rewrite(|build, mut x, _| build.convert(x.remove(0), DataType::Double))),
    define("AsFloat(x any) real",
        "The same in single precision. Example: AsFloat(1 / 3) gives 0.33333334",
        Rewrite(|build, mut x, _| build.convert(x.remove(0), DataType::Real))),
    define("AsInteger(x number) bigint",
        "Rounds a decimal, and truncates a float or a text. Example: AsInteger(7 / 2) : AsInteger(3.5) gives 34",
        Rewrite(as_integer)),
    define("MantissaFromDecimal(x number) double",
        "The digits after the point, as a whole number. Example: MantissaFromDecimal(8.0625) gives 625",
        Float(|a| {
            let text = a.number(0)?.to_value().to_string();
            Ok(text.split_once('.').and_then(|(_, fraction)| fraction.parse().ok()).unwrap_or(0.0))
        })),
    define("MantissaFromDFloat(x double) double",
        "`x` divided by the power of ten that leaves one digit before its point. Example: MantissaFromDFloat(-1234.5) gives -1.2345",
        Float(|a| Ok(format!("{:e}", a.float(0)).split('e').next().and_then(|m| m.parse().ok()).unwrap_or(f64::NAN)))),
    define("BitAnd(a number, b number) decimal(20,0)",
        "The bits that both have. Bit functions take 64 bits, and give them without a sign. Example: BitAnd(12, 10) gives 8",
        Body::Number(|a| unsigned(word(a, 0)? & word(a, 1)?))),
    define("BitOr(a number, b number) decimal(20,0)",
        "The bits that either has. Example: BitOr(12, 10) gives 14",
        Body::Number(|a| unsigned(word(a, 0)? | word(a, 1)?))),
    define("BitXOr(a number, b number) decimal(20,0)",
        "The bits that just one has. Example: BitXOr(12, 10) gives 6",
        Body::Number(|a| unsigned(word(a, 0)? ^ word(a, 1)?))),
    define("BitExpand(n number) text",
        "The number in base 2. Example: BitExpand(10) gives 1010",
        Text(|a, out| word(a, 0).map(|word| out.show(format_args!("{word:b}"))))),
    define("BitCompress(s text) decimal(20,0)",
        "The reverse. Example: BitCompress('1010') gives 10",
        Body::Number(|a| unsigned(u64::from_str_radix(a.text(0).trim(), 2).map_err(|_| Stop::Because("needs 1 to 64 zeros and ones"))?))),
    define("SetBit(n number, bits text, on test) decimal(20,0)",
        "Sets or clears the listed bits, of which 1 is the lowest. Example: SetBit(15, '1,3', 0) gives 10",
        Body::Number(|a| {
            let bits = *a.prepared(1, listed_bits)?;
            unsigned(if a.int(2) == 0 { word(a, 0)? & !bits } else { word(a, 0)? | bits })
        })),
];

fn like_first(x: &[Term], _: Option<DataType>) -> Result<Kind, String> {
    Ok(rules::arithmetic(x[0].kind, x[0].kind, |_, _| x[0].kind))
}

fn whole(x: &[Term], _: Option<DataType>) -> Result<Kind, String> {
    Ok(rules::arithmetic(x[0].kind, x[0].kind, |(whole, _), _| rules::decimal(whole + 1, 0)))
}

fn fixed(x: &[Term], _: Option<DataType>) -> Result<Kind, String> {
    let places = match x[1].value() {
        Some(Value::Int(places)) => places.clamp(0, 38) as u8,
        _ => u8::MAX,
    };
    Ok(rules::arithmetic(x[0].kind, x[0].kind, |a, _| rules::decimal(a.0 + 1, a.1.min(places))))
}

fn divided(a: &Call) -> Outcome<(Number, Number)> {
    a.number(0)?.divided(divisor(a)?).ok_or(Stop::OVERFLOW)
}

fn as_integer(build: &Builder, mut x: Vec<Term>, _: Option<DataType>) -> Result<Term, String> {
    match rules::figures(x[0].kind) {
        Some(_) => build.convert(x.remove(0), DataType::Bigint),
        None => Ok(build.apply(&super::casts::WHOLE, x, Kind::Typed(DataType::Bigint))),
    }
}

/// A negative number counts in two's complement.
pub fn word(a: &Call, argument: usize) -> Outcome<u64> {
    let whole = a.number(argument)?.digits(0, Rounding::TowardZero);
    let fits = |whole: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(whole);
    whole.filter(fits).map(|whole| whole as u64).ok_or(Stop::Because("needs a number of 64 bits"))
}

fn unsigned(word: u64) -> Outcome<Number> {
    Ok(Number::Exact(word.into(), 0))
}

fn listed_bits(list: &str) -> Result<u64, String> {
    list.split(',').try_fold(0, |bits, item| match item.trim().parse::<u32>() {
        Ok(bit @ 1..=64) => Ok(bits | 1 << (bit - 1)),
        _ => Err(format!("{} is not a list of bits from 1 to 64", restage_data::quoted(list))),
    })
}
