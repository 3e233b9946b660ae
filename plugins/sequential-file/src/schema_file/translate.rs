//! Turns a schema file into the settings that say the same. What has no such setting is refused.

use restage_sdk::Result;
use restage_sdk::data::DataType;
use serde_json::{Map, Value, json};

use super::syntax::{Field, Property, Record};

/// The settings, as JSON.
pub fn settings(record: &Record) -> Result<Map<String, Value>> {
    let mut settings = Map::new();
    let (own, inherited): (Vec<_>, Vec<_>) =
        record.properties.iter().partition(|property| is_for_records(&property.key));
    for property in own {
        property.apply_to_record(&mut settings)?;
    }
    let (mut columns, mut marks) = (Vec::new(), Map::new());
    for (place, field) in record.fields.iter().enumerate() {
        let mut column = Column::new(field)?;
        for property in inherited.iter().copied().chain(&field.properties) {
            column.apply(property)?;
        }
        // What follows the last column is the end of the record.
        if place > 0 && place + 1 == record.fields.len() {
            column.marks.remove("delimiter");
        }
        for (key, value) in std::mem::take(&mut column.marks) {
            if *marks.entry(&key).or_insert(value.clone()) != value {
                return Err(format!(
                    "line {}: `{}` has another {key} than the columns before it",
                    field.line, field.name
                ));
            }
        }
        columns.push(column);
    }
    if marks.get("delimiter") == Some(&json!(""))
        || settings.contains_key("format") && !marks.contains_key("delimiter")
    {
        marks.remove("delimiter");
        settings.remove("quote");
        settings.insert("format".into(), "fixed".into());
        if !record.fields.iter().any(|field| field.ty == "ustring") {
            settings.insert("widths_in".into(), "bytes".into());
        }
    } else {
        settings.remove("format");
    }
    let is_fixed = settings.contains_key("format");
    settings
        .insert("columns".into(), columns.iter().map(|column| column.setting(is_fixed)).collect());
    settings.extend(marks);
    Ok(settings)
}

fn is_for_records(key: &str) -> bool {
    key.starts_with("record_")
        || key.starts_with("final_")
        || matches!(key, "quote" | "charset" | "ebcdic" | "ascii" | "intact")
}

impl Property {
    fn unknown(&self) -> String {
        let value = if self.value.is_empty() {
            String::new()
        } else {
            format!("={}", self.value.escape_debug())
        };
        format!("line {}: Restage has nothing like `{}{value}`", self.line, self.key)
    }

    /// A delimiter or a quote, written out or by its name.
    fn mark(&self) -> Result<&str> {
        Ok(match self.value.as_str() {
            text if self.quoted => text,
            "none" | "end" => "",
            "null" => "\0",
            "comma" => ",",
            "tab" => "\t",
            "double" => "\"",
            "single" => "'",
            _ => return Err(self.unknown()),
        })
    }

    fn apply_to_record(&self, settings: &mut Map<String, Value>) -> Result<()> {
        let (key, value) = match (self.key.as_str(), self.value.as_str()) {
            ("record_delim" | "record_delim_string", _) => ("line_end", self.mark()?),
            ("record_length", "fixed") => {
                settings.entry("line_end").or_insert("".into());
                ("format", "fixed")
            }
            ("quote", _) => ("quote", self.mark()?),
            ("charset", name) => ("encoding", name),
            ("ebcdic", _) => ("encoding", "ebcdic"),
            ("ascii", _) | ("final_delim", "end" | "none") => return Ok(()),
            _ => return Err(self.unknown()),
        };
        settings.insert(key.into(), value.into());
        Ok(())
    }
}

struct Column<'a> {
    field: &'a Field,
    ty: DataType,
    /// The bytes of an integer that is stored in binary.
    bytes: Option<u32>,
    width: Option<u32>,
    format: Option<&'a str>,
    is_binary: bool,
    /// Settings that Restage has once for all columns.
    marks: Map<String, Value>,
}

impl<'a> Column<'a> {
    fn new(field: &'a Field) -> Result<Column<'a>> {
        let arguments: Vec<_> = field
            .arguments
            .iter()
            .map(|argument| (argument.key.as_str(), argument.value.as_str()))
            .collect();
        let name = match (field.ty.as_str(), &arguments[..]) {
            ("int8", []) => "tinyint".into(),
            ("int16" | "uint8", []) => "smallint".into(),
            ("int32" | "uint16", []) => "integer".into(),
            ("int64" | "uint32", []) => "bigint".into(),
            ("uint64", []) => "decimal(20,0)".into(),
            ("sfloat", []) => "real".into(),
            ("dfloat", []) => "double".into(),
            ("decimal", [(precision, "")]) => format!("decimal({precision})"),
            ("decimal", [(precision, ""), (scale, "")]) => format!("decimal({precision},{scale})"),
            ("string" | "ustring", []) => "varchar".into(),
            ("string" | "ustring", [("max", length)]) => format!("varchar({length})"),
            ("string" | "ustring", [(length, "")]) => format!("char({length})"),
            ("date" | "time" | "timestamp", [] | [("microseconds", "")]) => field.ty.clone(),
            _ => {
                return Err(format!(
                    "line {}: Restage has no type like the `{}` of `{}`",
                    field.line, field.ty, field.name
                ));
            }
        };
        let ty = name.parse().map_err(|why| format!("line {}: {why}", field.line))?;
        let bytes = field
            .ty
            .strip_prefix("int")
            .and_then(|bits| bits.parse::<u32>().ok())
            .map(|bits| bits / 8);
        Ok(Column {
            field,
            ty,
            bytes,
            width: None,
            format: None,
            is_binary: false,
            marks: Map::new(),
        })
    }

    /// A later property overrides an earlier one, and those for other types do nothing.
    fn apply(&mut self, property: &'a Property) -> Result<()> {
        let Property { key, value, .. } = property;
        let is_decimal = self.field.ty == "decimal";
        match (key.as_str(), value.as_str()) {
            ("delim" | "delim_string", _) => {
                drop(self.marks.insert("delimiter".into(), property.mark()?.into()))
            }
            ("null_field", _) if self.field.nullable => {
                drop(self.marks.insert("null".into(), value.as_str().into()))
            }
            ("width", _) => self.width = Some(value.parse().map_err(|_| property.unknown())?),
            ("packed" | "zoned", "" | "yes") if is_decimal => self.format = Some(key),
            ("binary", "") if self.bytes.is_some() || is_decimal || self.ty.is_text() => {
                self.is_binary = true
            }
            ("text", "") => self.is_binary = false,
            ("decimal_separator", ",") if is_decimal => self.format = Some("0,0"),
            (_, format) if key.strip_suffix("_format") == Some(&self.field.ty) => {
                self.format = Some(format)
            }
            // Any field may be quoted or not, and fixed ones are padded with blanks.
            (
                "quote" | "null_field" | "max_width" | "date_format" | "time_format"
                | "timestamp_format" | "big_endian",
                _,
            )
            | ("packed" | "zoned", "" | "yes")
            | ("decimal_separator", "." | ",")
            | ("padchar" | "fill", " ") => {}
            _ => return Err(property.unknown()),
        }
        Ok(())
    }

    fn setting(&self, is_fixed: bool) -> Value {
        let stored = match self.bytes {
            Some(_) => "binary",
            None => "packed",
        };
        let format = self.format.or((self.is_binary && self.ty.is_number()).then_some(stored));
        json!({
            "name": self.field.name,
            "type": format!("{}{}", self.ty, if self.field.nullable { "" } else { " not null" }),
            "width": self.width.filter(|_| is_fixed),
            "format": format,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::syntax::parse;
    use super::*;

    const DELIMITED: &str = "// orders\nrecord {final_delim=end, record_delim='\\n', delim='\\x7c', quote=double, null_field='-',}\n\
        ( id: int32 {quote=none}; /* free text */ name: nullable string[max=40];\n\
          day: not nullable date {date_format='%dd/%mm/%yyyy'}; price: decimal[9,2] )";

    fn translated(text: &str) -> Result<Value> {
        settings(&parse(text)?).map(Value::from)
    }

    #[test]
    fn a_delimited_record_becomes_settings() {
        let column = |name, ty, format: Option<&str>| json!({ "name": name, "type": ty, "width": null, "format": format });
        let columns = [
            column("id", "integer not null", None),
            column("name", "varchar(40)", None),
            column("day", "date not null", Some("%dd/%mm/%yyyy")),
            column("price", "decimal(9,2) not null", None),
        ];
        let expected = json!({ "line_end": "\n", "quote": "\"", "delimiter": "|", "null": "-", "columns": columns });
        assert_eq!(translated(DELIMITED), Ok(expected));
    }

    #[test]
    fn a_mainframe_record_is_fixed() {
        let text = "record {record_length=fixed, delim=none, ebcdic, binary} (a: string[3]; b: int16; c: decimal[5,2] {zoned};)";
        let settings = translated(text).unwrap();
        assert_eq!(
            ["format", "encoding", "line_end"].map(|key| settings[key].clone()),
            ["fixed", "ebcdic", ""]
        );
        assert_eq!(
            [1, 2].map(|column| settings["columns"][column]["format"].clone()),
            ["binary", "zoned"]
        );
    }

    #[test]
    fn what_cannot_be_honoured_is_refused_by_line() {
        for (text, message) in [
            ("record\n{delim=ws} (a: int8;)", "line 2: Restage has nothing like `delim=ws`"),
            ("record (\na: int8 {default=0};)", "line 2: Restage has nothing like `default=0`"),
            (
                "record (a: int8 {delim=';'};\nb: int8 {delim=','}; c: int8)",
                "line 2: `b` has another delimiter",
            ),
            ("record (a: int8\nb: int8)", "line 2: expected `;`, found \"b: int8)\""),
            ("record (a: subrec (b: int8;);)", "line 1: expected `;`"),
        ] {
            assert!(translated(text).unwrap_err().starts_with(message), "{text}");
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        let all: Vec<char> = DELIMITED.chars().chain("é\\/*0".chars()).collect();
        for _ in 0..5_000 {
            let mut text: Vec<char> = DELIMITED.chars().collect();
            for _ in 0..random.usize(1..4) {
                let at = random.usize(..=text.len());
                text.splice(
                    at..text.len().min(at + random.usize(..4)),
                    random.choice(&all).copied(),
                );
            }
            let text: String = text.into_iter().collect();
            assert!(translated(&text).err().is_none_or(|why| why.starts_with("line ")), "{text}");
        }
    }
}
