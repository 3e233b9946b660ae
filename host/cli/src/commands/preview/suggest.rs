//! Suggests a `columns` list, with only such types as keep every value that was seen.

use restage_data::{DataType, Decimal, Field, Rounding, text};
use restage_runner::Rows;

use crate::output;

/// The list as TOML. With `guess`, the rows are text whose types are to be found.
pub fn columns(rows: &Rows, guess: bool) -> String {
    let line = |(position, field): (usize, &Field)| {
        let values: Vec<_> = rows.cells.iter().filter_map(|row| row[position].as_deref()).collect();
        let ty = if guess { narrowest(&values) } else { field.ty };
        let nullable = guess || field.nullable;
        let declared = Field { name: declared_name(&field.name), ty, nullable, native: None };
        format!("    {},\n", toml::Value::from(declared.to_string()))
    };
    let lines: String = rows.schema.fields.iter().enumerate().map(line).collect();
    let caution = if guess && !rows.are_all {
        let count = output::counted(rows.cells.len() as u64, "row");
        format!("# From the first {count}; --scan reads more.\n")
    } else {
        String::new()
    };
    format!("{caution}columns = [\n{lines}]")
}

fn declared_name(name: &str) -> String {
    let is_plain = name.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    match ['"', '`', '\''].into_iter().find(|quote| !name.contains(*quote)) {
        Some(quote) if !is_plain => format!("{quote}{name}{quote}"),
        _ => name.into(),
    }
}

fn narrowest(values: &[&str]) -> DataType {
    let reads_as = |ty, is_plain: fn(&str, &str) -> bool| {
        let reads = |value: &&str| {
            let read = text::parse(value, ty, Rounding::Exact);
            read.is_ok_and(|read| is_plain(value, &read.to_string()))
        };
        values.iter().all(reads).then_some(ty)
    };
    // A moment may have a `T` for the blank, zeros after its point, and `Z` for UTC.
    let same_moment = |written: &str, read: &str| {
        let bare = |text: &str| {
            let text =
                text.strip_suffix('Z').or(text.strip_suffix("+00:00")).or(text.strip_suffix("+00"));
            text.map(String::from)
        };
        let tidy = |text: &str| match text.contains('.') {
            true => text.trim_end_matches('0').trim_end_matches('.').replacen('T', " ", 1),
            false => text.replacen('T', " ", 1),
        };
        match (bare(written), bare(read)) {
            (Some(written), Some(read)) => tidy(&written) == read,
            _ => tidy(written) == read,
        }
    };
    if values.is_empty() {
        return DataType::TEXT;
    }
    (reads_as(DataType::Bigint, str::eq))
        .or_else(|| decimal(values))
        .or_else(|| reads_as(DataType::Boolean, str::eq_ignore_ascii_case))
        .or_else(|| reads_as(DataType::Date, str::eq))
        .or_else(|| reads_as(DataType::Time, same_moment))
        .or_else(|| reads_as(DataType::Timestamp, same_moment))
        .or_else(|| reads_as(DataType::Timestamptz, same_moment))
        .unwrap_or(DataType::TEXT)
}

/// A decimal with room to spare, if every value is a plain number without a leading zero.
fn decimal(values: &[&str]) -> Option<DataType> {
    let (mut most_whole, mut scale) = (0, 0);
    for value in values {
        let unsigned = value.strip_prefix('-').unwrap_or(value);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let is_plain = whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit())
            && (whole == "0" || whole.starts_with(|first| first != '0'))
            && !value.ends_with('.')
            && (unsigned == *value || unsigned.contains(|figure| ('1'..='9').contains(&figure)));
        if !is_plain {
            return None;
        }
        (most_whole, scale) = (most_whole.max(whole.len()), scale.max(fraction.len()));
    }
    let mut precisions = [Decimal::NARROW_PRECISION, Decimal::MAX_PRECISION].into_iter();
    let precision = precisions.find(|precision| most_whole + scale <= usize::from(*precision))?;
    Some(DataType::decimal(precision, scale as u8))
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_suggested_type_alters_a_value() {
        for (values, ty) in [
            ("0|-7|9223372036854775807", "bigint"),
            ("1|9223372036854775808", "decimal(38,0)"),
            ("1.5|-0.25|3", "decimal(18,2)"),
            ("true|FALSE", "boolean"),
            ("2024-03-05", "date"),
            ("14:30:00|14:30:00.50", "time"),
            ("2024-03-05T14:30:00.000|2024-03-05 00:00:10", "timestamp"),
            ("2024-03-05T14:30:00Z", "timestamptz"),
        ] {
            assert_eq!(super::narrowest(&values.split('|').collect::<Vec<_>>()).to_string(), ty);
        }
        for text in
            ["00731", "+4420", "12E3", "-0", " 1", "1.", ".5", "01.5", "", "Y", "03/05/2024"]
                .into_iter()
                .chain(["2024-03-05 14:30:00+02", "2024-3-5", "3:10", &"9".repeat(39)])
        {
            assert_eq!(super::narrowest(&[text]).to_string(), "varchar", "{text}");
        }
    }
}
