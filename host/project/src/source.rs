//! The files of a project, and mistakes that point into them.

mod diagnostic;
mod document;
mod password;
mod reader;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result, anyhow};

pub use diagnostic::{Diagnostic, Mistakes};
pub(crate) use document::{Entry, Node, Shape};
pub use password::passwords;
pub(crate) use reader::{Fields, Reader, Use};

/// Bytes of a source's text.
pub type Span = Range<usize>;

#[derive(Debug)]
pub struct Source {
    /// From the project folder.
    pub path: String,
    pub text: String,
}

impl Source {
    /// Where `part` of a string's value is, given where the string is with its quotes and escapes.
    pub(crate) fn within(&self, string: &Span, value: &str, part: Span) -> Span {
        let written = &self.text[string.clone()];
        let Some(marked) = value.get(part.clone()) else { return string.clone() };
        let start = match written.find(value) {
            Some(start) => Some(start + part.start),
            None => {
                let earlier = value[..part.start].matches(marked).count();
                written.match_indices(marked).nth(earlier).map(|(start, _)| start)
            }
        };
        start
            .map_or(string.clone(), |start| string.start + start..string.start + start + part.len())
    }
}

/// Reads a file as editors save it: UTF-8, or what its byte-order mark says.
pub fn read_text(root: &Path, path: &Path) -> Result<String> {
    let shown = path.display();
    let bytes = std::fs::read(root.join(path)).with_context(|| format!("cannot read {shown}"))?;
    let (encoding, mark) =
        encoding_rs::Encoding::for_bom(&bytes).unwrap_or((encoding_rs::UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
    text.map(Into::into).ok_or_else(|| {
        let valid = &bytes[..encoding_rs::Encoding::utf8_valid_up_to(&bytes)];
        let line = 1 + valid.iter().filter(|&&byte| byte == b'\n').count();
        anyhow!("{shown}, line {line}, is not {}; save the file as UTF-8", encoding.name())
    })
}
