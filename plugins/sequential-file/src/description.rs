//! The settings, understood: what reading and writing both need to know of a file.

use restage_delimited::read::Sample;
use restage_delimited::spelling::{Format, Storage};
use restage_delimited::{Columns, LineEnd, Listed, Marks};
use restage_sdk::data::DataType;
use restage_sdk::streams::Reader;
use restage_sdk::{Problem, Result, files};

use crate::fixed::{Fixed, Units};
use crate::settings::{FileFormat, Settings, WidthsIn};

pub struct Description {
    pub shape: Shape,
    pub marks: Marks,
    /// What the host turns into UTF-8 and back. Nothing, if the stage takes the bytes as they are.
    pub encoding: Option<String>,
}

#[derive(Clone)]
pub enum Shape {
    Delimited,
    Fixed(Fixed),
    JsonLines,
}

impl Description {
    /// Also gives the columns the formats that the settings have for their types.
    pub fn new(settings: &Settings, columns: &mut Columns) -> Result<Description, Problem> {
        give_formats(settings, &mut columns.listed)?;
        let Settings { delimiter, quote, escape, null, line_end, encoding, .. } = settings.clone();
        let encoding = encoding.unwrap_or("utf-8".into());
        let page = files::code_page(&encoding).map_err(|why| Problem::new("/encoding", why))?;
        let marks =
            Marks { delimiter, quote, escape, null, line_end, ..Marks::default() }.checked()?;
        if settings.format == Some(FileFormat::Fixed) {
            return Description::fixed(settings, columns, marks, encoding, page);
        }
        columns.refuse_fixed_width()?;
        if marks.line_end.as_deref() == Some("") {
            return Err(Problem::new(
                "/line_end",
                "only fixed-width records can do without a line end",
            ));
        }
        let shape = if settings.format == Some(FileFormat::Jsonl) {
            Shape::JsonLines
        } else {
            Shape::Delimited
        };
        Ok(Description { shape, marks, encoding: Some(encoding) })
    }

    /// Opens a file, and reads its start. Also gives its line end, unless its records have none.
    pub fn begin(&self, path: &str) -> Result<(Reader, Sample, Option<LineEnd>)> {
        let stream = files::read_decoded(path, self.encoding.as_deref())?;
        let (line_end, is_ascii) = match &self.shape {
            Shape::Fixed(fixed) => (fixed.line_end.clone(), fixed.has_ascii_lines()),
            _ => (Some(self.marks.for_writing().line_end), true),
        };
        let mut sample = Sample::read(path, &stream, line_end.as_ref())?;
        if is_ascii || self.encoding.is_some() {
            sample.skip_byte_order_mark();
        }
        let line_end =
            if is_ascii { Some(self.marks.for_reading(sample.text()).line_end) } else { line_end };
        Ok((stream, sample, line_end))
    }

    fn fixed(
        settings: &Settings,
        columns: &Columns,
        marks: Marks,
        encoding: String,
        page: Option<Vec<Option<char>>>,
    ) -> Result<Description, Problem> {
        if columns.rest.is_some() {
            return Err(Problem::new(
                "/format",
                "a fixed-width file needs `columns` that lists each, with its width",
            ));
        }
        let is_binary = |listed: &Listed| {
            matches!(listed.format, Some(Format::Stored(Storage::Packed | Storage::Binary)))
        };
        let is_binary = columns.listed.iter().any(is_binary);
        let is_utf8 = matches!(&*encoding.to_ascii_lowercase(), "utf-8" | "utf8");
        let (units, encoding) = match page {
            Some(page) => (Units::Page(page), None),
            None if !is_binary && settings.widths_in != Some(WidthsIn::Bytes) => {
                (Units::Characters, Some(encoding))
            }
            None if is_utf8 => (Units::Bytes, None),
            None => {
                let message =
                    "widths can count bytes only in UTF-8, or where each character is one byte";
                return Err(Problem::new("/encoding", message));
            }
        };
        let fixed = Fixed::new(
            &columns.listed,
            units,
            marks.line_end.as_deref(),
            marks.null.as_deref().unwrap_or(""),
        );
        let fixed = fixed.map_err(|why| {
            Problem::new(if settings.columns.is_some() { "/columns" } else { "" }, why)
        })?;
        Ok(Description { shape: Shape::Fixed(fixed), marks, encoding })
    }
}

fn give_formats(settings: &Settings, columns: &mut [Listed]) -> Result<(), Problem> {
    let decimal = settings.decimal_format.as_ref().map(|format| format.0.clone());
    for Listed { field, format, .. } in columns.iter_mut().filter(|listed| listed.format.is_none())
    {
        let (key, text) = match field.ty {
            DataType::Date => ("/date_format", &settings.date_format),
            DataType::Time => ("/time_format", &settings.time_format),
            DataType::Timestamp | DataType::Timestamptz => {
                ("/timestamp_format", &settings.timestamp_format)
            }
            DataType::Decimal(_) | DataType::Real | DataType::Double => {
                ("/decimal_format", &decimal)
            }
            _ => continue,
        };
        let made = text.as_ref().map(|text| Format::new(text, field.ty));
        *format = made.transpose().map_err(|why| Problem::new(key, why))?;
    }
    Ok(())
}
