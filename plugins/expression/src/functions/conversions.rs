//! Conversions that users ask for by name.

use std::rc::Rc;

use restage_data::DataType::{Date, Time, Timestamp};
use restage_data::decimal::{self, Misfit};
use restage_data::{DataType, Pattern, Rounding, Value, calendar, quoted, text};

use super::Body::{self, Float, Int, Rewrite, Test, Text};
use super::casts::{read_exact, rounded};
use super::{Function, define};
use crate::Term;
use crate::check::rules;
use crate::eval::{self, Call, Outcome, Stop};
use crate::number::Number;
use crate::term::Kind;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("StringToDate(s text, format text?) date",
        "Reads a date, in ISO form or in a [format](expressions.md#date-formats). Example: StringToDate('5 Mar 2024', '%d %mmm %yyyy') gives 2024-03-05",
        Int(read_moment)),
    define("StringToTime(s text, format text?) time",
        "Reads a time. Example: StringToTime('2:30 pm', '%H:%nn %aa') gives 14:30:00",
        Int(read_moment)),
    define("StringToTimestamp|StrToTimestampOrInvalid(s text, format text?) timestamp",
        "Reads a timestamp. Example: StringToTimestamp('20240305 1430', '%yyyy%mm%dd %hh%nn') gives 2024-03-05 14:30:00",
        Int(read_moment)),
    define("StrToTimestampOrNull(s text, format text?) timestamp",
        "The same, but NULL for what is none. Example: StrToTimestampOrNull('soon') gives NULL",
        Int(|a| or_null(read_moment(a)))),
    define("DateToString(d date, format text?) text",
        "Writes a date. Example: DateToString('2024-03-05', '%eee %dd/%mm') gives Tue 05/03",
        Text(write_moment)),
    define("TimeToString(t time, format text?) text",
        "Writes a time. Example: TimeToString('14:30:05.25', '%hh%nn%ss.3') gives 143005.250",
        Text(write_moment)),
    define("TimestampToString(ts timestamp, format text?) text",
        "Writes a timestamp. Example: TimestampToString('2024-03-05 14:30:05', '%yyyy%mm%dd_%hh%nn') gives 20240305_1430",
        Text(write_moment)),
    define("DateToDecimal(d date, format text = '%yyyy%mm%dd') decimal",
        "Its digits as a number. They fill a decimal column, whatever its scale. Example: DateToDecimal('2024-03-05') gives 20240305",
        Body::Number(moment_digits)).typed(digits_type),
    define("TimeToDecimal(t time, format text = '%hh%nn%ss') decimal",
        "The same for a time. Example: TimeToDecimal('08:30:05') gives 83005",
        Body::Number(moment_digits)).typed(digits_type),
    define("TimestampToDecimal(ts timestamp, format text = '%yyyy%mm%dd%hh%nn%ss') decimal",
        "The same for a timestamp. Example: TimestampToDecimal('2024-03-05 08:30:05') gives 20240305083005",
        Body::Number(moment_digits)).typed(digits_type),
    define("DecimalToDate(x number, format text = '%yyyy%mm%dd') date",
        "The reverse, ignoring the sign and the point. Example: DecimalToDate(5032024, '%dd%mm%yyyy') gives 2024-03-05",
        Int(digits_moment)),
    define("DecimalToTime(x number, format text = '%hh%nn%ss') time",
        "The same for a time. Example: DecimalToTime(830.05) gives 08:30:05",
        Int(digits_moment)),
    define("DecimalToTimestamp(x number, format text = '%yyyy%mm%dd%hh%nn%ss') timestamp",
        "The same for a timestamp. Example: DecimalToTimestamp(20240305083005) gives 2024-03-05 08:30:05",
        Int(digits_moment)),
    define("ConvertDatum(s text, layout text = 'YYYY') text",
        "Turns day, month and year into year, month and day. `layout` is `YYYY` or `YY`. Example: ConvertDatum('05.03.2024', 'YYYY') gives 20240305",
        Text(year_first)),
    define("NextValidDate(s text) text",
        "The first real date that is not before `s`. Example: NextValidDate('2023-02-30') gives 2023-03-01",
        Text(next_valid_date)),
    define("StringToDecimal(s text, rounding text = 'round_inf') decimal",
        "Reads a number at the scale of the column that it goes into, or else as `decimal(38,10)`. \
         The roundings are `round_inf` (half away from zero), `trunc_zero`, `ceil` and `floor`. Example: StringToDecimal('2.5') gives 2.5000000000",
        Body::Number(|a| read_exact(a, *a.prepared(1, rounding)?))).typed(target_decimal),
    define("DecimalToDecimal|DFloatToDecimal(x number, rounding text = 'round_inf') decimal",
        "Rounds to the scale of the column that it goes into. Example: DFloatToDecimal(2 / 3, 'floor') gives 0.6666666666",
        Body::Number(round_to_result)).typed(target_decimal),
    define("Int32FromDecimal(x number, rounding text = 'round_inf') integer",
        "Rounds to an integer. Example: Int32FromDecimal(2.1, 'ceil') gives 3",
        Body::Number(round_to_result)),
    define("DecimalToDFloat(x number, options text?) double",
        "The nearest double. Example: DecimalToDFloat(2.50, 'fix_zero') gives 2.5",
        Float(|a| Ok(a.number(0)?.to_float()))),
    define("DecimalToString(x number, options text = '') text",
        "A blank or a minus, and all the digits of its type. With `suppress_zero`, only those that matter. \
         Example: DecimalToString(-12.50, 'suppress_zero') gives -12.5",
        Text(decimal_text)),
    define("NumToStrFixed|DFloatToStringNoExp|VarToStrFixed(x number, places integer) text",
        "With just that many decimal places, and no exponent. Example: NumToStrFixed(1e3, 2) gives 1000.00",
        Text(|a, out| write_fixed(a.number(0)?, a.int(1), out))),
    define("NumToStr(x number, places integer = 38) text",
        "With at most that many. Example: NumToStr(2.4996, 3) gives 2.5",
        Text(|a, out| {
            let (number, places) = (a.number(0)?, a.int(1));
            out.push_number(number.round(places, Rounding::HalfAway).unwrap_or(number).shortest());
            Ok(())
        })),
    define("Num|IsStrNum|IsVarNum(s text) test",
        "Whether it reads as a number. Example: Num(' -1.5e3') gives 1",
        Test(|a| Ok(a.try_number(0).is_some()))),
    define("StrToNumOrNull|VarToNumOrNull(s text) double",
        "The number that it reads as, or NULL. Example: StrToNumOrNull('n/a') gives NULL",
        Float(|a| float(a).ok_or(Stop::Null))),
    define("StrToNumOrZero(s text) double",
        "The same, or 0. Example: StrToNumOrZero('n/a') gives 0",
        Float(|a| Ok(float(a).unwrap_or(0.0)))),
    define("StrToDecimalOrNull(s text, precision integer, scale integer) decimal",
        "The text as that decimal, or NULL. Example: StrToDecimalOrNull('1.005', 5, 2) gives 1.01",
        Body::Number(|a| {
            let digits = decimal::parse(a.text(0).trim_ascii(), a.result().scale(), Rounding::HalfAway).ok();
            let fitting = digits.filter(|digits| decimal::fits(*digits, a.int(1) as u8));
            fitting.map(|digits| Number::Exact(digits, a.result().scale())).ok_or(Stop::Null)
        })).typed(stated_decimal),
    define("IsValid(type text, s text, format text?) test",
        "Whether the text is a value of the type: one of ours, or `int8` to `uint64`, `sfloat`, `dfloat`, `decimal[p,s]`, `string[n]`. \
         Example: IsValid('date', '31/04/2024', '%dd/%mm/%yyyy') gives 0",
        Test(is_valid)),
    define("StringToUstring|UstringToString|StrToVar|NumToVar|VarToStr(s text, map text?) text",
        "The same text: all text here is Unicode, and is read as a number where one is needed. Example: StringToUstring('Zoë') gives Zoë",
        Rewrite(|_, mut s, _| Ok(s.swap_remove(0)))),
    define("VarToBool(x test) test",
        "Whether it is true. Example: VarToBool('0.0') gives 0",
        Test(|a| Ok(a.int(0) != 0))),
    define("VarCmp(a text, b text) integer",
        "-1, 0 or 1: as numbers if both are, else as texts. Example: VarCmp('9', '10') gives -1",
        Int(|a| Ok(a.try_number(0).zip(a.try_number(1)).map_or_else(|| a.text(0).cmp(a.text(1)), |(x, y)| x.compare(y)) as i64))),
];

fn pattern(a: &Call, argument: usize, ty: DataType) -> Outcome<Rc<Pattern>> {
    a.prepared(argument, |format| Pattern::new(format, ty))
}

fn or_null<T>(outcome: Outcome<T>) -> Outcome<T> {
    outcome.map_err(|stop| if matches!(stop, Stop::Misuse(..)) { stop } else { Stop::Null })
}

fn float(a: &Call) -> Option<f64> {
    a.try_number(0).map(Number::to_float)
}

fn read_moment(a: &Call) -> Outcome<i64> {
    if a.count() > 1 {
        let pattern = pattern(a, 1, a.result())?;
        // Databases add a fraction of zeros, which nothing is lost without.
        let whole = || pattern.parse(a.text(0).trim_end_matches('0').strip_suffix('.')?.as_bytes());
        let read = pattern.parse(a.bytes(0)).or_else(whole);
        return Ok(read.ok_or_else(|| pattern.mismatch(a.text(0)))?);
    }
    match text::parse(a.text(0), a.result(), Rounding::Exact)? {
        Value::Date(value) | Value::Time(value) | Value::Timestamp(value) => Ok(value),
        _ => Err(Stop::Null),
    }
}

/// The default format has whole seconds.
fn write_moment(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    if a.count() > 1 {
        return Ok(out.push_date(&*pattern(a, 1, a.ty(0))?, a.int(0))?);
    }
    let whole = |micros: i64| match calendar::is_infinite(micros) {
        true => micros,
        false => micros - micros.rem_euclid(calendar::MICROS_PER_SECOND),
    };
    out.push_value(&match a.value(0) {
        Value::Time(micros) => Value::Time(whole(micros)),
        Value::Timestamp(micros) => Value::Timestamp(whole(micros)),
        date => date,
    });
    Ok(())
}

fn digits_type(_: &[Term], target: Option<DataType>) -> Result<Kind, String> {
    let decimal = target.filter(|ty| matches!(ty, DataType::Decimal(_)));
    Ok(Kind::Typed(decimal.unwrap_or(DataType::decimal(20, 0))))
}

fn no_digits(a: &Call) -> Stop {
    Stop::Misuse(1, format!("the format {} gives more than digits", quoted(a.text(1))))
}

fn moment_digits(a: &Call) -> Outcome<Number> {
    let mut written = Vec::with_capacity(32);
    pattern(a, 1, a.ty(0))?.format(a.int(0), &mut written)?;
    match str::from_utf8(&written).ok().and_then(Number::parse) {
        Some(Number::Exact(digits, _)) => Ok(Number::Exact(digits, a.result().scale())),
        _ => Err(no_digits(a)),
    }
}

fn digits_moment(a: &Call) -> Outcome<i64> {
    let (pattern, width) = &*a.prepared(1, |format| {
        let (pattern, mut sample) = (Pattern::new(format, a.result())?, Vec::new());
        pattern.format(0, &mut sample)?;
        Ok((pattern, sample.iter().filter(|byte| byte.is_ascii_digit()).count()))
    })?;
    let number = a.number(0)?;
    let figures = |number| match number {
        Number::Exact(digits, _) => format!("{:0width$}", digits.unsigned_abs()),
        Number::Float(float) => format!("{:0width$}", float.abs()),
    };
    // A column with decimal places may hold the digits before its point.
    let figures = Some(figures(number))
        .filter(|all| all.len() == *width)
        .unwrap_or_else(|| figures(number.shortest()));
    Ok(pattern.parse(figures.as_bytes()).ok_or_else(|| pattern.mismatch(&figures))?)
}

fn year_first(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let width = *a.prepared(1, |layout| match layout.to_ascii_uppercase().as_str() {
        "YYYY" => Ok(8),
        "YY" => Ok(6),
        _ => Err(format!("{} is neither YYYY nor YY", quoted(layout))),
    })?;
    let figures: String = a.text(0).chars().filter(char::is_ascii_digit).collect();
    if figures.len() != width {
        return Err(Stop::Because(
            "needs two digits each for the day and the month, and then the year",
        ));
    }
    [4..width, 2..4, 0..2].into_iter().try_for_each(|part| out.give(&figures[part]))
}

fn next_valid_date(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let parts: Option<Vec<u16>> =
        a.text(0).trim().split('-').map(|part| part.parse().ok()).collect();
    let Some(&[year, month, day]) = parts.as_deref() else {
        return Err(Stop::Because("needs a year, a month and a day, as in 2023-02-30"));
    };
    let (year, day, month) =
        (i64::from(year), if month == 0 { 1 } else { day.max(1) }, month.max(1).into());
    let next = calendar::date(year, month, day.into()).or(calendar::date(year, month + 1, 1));
    let next = next.or(calendar::date(year + 1, 1, 1)).ok_or(Stop::OVERFLOW)?;
    out.push_value(&Value::Date(super::dates::later(next, 0)?));
    Ok(())
}

fn rounding(name: &str) -> Result<Rounding, String> {
    let mut words = name.split(',').map(str::trim).filter(|word| *word != "fix_zero");
    match words.next().unwrap_or("round_inf").to_ascii_lowercase().as_str() {
        "ceil" => Ok(Rounding::Up),
        "floor" => Ok(Rounding::Down),
        "round_inf" => Ok(Rounding::HalfAway),
        "trunc_zero" => Ok(Rounding::TowardZero),
        _ => Err(format!("{} is not one of round_inf, trunc_zero, ceil and floor", quoted(name))),
    }
}

fn round_to_result(a: &Call) -> Outcome<Number> {
    let rounding = *a.prepared(1, rounding)?;
    rounded(a, a.result().scale().into(), rounding)
}

fn target_decimal(x: &[Term], target: Option<DataType>) -> Result<Kind, String> {
    let is_exact = |ty: &DataType| ty.is_number() && !ty.is_float();
    let own = x[0].ty().filter(is_exact);
    Ok(Kind::Typed(target.filter(is_exact).or(own).unwrap_or(DataType::decimal(38, 10))))
}

fn stated_decimal(x: &[Term], _: Option<DataType>) -> Result<Kind, String> {
    match (x[1].value(), x[2].value()) {
        (Some(precision), Some(scale)) => {
            format!("decimal({precision},{scale})").parse().map(Kind::Typed)
        }
        _ => Err("its precision and scale must be written out as numbers".into()),
    }
}

fn decimal_text(a: &Call, out: &mut eval::Text) -> Outcome<()> {
    let suppress = *a.prepared(1, |options| {
        let mut words = options.split(',').map(str::trim);
        match words.find(|word| !["", "fix_zero", "suppress_zero"].contains(word)) {
            Some(word) => Err(format!("{} is neither fix_zero nor suppress_zero", quoted(word))),
            None => Ok(options.contains("suppress_zero")),
        }
    })?;
    match (a.number(0)?, rules::figures(Kind::Typed(a.ty(0)))) {
        (Number::Exact(digits, scale), Some((whole, _))) if !suppress => {
            let figures = format!("{:01$}", digits.unsigned_abs(), usize::from(whole + scale));
            let (whole, fraction) = figures.split_at(figures.len() - usize::from(scale));
            [if digits < 0 { "-" } else { " " }, whole, ".", fraction]
                .into_iter()
                .for_each(|part| out.push(part));
        }
        (number, _) => out.push_number(number.shortest()),
    }
    Ok(())
}

pub fn write_fixed(number: Number, places: i64, out: &mut eval::Text) -> Outcome<()> {
    let scale = u8::try_from(places).ok().filter(|scale| *scale <= 38);
    let scale = scale.ok_or(Stop::Because("needs 0 to 38 decimal places"))?;
    match (number.digits(scale, Rounding::HalfAway), number) {
        (Some(digits), _) => out.push_number(Number::Exact(digits, scale)),
        (None, Number::Float(float)) => out.show(format_args!("{float:.0$}", usize::from(scale))),
        (None, _) => return Err(Stop::OVERFLOW),
    }
    Ok(())
}

/// What `IsValid` tests for.
enum Validity {
    Whole(i128, i128),
    AnyDecimal,
    Of(DataType),
}

fn validity(name: &str) -> Result<Validity, String> {
    let name =
        name.trim().to_ascii_lowercase().replace('[', "(").replace(']', ")").replace("max=", "");
    let bits = |prefix| {
        name.strip_prefix(prefix)?.parse().ok().filter(|bits| [8_u32, 16, 32, 64].contains(bits))
    };
    Ok(match (name.as_str(), bits("int"), bits("uint")) {
        (_, Some(bits), _) => Validity::Whole(-1 << (bits - 1), (1 << (bits - 1)) - 1),
        (_, _, Some(bits)) => Validity::Whole(0, (1 << bits) - 1),
        ("decimal", ..) => Validity::AnyDecimal,
        ("sfloat", ..) => Validity::Of(DataType::Real),
        ("dfloat", ..) => Validity::Of(DataType::Double),
        ("raw", ..) => Validity::Of(DataType::TEXT),
        _ => Validity::Of(name.trim_start_matches('u').replace("string", "varchar").parse()?),
    })
}

fn is_valid(a: &Call) -> Outcome<bool> {
    let text = a.text(1);
    let fits =
        |digits: Result<i128, Misfit>, precision| digits.is_ok_and(|d| decimal::fits(d, precision));
    Ok(match *a.prepared(0, validity)? {
        Validity::Whole(least, most) => {
            let whole = a.try_number(1).and_then(|number| number.digits(0, Rounding::Exact));
            whole.is_some_and(|whole| (least..=most).contains(&whole))
        }
        Validity::AnyDecimal => a.try_number(1).is_some(),
        Validity::Of(DataType::Decimal(d)) => {
            fits(decimal::parse(text.trim_ascii(), d.scale, Rounding::HalfAway), d.precision)
        }
        Validity::Of(ty @ (Date | Time | Timestamp)) if a.count() > 2 => {
            // The type may differ from row to row, while the format does not.
            let patterns = a.prepared(2, |format| {
                Ok([Date, Time, Timestamp].map(|ty| (ty, Pattern::new(format, ty))))
            })?;
            let (_, pattern) = patterns.iter().find(|(known, _)| *known == ty).ok_or(Stop::Null)?;
            pattern
                .as_ref()
                .map_err(|why| Stop::Misuse(2, why.clone()))?
                .parse(text.as_bytes())
                .is_some()
        }
        Validity::Of(ty) => text::parse(text, ty, Rounding::Exact).is_ok(),
    })
}
