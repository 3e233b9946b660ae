//! Modify, as a transformer.

use super::rows::{Derived, Field, Rows, cut_to};
use super::{Job, reading};
use crate::Gap;
use crate::translate::Outcome;
use crate::translate::expression::{column, literal};

/// Each conversion, the function that does it, and the type that it gives if that is fixed.
#[rustfmt::skip]
const CONVERSIONS: [(&str, &str, &str); 22] = [
    ("date_from_string", "StringToDate", "date"), ("string_from_date", "DateToString", "varchar"),
    ("time_from_string", "StringToTime", "time"), ("string_from_time", "TimeToString", "varchar"),
    ("timestamp_from_string", "StringToTimestamp", "timestamp"),
    ("string_from_timestamp", "TimestampToString", "varchar"),
    ("date_from_timestamp", "TimestampToDate", "date"), ("time_from_timestamp", "TimestampToTime", "time"),
    ("string_from_decimal", "DecimalToString", "varchar"), ("dfloat_from_decimal", "DecimalToDFloat", "double"),
    ("year_from_date", "YearFromDate", "smallint"), ("month_from_date", "MonthFromDate", "tinyint"),
    ("month_day_from_date", "MonthDayFromDate", "tinyint"), ("hours_from_time", "HoursFromTime", "tinyint"),
    ("minutes_from_time", "MinutesFromTime", "tinyint"), ("seconds_from_time", "SecondsFromTime", "double"),
    ("uppercase_string", "UpCase", ""), ("lowercase_string", "DownCase", ""),
    ("string_length", "Len", "integer"), ("null", "IsNull", "tinyint"), ("notnull", "IsNotNull", "tinyint"),
    ("string_from_string", "", ""),
];

impl Job<'_, '_, '_> {
    pub(super) fn modify(&mut self) -> Outcome {
        let input = self.input()?;
        let (mut changed, mut kept, mut dropped) = (Vec::new(), None, Vec::new());
        let specifications =
            self.stage.properties.all("modifyspec").flat_map(|item| item.value.split(';'));
        for written in specifications.map(str::trim).filter(|written| !written.is_empty()) {
            let (word, rest) = written.split_once(char::is_whitespace).unwrap_or((written, ""));
            let names = rest.split(',').map(str::trim);
            match word.to_ascii_lowercase().as_str() {
                "nowarn" => {}
                "keep" if !written.contains(['=', '#']) => {
                    kept.get_or_insert_with(Vec::new).extend(names)
                }
                "drop" if !written.contains(['=', '#']) => dropped.extend(names),
                _ => {
                    let (field, value, source) = change(written, &input).ok_or_else(|| {
                        Gap::new("a Modify specification that is not understood", written)
                    })?;
                    changed.push((field, value));
                    dropped.push(source);
                }
            }
        }
        dropped.retain(|name| changed.iter().all(|(field, _)| field.name != *name));
        for name in kept.iter().flatten() {
            if changed.iter().all(|(field, _)| field.name != *name) {
                changed.push((
                    input
                        .field(name)
                        .cloned()
                        .unwrap_or(Field { nullable: true, ..Field::new(name, "") }),
                    column(name),
                ));
            }
        }
        let mut derived = Derived::new(&input, changed, kept.is_none());
        dropped.iter().filter(|_| kept.is_none()).for_each(|name| derived.leave_out(name));
        let mut table = reading("transformer", &input);
        derived.put_into(&mut table, &input);
        if derived.computes {
            self.allow_losses(&mut table, false);
        }
        let result = derived.rows.from(self.add_own(table));
        // It has no mapping, so its link's columns are matched by name.
        self.outputs().for_each(|(place, _)| {
            self.map_link(place, &result, &|mapped| Some(column(&mapped.name)))
        });
        Ok(())
    }
}

/// `NEW[:TYPE] = [CONVERSION[[OPTION]]](OLD[, VALUE])` as a field, its expression, and `OLD`.
fn change<'a>(written: &'a str, input: &Rows) -> Option<(Field, String, &'a str)> {
    let at =
        written.char_indices().find(|(at, c)| *c == '=' && !written[..*at].ends_with("max"))?.0;
    let (target, right) = (written[..at].trim(), written[at + 1..].trim());
    let (name, ty) =
        target.split_once(':').map_or((target, None), |(name, ty)| (name.trim(), Some(ty)));
    let (head, arguments) =
        right.strip_suffix(')').and_then(|call| call.rsplit_once('(')).unwrap_or(("", right));
    let (conversion, option) = head
        .split_once('[')
        .map_or((head, ""), |(name, option)| (name, option.trim().trim_end_matches(']')));
    let (source, instead) = arguments
        .split_once(',')
        .map_or((arguments.trim(), ""), |(source, value)| (source.trim(), value.trim()));
    let conversion = conversion
        .trim()
        .to_ascii_lowercase()
        .replace("ustring", "string")
        .replace("u_substring", "substring");
    let mut field =
        Field { nullable: true, ..Field::new(name, &ty.map_or(Some(String::new()), schema_type)?) };
    let (old, option) = (column(source), option.trim_matches(['"', '\'']));
    let rounding = if option.is_empty() { "trunc_zero" } else { option };
    let value = match conversion.as_str() {
        "" => cut_to(&field, input.field(source), old),
        "handle_null" => format!("NullToValue({old}, {instead})"),
        "decimal_from_string" => format!("StringToDecimal({old}, '{rounding}')"),
        "decimal_from_decimal" | "decimal_from_dfloat" => {
            format!("DecimalToDecimal({old}, '{rounding}')")
        }
        "int32_from_decimal" | "int64_from_decimal" if rounding == "trunc_zero" => {
            format!("Int({old})")
        }
        "substring" => format!("Substrings({old}, {option})"),
        _ => {
            let (_, function, result) =
                CONVERSIONS.iter().find(|(name, ..)| *name == conversion)?;
            field.ty = if field.ty.is_empty() { result.to_string() } else { field.ty };
            match (*function, option) {
                ("", _) => old,
                (_, "") => format!("{function}({old})"),
                _ => format!("{function}({old}, {})", literal(option)),
            }
        }
    };
    (!written.contains('#')).then_some((field, value, source))
}

/// A type as a schema spells it, such as `nullable string[max=10]`.
pub fn schema_type(written: &str) -> Option<String> {
    let written = written
        .to_ascii_lowercase()
        .replace("not nullable", "")
        .replace("not_nullable", "")
        .replace("nullable", "")
        .replace(' ', "");
    let (name, size) = written.trim_end_matches(']').split_once('[').unwrap_or((&written, ""));
    Some(match (name, size.strip_prefix("max=")) {
        ("string" | "ustring", _) if size.is_empty() => "varchar".into(),
        ("string" | "ustring", Some(most)) => format!("varchar({most})"),
        ("string" | "ustring", None) => format!("char({size})"),
        ("decimal", _) if size.contains(',') => format!("decimal({size})"),
        ("decimal", _) => format!("decimal({size},0)"),
        ("int8", _) => "tinyint".into(),
        ("int16" | "uint8", _) => "smallint".into(),
        ("int32" | "uint16", _) => "integer".into(),
        ("int64" | "uint32" | "uint64", _) => "bigint".into(),
        ("sfloat", _) => "real".into(),
        ("dfloat", _) => "double".into(),
        ("date" | "time" | "timestamp", _) => name.into(),
        ("raw", _) => "varbinary".into(),
        _ => return None,
    })
}
