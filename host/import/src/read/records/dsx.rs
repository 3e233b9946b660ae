//! The text of a DSX file: `Key "value"` lines in `BEGIN` and `END` blocks.

use std::borrow::Cow;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Block;
use crate::read::MOST_DEPTH;
use crate::read::values::{Escapes, code, unescape};

/// Opens and closes a value of several lines.
const FENCE: &str = "=+=+=+=";
const WANTED: [&str; 3] = ["DSJOB", "DSSHAREDCONTAINER", "DSPARAMETERSETS"];

/// Hands over each top-level block that holds a design or parameter sets.
pub(super) fn parse<'a>(text: &'a str, mut take: impl FnMut(Block<'a>)) -> Result<()> {
    let mut lines = Lines { rest: text, number: 0 };
    let mut parse = || {
        while let Some(line) = lines.next() {
            ensure!(!line.trim().contains('\r'), "its lines end in CR alone; use LF or CRLF");
            match line.trim().strip_prefix("BEGIN ") {
                Some(kind) if WANTED.contains(&kind) => take(lines.block(kind, 0)?),
                Some(kind) => lines.pass_over(kind)?,
                None if line.starts_with("COMMENT ") => {}
                None => ensure!(
                    line.trim_matches([' ', '\t', '\u{1a}']).is_empty(),
                    "BEGIN was expected here"
                ),
            }
        }
        Ok(())
    };
    parse().map_err(|error| anyhow!("line {}: {error}", lines.number))
}

struct Lines<'a> {
    rest: &'a str,
    number: usize,
}

impl<'a> Lines<'a> {
    fn next(&mut self) -> Option<&'a str> {
        if self.rest.is_empty() {
            return None;
        }
        let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
        (self.rest, self.number) = (rest, self.number + 1);
        Some(line.trim_end_matches('\r'))
    }

    fn within(&mut self, what: &str) -> Result<&'a str> {
        self.next().with_context(|| format!("the file is cut off inside {what}"))
    }

    fn pass_over(&mut self, kind: &str) -> Result<()> {
        while self.within(kind)?.trim().strip_prefix("END ") != Some(kind) {}
        Ok(())
    }

    fn block(&mut self, kind: &'a str, depth: usize) -> Result<Block<'a>> {
        ensure!(depth < MOST_DEPTH, "blocks are nested more than {MOST_DEPTH} deep");
        let mut block = Block { kind, ..Block::default() };
        loop {
            let line = self.within(kind)?.trim_ascii();
            match line.split_once(' ').unwrap_or((line, "")) {
                ("", _) | ("COMMENT", _) => {}
                ("END", ended) if ended == kind => return Ok(block),
                ("END", _) => bail!("END {kind} was expected here"),
                ("BEGIN", inner) => {
                    let mut child = self.block(inner, depth + 1)?;
                    if let ("DSSUBRECORD", Some((collection, _))) = (inner, block.keys.last()) {
                        child.kind = collection;
                    }
                    block.children.push(child);
                }
                (key, FENCE) => block.keys.push((key, self.long_value()?)),
                (key, value) => block.keys.push((key, quoted(value)?)),
            }
        }
    }

    /// Nothing says whether it is escaped. It is if it has a code or more than ASCII.
    fn long_value(&mut self) -> Result<Cow<'a, str>> {
        let (start, mut length) = (self.rest, 0);
        while self.within("a value of several lines")?.trim_ascii() != FENCE {
            length = start.len() - self.rest.len();
        }
        let text = start[..length].trim_end_matches(['\r', '\n']);
        let has_code = text.split('\\').skip(1).any(|after| code(after).is_some());
        Ok(if has_code || !text.is_ascii() {
            unescape(text, Escapes::All).into()
        } else {
            text.into()
        })
    }
}

fn quoted(value: &str) -> Result<Cow<'_, str>> {
    let inside = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let inside =
        inside.context("a key and its value in quotes were expected here; is the file cut off?")?;
    Ok(if inside.contains('\\') { unescape(inside, Escapes::All).into() } else { inside.into() })
}
