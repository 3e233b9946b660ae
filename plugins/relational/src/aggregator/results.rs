//! Works out a measure from what the store has gathered for each group.

use restage_sdk::data::{BadValue, Column, DataType, Decimal, Rounding, Value, decimal};
use restage_sdk::stores::Reduction;
use restage_sdk::{Batch, Piece, Result};

use super::measure::{Function, Measure};

const TOO_LARGE: &str = "the result has more than 38 digits";

/// `columns` are where `totals` has the function's reductions.
pub fn work_out(
    measure: &Measure,
    totals: &Batch,
    columns: &[u32],
    bad: &mut Vec<BadValue>,
) -> Piece {
    let (field, argument) = (&measure.field, measure.argument_type());
    let types = measure.function.reductions().iter().map(|reduction| match reduction {
        Reduction::Size | Reduction::Count => DataType::Bigint,
        Reduction::Sum if !argument.is_float() => {
            DataType::decimal(Decimal::MAX_PRECISION, argument.scale())
        }
        Reduction::Sum | Reduction::Spread => DataType::Double,
        _ => argument,
    });
    let types: Vec<_> = types.collect();
    if let ([ty], [column]) = (types.as_slice(), columns)
        && ty.widens_to(field.ty)
        && (field.nullable || measure.function.counts())
    {
        return Piece::Keep((0, *column));
    }
    let columns: Vec<_> = columns.iter().map(|column| totals.column(*column)).collect();
    let values = (0..totals.rows()).map(|row| {
        let get = |position: usize| {
            columns.get(position).map(|column| column.get(types[position], row as usize))
        };
        let value =
            result(measure, get(0).unwrap_or_default(), get(1)).and_then(|value| match value {
                Value::Null if !field.nullable => {
                    Err("a group has no value, and the column is not null".into())
                }
                value => value.convert(field.ty, Rounding::HalfAway),
            });
        value.unwrap_or_else(|reason| {
            bad.push(BadValue { row, reason: format!("{}: {reason}", field.name) });
            Value::Null
        })
    });
    Piece::fresh(field.ty, Column::of(field.ty, values))
}

fn result<'a>(measure: &Measure, first: Value<'a>, second: Option<Value>) -> Result<Value<'a>> {
    let count = match (measure.function, second) {
        (Function::Range, Some(least)) => return difference(&first, &least),
        (_, Some(Value::Int(count))) => count,
        _ => return Ok(first),
    };
    Ok(match (measure.function, first) {
        _ if count == 0 => Value::Null,
        (_, Value::Null) => return Err(TOO_LARGE.into()),
        (Function::Mean, Value::Double(sum)) => Value::Double(sum / count as f64),
        (Function::Mean, Value::Decimal(sum, scale)) => mean(sum, scale, count, measure.field.ty)?,
        (
            Function::Variance { of_sample } | Function::Deviation { of_sample },
            Value::Double(spread),
        ) => {
            let variance = spread / (count - i64::from(of_sample)) as f64;
            match measure.function {
                _ if of_sample && count == 1 => Value::Null,
                Function::Variance { .. } => Value::Double(variance),
                _ => Value::Double(variance.sqrt()),
            }
        }
        (_, sum) => sum,
    })
}

fn difference(greatest: &Value, least: &Value) -> Result<Value<'static>> {
    Ok(match (greatest, least) {
        (Value::Int(a), Value::Int(b)) => Value::Decimal(i128::from(*a) - i128::from(*b), 0),
        (Value::Decimal(a, scale), Value::Decimal(b, _)) => {
            Value::Decimal(a.checked_sub(*b).ok_or(TOO_LARGE)?, *scale)
        }
        (Value::Real(a), Value::Real(b)) => Value::Double(f64::from(*a) - f64::from(*b)),
        (Value::Double(a), Value::Double(b)) => Value::Double(a - b),
        _ => Value::Null,
    })
}

/// For an exact type, the mean by long division, so that it is rounded only once.
fn mean(sum: i128, scale: u8, count: i64, ty: DataType) -> Result<Value<'static>> {
    if !ty.is_number() || ty.is_float() {
        return Ok(Value::Double(
            sum as f64 / (count as f64 * decimal::POWERS[usize::from(scale)] as f64),
        ));
    }
    let count = i128::from(count);
    let (mut digits, mut rest) = (sum / count, sum % count);
    for _ in scale..ty.scale() {
        digits = digits
            .checked_mul(10)
            .and_then(|digits| digits.checked_add(10 * rest / count))
            .ok_or(TOO_LARGE)?;
        rest = 10 * rest % count;
    }
    // With more places than the type has, the conversion rounds, and the rest cannot change how.
    let rounds_up = scale <= ty.scale() && 2 * rest.abs() >= count;
    Ok(Value::Decimal(
        digits.saturating_add(if rounds_up { sum.signum() } else { 0 }),
        scale.max(ty.scale()),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exact_mean_rounds_half_away_from_zero() {
        let mean = |sum, scale, count, ty: &str| {
            let ty = ty.parse().unwrap();
            mean(sum, scale, count, ty)
                .unwrap()
                .convert(ty, Rounding::HalfAway)
                .unwrap()
                .to_string()
        };
        assert_eq!(mean(2, 0, 3, "decimal(38,37)"), format!("0.{}7", "6".repeat(36)));
        assert_eq!(mean(-201, 2, 2, "decimal(9,2)"), "-1.01");
        assert_eq!(mean(99, 2, 2, "integer"), "0");
        assert_eq!(mean(30, 2, 3, "double"), "0.1");
    }
}
