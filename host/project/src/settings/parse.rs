//! Reads the plain values that keys take.

use std::time::Duration;

use restage_data::{DataType, Rounding, Value, quoted, suggestion};

pub fn boolean(text: &str) -> Result<bool, String> {
    let value = restage_data::text::parse(text, DataType::Boolean, Rounding::Exact)?;
    Ok(value == Value::Boolean(true))
}

pub fn integer(text: &str) -> Result<i64, String> {
    match restage_data::text::parse(text, DataType::Bigint, Rounding::Exact) {
        Ok(Value::Int(number)) => Ok(number),
        _ => Err(format!("{} is not a whole number of up to 18 digits", quoted(text))),
    }
}

pub fn count(text: &str) -> Result<u64, String> {
    u64::try_from(integer(text)?).map_err(|_| format!("{} is less than 0", quoted(text)))
}

/// `30s`, `1h 30m`, `7d` or `00:05:00`. A bare number counts seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let bare = text.trim().parse::<f64>().is_ok();
    let span = format!("{}{}", text.trim(), if bare { "s" } else { "" }).parse::<jiff::Span>();
    span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
        .and_then(Duration::try_from)
        .map_err(|_| {
            format!("{} is not a duration, such as \"30s\", \"5m\" or \"2h\"", quoted(text))
        })
}

pub fn choice<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let found = choices.iter().find(|(name, _)| *name == text).map(|(_, value)| *value);
    found.ok_or_else(|| not_among(text, choices.iter().map(|(name, _)| *name)))
}

pub fn not_among<'a>(text: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    format!("unknown value {}; {}", quoted(text), suggestion(text, choices))
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_read_as_people_write_them() {
        let seconds = |text| super::duration(text).ok().map(|duration| duration.as_secs_f64());
        let cases = [("30", 30.0), ("0.5", 0.5), ("250ms", 0.25), ("1h 30m", 5400.0)];
        for (text, expected) in cases.into_iter().chain([("2d", 172800.0), ("00:05:00", 300.0)]) {
            assert_eq!(seconds(text), Some(expected), "{text}");
        }
        assert_eq!(["-1s", "soon", "1 month"].map(seconds), [None; 3]);
    }
}
