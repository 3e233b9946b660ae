//! A flat file's format: `final_delim=end, delim=',', quote=double`, for the record and each column.

use toml_edit::{InlineTable, Table, Value};

use super::rows::Field;
use crate::Gap;
use crate::model::{Column, Properties};
use crate::translate::Outcome;
use crate::translate::table::{Put, number};

pub struct Item {
    pub name: String,
    /// Without its quotes or braces.
    pub value: String,
}

pub fn items(text: &str) -> Vec<Item> {
    let (mut all, mut item, mut quote, mut depth) = (Vec::new(), String::new(), None, 0);
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        match letter {
            ',' if quote.is_none() && depth == 0 => {
                all.push(std::mem::take(&mut item));
                continue;
            }
            '\\' if quote.is_some() => item.push('\\'),
            '\'' | '"' if quote.is_none_or(|open| open == letter) => {
                quote = quote.xor(Some(letter))
            }
            '{' if quote.is_none() => depth += 1,
            '}' if quote.is_none() => depth -= 1,
            _ => {}
        }
        item.extend(if letter == '\\' && quote.is_some() { letters.next() } else { Some(letter) });
    }
    let split = |item: &String| {
        let (name, value) = item.split_once('=').unwrap_or((item, ""));
        Item { name: name.trim().into(), value: bare(value.trim()) }
    };
    all.iter().chain([&item]).map(split).filter(|item| !item.name.is_empty()).collect()
}

fn bare(value: &str) -> String {
    let within = |open, close| value.strip_prefix(open)?.strip_suffix(close);
    let Some(text) = within('\'', '\'').or(within('"', '"')) else {
        return within('{', '}').unwrap_or(value).into();
    };
    let escapes =
        [("\\t", "\t"), ("\\n", "\n"), ("\\r", "\r"), ("\\0", "\0"), ("\\'", "'"), ("\\\"", "\"")];
    let plain = |part: &str| {
        escapes.iter().fold(part.to_owned(), |part, (escape, letter)| part.replace(escape, letter))
    };
    text.split("\\\\").map(plain).collect::<Vec<_>>().join("\\")
}

/// What concerns only a generator, or how a file that is read the same either way is padded.
const HARMLESS: [&str; 14] = [
    "cycle",
    "random",
    "alphabet",
    "nulls",
    "epoch",
    "padchar",
    "text",
    "ascii",
    "nofix_zero",
    "fix_zero",
    "print_field",
    "check_intact",
    "native_endian",
    "max_width",
];

#[derive(Default)]
pub struct Format {
    /// `None` in a fixed-width file.
    pub delimiter: Option<String>,
    pub quote: String,
    pub null: Option<String>,
    line_end: Option<String>,
    encoding: Option<String>,
    /// Keys such as `date_format`, which are Restage's too.
    patterns: Vec<(String, String)>,
}

/// A column's own part of the format.
#[derive(Default)]
pub struct Own {
    pub null: Option<String>,
    pub pattern: Option<String>,
    pub is_bare: bool,
    width: Option<String>,
}

fn not_understood(name: &str, written: &str) -> Gap {
    Gap::new(format!("the file format's `{name}`"), written)
}

impl Format {
    /// `maps` are the stage's and the job's properties, the first of which to name a character set holds.
    pub fn read(written: &str, maps: [&Properties; 2]) -> Outcome<Format> {
        let encoding =
            maps.iter().find_map(|properties| properties.get("nlsmapname")).and_then(encoding);
        let mut format = Format { delimiter: Some(",".into()), encoding, ..Format::default() };
        for Item { name, value } in items(written) {
            match (name.as_str(), value.as_str()) {
                ("final_delim", "end" | "none")
                | ("decimal_separator", ".")
                | ("data_format", "text")
                | ("charset", "ascii") => {}
                ("delim", "none") => format.delimiter = None,
                ("delim", "tab") => format.delimiter = Some("\t".into()),
                ("delim", "comma") => format.delimiter = Some(",".into()),
                ("delim", "null") => format.delimiter = Some("\0".into()),
                ("delim", "ws" | "end") => return Err(not_understood(&name, written)),
                ("delim" | "delim_string", _) => format.delimiter = Some(value),
                ("quote", "none") => format.quote.clear(),
                ("quote", "double") => format.quote = "\"".into(),
                ("quote", "single") => format.quote = "'".into(),
                ("quote", _) => format.quote = value,
                ("null_field", _) => format.null = Some(value),
                ("record_delim" | "record_delim_string", _) => {
                    format.line_end = Some(value).filter(|end| end != "\n")
                }
                ("record_length", "fixed") => {
                    format.line_end = format
                        .line_end
                        .or(Some(String::new()))
                        .filter(|_| !written.contains("record_delim='\\n'"))
                }
                ("date_format" | "time_format" | "timestamp_format", _) => {
                    format.patterns.push((name, value))
                }
                ("decimal_separator", ",") => {
                    format.patterns.push(("decimal_format".into(), "0,##########".into()))
                }
                ("ebcdic", _) | ("charset", "ebcdic") => format.encoding = Some("ibm037".into()),
                (other, _) if HARMLESS.contains(&other) => {}
                _ => return Err(not_understood(&name, written)),
            }
        }
        Ok(format)
    }

    pub fn own(&self, column: &Column) -> Outcome<Own> {
        let mut own = Own::default();
        for Item { name, value } in items(&column.format) {
            match (name.as_str(), value.as_str()) {
                ("quote", "none") => own.is_bare = true,
                ("quote", "double") if self.quote == "\"" => {}
                ("delim", _) if self.delimiter.as_deref().unwrap_or("none") == value => {}
                ("null_field", _) => own.null = Some(value),
                ("date_format" | "time_format" | "timestamp_format", _) => {
                    own.pattern = Some(value)
                }
                ("packed" | "zoned" | "binary", _) if self.delimiter.is_none() => {
                    own.pattern = Some(name)
                }
                ("width", _) => own.width = Some(value).filter(|_| self.delimiter.is_none()),
                (other, _) if HARMLESS.contains(&other) => {}
                _ => {
                    return Err(not_understood(
                        &name,
                        &format!("{}: {}", column.name, column.format),
                    ));
                }
            }
        }
        Ok(own)
    }

    pub fn put_into(&self, table: &mut Table, is_read: bool, has_header: bool) {
        table.put_some("header", (!has_header).then_some(false));
        match &self.delimiter {
            None => table.put("format", "fixed"),
            Some(delimiter) => {
                table.put_some("match", (is_read && has_header).then_some("position"));
                // A reader would look for the delimiter, were it not set.
                table.put_some("delimiter", (is_read || delimiter != ",").then_some(delimiter));
                table.put_some("quote", (self.quote != "\"").then_some(&self.quote));
            }
        }
        table.put_some("null", self.null.as_ref().filter(|null| !null.is_empty()));
        table.put_some("line_end", self.line_end.as_ref());
        table.put_some("encoding", self.encoding.as_ref());
        self.patterns.iter().for_each(|(key, pattern)| table.put(key, pattern));
    }
}

impl Own {
    /// The column's entry in `columns`.
    pub fn entry(&self, field: &Field) -> Value {
        let mut table =
            InlineTable::new().with("name", &field.name).with("type", field.declared_type());
        table.put_some("width", self.width.as_deref().map(number));
        table.put_some("format", self.pattern.as_ref());
        if table.len() == 2 { field.declaration().into() } else { table.into() }
    }
}

/// Restage's name for one of DataStage's maps, unless that is the default.
fn encoding(map: &str) -> Option<String> {
    let name = map.trim().trim_start_matches("ASCL_").to_ascii_lowercase();
    match name.as_str() {
        "utf-8" | "utf8" | "ascii" | "us-ascii" | "none" => None,
        "ebcdic" => Some("ibm037".into()),
        _ if name.starts_with('#') => Some(map.into()),
        _ => Some(name.replace("iso8859", "iso-8859").replace("ms125", "windows-125")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_in_quotes_and_braces_part_nothing() {
        let found =
            items(r#"delim=',', end='\r\n', cycle={value='a}', value="\""}, quote='\'',text,"#);
        let found: Vec<_> = found.iter().map(|item| (&*item.name, &*item.value)).collect();
        let cycle = r#"value='a}', value="\"""#;
        assert_eq!(
            found,
            [("delim", ","), ("end", "\r\n"), ("cycle", cycle), ("quote", "'"), ("text", "")]
        );
    }
}
