//! How a file marks its fields and records.

use restage_sdk::{Problem, is_off};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dialect {
    /// Empty if a record is one field.
    pub delimiter: Vec<u8>,
    /// A blank after a delimiter is no part of the next field.
    pub spaced: bool,
    pub quote: Option<u8>,
    /// Within quotes, makes the next quote or escape plain text.
    pub escape: Option<u8>,
    /// The unquoted text that stands for NULL.
    pub null: Vec<u8>,
    pub line_end: LineEnd,
    /// A quote closes a field only before a delimiter or the record's end.
    pub inner_quotes: bool,
}

/// What ends a record.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LineEnd {
    pub bytes: Vec<u8>,
    /// Carriage returns before `bytes` are part of the line end.
    pub after_returns: bool,
}

/// The dialect as far as the user gave it. The rest is found in the text, or has a default.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    pub delimiter: Option<String>,
    pub quote: Option<String>,
    pub escape: Option<String>,
    pub null: Option<String>,
    pub line_end: Option<String>,
    /// `APT_IMPORT_FORCE_QUOTE_DELIM` is off.
    pub strict_quotes: bool,
    /// `APT_IMPEXP_INFER_EOL_RECORD_DELIM` is off.
    pub strict_line_ends: bool,
}

impl Marks {
    /// Checks what the user wrote, and adds what the environment says.
    pub fn checked(mut self) -> Result<Marks, Problem> {
        // In TOML's single quotes, and in a parameter, a backslash is only a backslash.
        for mark in [&mut self.delimiter, &mut self.line_end].into_iter().flatten() {
            *mark = mark.replace("\\t", "\t").replace("\\r", "\r").replace("\\n", "\n");
        }
        self.check()?;
        Ok(Marks {
            strict_quotes: is_off("$APT_IMPORT_FORCE_QUOTE_DELIM"),
            strict_line_ends: is_off("$APT_IMPEXP_INFER_EOL_RECORD_DELIM"),
            ..self
        })
    }

    fn check(&self) -> Result<(), Problem> {
        for (key, mark) in [("quote", &self.quote), ("escape", &self.escape)] {
            if mark.as_ref().is_some_and(|mark| mark.len() > 1) {
                let message = format!("`{key}` is one ASCII character, or \"\" for none");
                return Err(Problem::new(format!("/{key}"), message));
            }
        }
        let dialect = self.for_writing();
        let holds = |text: &[u8], mark: &[u8]| {
            !mark.is_empty() && memchr::memmem::find(text, mark).is_some()
        };
        let (quote, line_end) = (dialect.quote.as_slice(), &dialect.line_end.bytes[..]);
        let (key, other) = match () {
            _ if holds(&dialect.delimiter, quote) => ("delimiter", "the quote"),
            _ if holds(&dialect.delimiter, line_end) => ("delimiter", "the line end"),
            _ if holds(line_end, quote) => ("line_end", "the quote"),
            _ if holds(&dialect.null, &dialect.delimiter) => ("null", "the delimiter"),
            _ if holds(&dialect.null, quote) => ("null", "the quote"),
            _ if holds(&dialect.null, line_end) => ("null", "the line end"),
            _ => return Ok(()),
        };
        Err(Problem::new(format!("/{key}"), format!("`{key}` cannot hold {other}")))
    }

    pub fn for_writing(&self) -> Dialect {
        let bytes =
            |mark: &Option<String>, default| mark.as_deref().unwrap_or(default).as_bytes().to_vec();
        let quote = bytes(&self.quote, "\"").first().copied();
        Dialect {
            delimiter: bytes(&self.delimiter, ","),
            spaced: false,
            quote,
            escape: bytes(&self.escape, "")
                .first()
                .copied()
                .filter(|escape| Some(*escape) != quote),
            null: bytes(&self.null, ""),
            line_end: LineEnd { bytes: bytes(&self.line_end, "\n"), after_returns: false },
            inner_quotes: !self.strict_quotes,
        }
    }

    /// The dialect of a text that starts with `sample`, but for a delimiter that was not given.
    pub fn for_reading(&self, sample: &[u8]) -> Dialect {
        let mut dialect = self.for_writing();
        if !self.strict_line_ends && matches!(&dialect.line_end.bytes[..], b"\n" | b"\r\n") {
            dialect.line_end = if self.line_end.is_none() && ends_in_return(sample, dialect.quote) {
                LineEnd { bytes: b"\r".into(), after_returns: false }
            } else {
                LineEnd { bytes: b"\n".into(), after_returns: true }
            };
        }
        dialect
    }
}

/// Whether lines end in a bare carriage return, as on old Macs. A line feed must then be quoted.
fn ends_in_return(sample: &[u8], quote: Option<u8>) -> bool {
    let first_line = &sample[..memchr::memchr(b'\n', sample).unwrap_or(sample.len())];
    let unquoted = first_line.split(|byte| Some(*byte) == quote).step_by(2);
    let returns = unquoted.flatten().filter(|byte| **byte == b'\r').count();
    let before_feed = first_line.iter().rev().take_while(|byte| **byte == b'\r').count();
    returns > if first_line.len() < sample.len() { before_feed } else { 0 }
}

impl LineEnd {
    /// The length of the first line of `text`, without and with its end, if it has an end.
    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<(usize, usize)> {
        let at = match self.bytes[..] {
            [byte] => memchr::memchr(byte, text)?,
            _ => memchr::memmem::find(text, &self.bytes)?,
        };
        Some((self.trim(&text[..at]).len(), at + self.bytes.len()))
    }

    /// As [`LineEnd::find`], but if `text` is the `last`, its end is a line's end too.
    #[inline]
    pub fn line(&self, text: &[u8], last: bool) -> Option<(usize, usize)> {
        self.find(text)
            .or_else(|| (last && !text.is_empty()).then(|| (self.trim(text).len(), text.len())))
    }

    /// A line without the carriage returns that belong to its end.
    #[inline]
    pub fn trim<'a>(&self, mut line: &'a [u8]) -> &'a [u8] {
        while let (true, [rest @ .., b'\r']) = (self.after_returns, line) {
            line = rest;
        }
        line
    }

    pub fn count(&self, text: &[u8]) -> u32 {
        match self.bytes[..] {
            [byte] => memchr::memchr_iter(byte, text).count() as u32,
            _ => memchr::memmem::find_iter(text, &self.bytes).count() as u32,
        }
    }
}
