//! Reads one delimited record in any dialect. This defines what a file means: the scanner only
//! gets the same result sooner.

use std::ops::Range;

use crate::Dialect;
use crate::simd::seek;

#[derive(Clone, Debug)]
pub struct Field {
    /// Without its quotes.
    pub range: Range<usize>,
    pub quoted: bool,
    /// It holds doubled quotes or escapes.
    pub escaped: bool,
}

#[derive(Default)]
pub struct Record {
    pub fields: Vec<Field>,
    /// Its length without and with its line end.
    pub extent: (usize, usize),
    pub lines: u32,
    pub fault: Option<&'static str>,
}

const UNCLOSED: &str = "a quote opens a field, and none closes it";
const INNER: &str = "a quote within a quoted field is not doubled";
const BACKSLASH: &str =
    "a quote within a quoted field follows a backslash; if that escapes it, set escape = '\\'";

/// What follows a field, with the position after that.
#[derive(Clone, Copy)]
enum After {
    Delimiter(usize),
    LineEnd(usize),
    Text,
}

enum Quoted {
    Closed { field: Field, end: usize, after: After, clean: bool },
    Faulty(&'static str),
}

/// Its methods give nothing when the answer depends on text that is still to come.
struct Parser<'a> {
    text: &'a [u8],
    dialect: &'a Dialect,
    last: bool,
}

impl Record {
    /// Becomes the record at the start of `text`, if all of it is there.
    pub fn read(&mut self, text: &[u8], dialect: &Dialect, last: bool) -> Option<()> {
        text.first()?;
        let parser = Parser { text, dialect, last };
        self.fields.clear();
        (self.lines, self.fault) = (1, None);
        let mut start = 0;
        loop {
            let (field, end, after) = match parser.quoted(start, &mut self.lines)? {
                Some(Quoted::Closed { field, end, after, .. }) => (field, end, after),
                // Only the line of the opening quote is lost: the next may well be a good record.
                Some(Quoted::Faulty(fault)) => {
                    let (length, taken) = dialect.line_end.line(&text[start..], last)?;
                    (self.extent, self.fault) = ((start + length, start + taken), Some(fault));
                    return Some(());
                }
                None => parser.unquoted(start)?,
            };
            self.fields.push(field);
            match after {
                After::Delimiter(next) => {
                    start = next + usize::from(dialect.spaced && text.get(next) == Some(&b' '))
                }
                After::LineEnd(next) => {
                    self.extent = (end, next);
                    return Some(());
                }
                After::Text => unreachable!("a field ends only at a separator"),
            }
        }
    }

    pub fn is_blank(&self, text: &[u8]) -> bool {
        // DOS ended a text with Control-Z.
        self.fields.len() == 1 && matches!(text[..self.extent.0].trim_ascii(), [] | [0x1a])
    }
}

impl Field {
    pub fn append_to(&self, value: &mut Vec<u8>, text: &[u8], dialect: &Dialect) {
        let mut rest = &text[self.range.clone()];
        while let [first, others @ ..] = rest {
            rest = others;
            match others.split_first() {
                Some((second, others)) if self.escaped && dialect.is_escape(*first, *second) => {
                    value.push(*second);
                    rest = others;
                }
                _ => value.push(*first),
            }
        }
    }
}

impl Dialect {
    /// Whether these two bytes, within quotes, stand for the second.
    fn is_escape(&self, first: u8, second: u8) -> bool {
        let (first, second) = (Some(first), Some(second));
        (first == self.escape || first == self.quote) && (second == first || second == self.quote)
    }
}

impl Parser<'_> {
    #[inline(always)]
    fn has(&self, at: usize, mark: &[u8]) -> Option<bool> {
        let rest = &self.text[at..];
        let same = rest.iter().zip(mark).all(|(a, b)| a == b);
        if same && rest.len() < mark.len() {
            self.last.then_some(false)
        } else {
            Some(same && !mark.is_empty())
        }
    }

    #[inline(always)]
    fn run_of(&self, at: usize, byte: u8) -> usize {
        at + self.text[at..].iter().take_while(|other| **other == byte).count()
    }

    #[inline(always)]
    fn after(&self, at: usize) -> Option<After> {
        let Dialect { delimiter, line_end, .. } = self.dialect;
        let end = if line_end.after_returns { self.run_of(at, b'\r') } else { at };
        Some(if end == self.text.len() {
            self.last.then_some(After::LineEnd(end))?
        } else if self.has(end, &line_end.bytes)? {
            After::LineEnd(end + line_end.bytes.len())
        } else if self.has(at, delimiter)? {
            After::Delimiter(at + delimiter.len())
        } else {
            After::Text
        })
    }

    #[inline(always)]
    fn unquoted(&self, start: usize) -> Option<(Field, usize, After)> {
        let line_end = self.dialect.line_end.bytes[0];
        let delimiter = self.dialect.delimiter.first().copied().unwrap_or(line_end);
        let mut end = start;
        loop {
            end = seek(self.text, end, [delimiter, line_end, line_end]);
            match self.after(end)? {
                After::Text => end += 1,
                after => {
                    if let After::LineEnd(_) = after {
                        end = start + self.dialect.line_end.trim(&self.text[start..end]).len();
                    }
                    return Some((
                        Field { range: start..end, quoted: false, escaped: false },
                        end,
                        after,
                    ));
                }
            }
        }
    }

    /// The field at `start`, if it is quoted. After blanks, only a flawless one counts as quoted.
    #[inline(always)]
    fn quoted(&self, start: usize, lines: &mut u32) -> Option<Option<Quoted>> {
        let open = if self.blanks_are_free() { self.run_of(start, b' ') } else { start };
        let Some(quote) = self.dialect.quote.filter(|quote| self.text.get(open) == Some(quote))
        else {
            return Some(None);
        };
        let mut inner_lines = 0;
        let found = self.close(open + 1, quote, &mut inner_lines)?;
        if open > start && !matches!(found, Quoted::Closed { clean: true, .. } if inner_lines == 0)
        {
            return Some(None);
        }
        if let Quoted::Closed { .. } = found {
            *lines += inner_lines;
        }
        Some(Some(found))
    }

    fn blanks_are_free(&self) -> bool {
        !matches!(self.dialect.delimiter[..], [] | [b' ', ..])
    }

    /// A field with an undoubled quote must lie on one line. Otherwise a missing quote would be
    /// made up for by the next one in the file, and the records between them become one.
    fn close(&self, start: usize, quote: u8, lines: &mut u32) -> Option<Quoted> {
        let Dialect { escape, line_end, inner_quotes, .. } = self.dialect;
        let (mut at, mut escaped, mut clean) = (start, false, true);
        loop {
            at = seek(self.text, at, [quote, escape.unwrap_or(quote), line_end.bytes[0]]);
            match self.text[at..] {
                [] => return self.last.then_some(Quoted::Faulty(UNCLOSED)),
                [_] if !self.last => return None,
                // A writer that left one quote undoubled doubles none.
                [first, second, ..]
                    if (clean || escaped) && self.dialect.is_escape(first, second) =>
                {
                    escaped = true;
                    at += 1;
                }
                [first, ..] if first == quote => {
                    let end =
                        if self.blanks_are_free() { self.run_of(at + 1, b' ') } else { at + 1 };
                    match self.after(end)? {
                        After::Text if *lines > 0 => return Some(Quoted::Faulty(UNCLOSED)),
                        After::Text if self.text[at - 1] == b'\\' => {
                            return Some(Quoted::Faulty(BACKSLASH));
                        }
                        After::Text if !inner_quotes => return Some(Quoted::Faulty(INNER)),
                        After::Text => clean = false,
                        after => {
                            let field = Field { range: start..at, quoted: true, escaped };
                            return Some(Quoted::Closed { field, end, after, clean });
                        }
                    }
                }
                _ if !self.has(at, &line_end.bytes)? => {}
                _ if clean => *lines += 1,
                _ => return Some(Quoted::Faulty(UNCLOSED)),
            }
            at += 1;
        }
    }
}
