//! Functions that see NULL, and those that see a value that could not be had.

use restage_data::{DataType, Rounding, Value, Values};

use super::Body::{Pick, Rewrite, Test};
use super::{Function, define};
use crate::Term;
use crate::check::Builder;
use crate::eval::{Stop, Vector};
use crate::term::{Kind, Op};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    define("IsNull(x any) test",
        "Whether `x` is NULL. Example: IsNull('') gives 0",
        Test(|a| Ok(a.is_null(0)))).seeing_nulls().kernel(|x, _| null_marks(&x[0], 0)),
    define("IsNotNull(x any) test",
        "Whether `x` has a value. Example: IsNotNull('') gives 1",
        Test(|a| Ok(!a.is_null(0)))).seeing_nulls().kernel(|x, _| null_marks(&x[0], 1)),
    define("SetNull() any",
        "NULL, in any type. Example: 'a' : SetNull() gives NULL",
        Rewrite(|_, _, _| Ok(Term::constant(&Value::Null)))),
    define("NullToValue|HandleNull(x same, instead same) same",
        "`x`, or `instead` where it is NULL. Example: NullToValue(SetNull(), 'none') gives none",
        Rewrite(substitute)),
    define("NullToZero(x same) same",
        "`x`, or 0. Example: NullToZero(SetNull()) + 1 gives 1",
        Rewrite(|build, x, to| substitute(build, [x, vec![Term::constant(&Value::Int(0))]].concat(), to))),
    define("NullToEmpty(x text) text",
        "`x`, or the empty text. Example: 'a' : NullToEmpty(SetNull()) gives a",
        Rewrite(|build, x, _| substitute(build, [x, vec![Term::constant(&Value::Text("".into()))]].concat(), None))),
    define("MakeNull(x any, marker text) any",
        "NULL where `x` is the marker, else `x`. Example: MakeNull('n/a', 'n/a') gives NULL",
        Pick(|a| {
            let marker = (!a.is_null(1)).then(|| a.value(1).convert(a.ty(0), Rounding::Exact));
            if marker == Some(Ok(a.value(0))) { Err(Stop::Null) } else { Ok(0) }
        })).seeing_nulls().typed(|x, _| Ok(x[0].kind)),
    define("IsValidDate(d any) test",
        "Whether `d` can be computed and is a date. Example: IsValidDate(StringToDate('2023-02-29')) gives 0",
        Rewrite(|build, x, _| valid(build, x, DataType::Date))),
    define("IsValidTime(t any) test",
        "The same for a time. Example: IsValidTime('23:59:59') gives 1",
        Rewrite(|build, x, _| valid(build, x, DataType::Time))),
    define("IsValidTimestamp(ts any) test",
        "The same for a timestamp. Example: IsValidTimestamp('noon') gives 0",
        Rewrite(|build, x, _| valid(build, x, DataType::Timestamp))),
    define("IsValidDecimal(x any, zeros_ok any?) test",
        "The same for a decimal. Zero is always valid. Example: IsValidDecimal('1,5') gives 0",
        Rewrite(|build, x, _| valid(build, x, DataType::decimal(38, 0)))),
];

fn null_marks(x: &Vector, flip: u8) -> Option<Values> {
    let mut marks: Vec<i64> = x.column.nulls.iter().map(|null| i64::from(null ^ flip)).collect();
    marks.resize(x.column.len(), flip.into());
    Some(Values::Int(marks))
}

fn substitute(
    build: &Builder,
    mut pair: Vec<Term>,
    target: Option<DataType>,
) -> Result<Term, String> {
    // `NullToValue(day, '9999-12-31')` is a date.
    if let (Kind::Typed(ty), Some(text @ Value::Text(_))) = (pair[0].kind, pair[1].value())
        && !ty.is_text()
        && !target.is_some_and(DataType::is_text)
        && let Ok(value) = text.convert(ty, Rounding::Exact)
    {
        pair[1] = Term::typed_constant(ty, value)?;
    }
    let (kind, pair) = build.alike(pair, target)?;
    let pair = pair.try_into().map_err(|_| "it takes two values")?;
    Ok(build.fold(kind, Op::Coalesce(pair)))
}

fn valid(build: &Builder, mut arguments: Vec<Term>, ty: DataType) -> Result<Term, String> {
    let mut tested = arguments.swap_remove(0);
    if tested.kind.ty().is_text() {
        tested = build.convert(tested, ty)?;
    }
    Ok(build.fold(Kind::TRUTH, Op::Valid(Box::new(tested))))
}
