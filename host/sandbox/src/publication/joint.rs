//! How appended rows meet what a file already holds.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::bindings::restage::plugin::files::WriteOptions;
use crate::coding::{Coding, Compression};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Joint {
    /// The bytes at the start of the staged file that only an empty target gets.
    pub header_length: u64,
    /// The header, if the target was empty, so that the plugin could not compare it with another.
    unchecked_header: Vec<u8>,
    /// As a piece of the file.
    line_end: Vec<u8>,
    /// The last character of a line end, encoded and not compressed.
    ending: Vec<u8>,
    compression: Option<Compression>,
}

impl Joint {
    /// The header in `options` is encoded already.
    pub fn new(target: &Path, options: &WriteOptions, coding: &Coding) -> Result<Joint> {
        let was_empty = !target.metadata().is_ok_and(|about| about.len() > 0);
        let last = options.line_end.iter().rposition(|byte| byte.is_ascii() || *byte >= 0xc0);
        Ok(Joint {
            header_length: options.header.len() as u64,
            unchecked_header: if was_empty { options.header.clone() } else { Vec::new() },
            line_end: coding.encode(options.line_end.clone())?,
            ending: coding.transcode(options.line_end[last.unwrap_or(0)..].to_vec())?,
            compression: coding.compression,
        })
    }

    pub fn can_follow(&self, earlier: &Joint) -> bool {
        earlier.unchecked_header.starts_with(&self.unchecked_header)
    }

    pub fn check_header(&self, target: &Path) -> Result<()> {
        let mut start = Vec::new();
        File::open(target)?.take(self.unchecked_header.len() as u64).read_to_end(&mut start)?;
        ensure!(
            start.is_empty() || start == self.unchecked_header,
            "another run has made it meanwhile, with another header"
        );
        Ok(())
    }

    /// What must come between the first `length` bytes of the target and more rows.
    pub fn after(&self, mut target: &File, length: u64) -> Result<Vec<u8>> {
        let mut tail = Vec::new();
        match self.compression {
            _ if self.ending.is_empty() => return Ok(tail),
            None => {
                let start = target
                    .seek(SeekFrom::Start(length.saturating_sub(self.ending.len() as u64)))?;
                target.take(length - start).read_to_end(&mut tail)?;
            }
            Some(compression) => {
                target.rewind()?;
                let mut text = compression.expand(target.take(length))?;
                while text.by_ref().take(1 << 20).read_to_end(&mut tail)? > 0 {
                    tail.drain(..tail.len().saturating_sub(self.ending.len()));
                }
            }
        }
        Ok(if tail.is_empty() || tail == self.ending { Vec::new() } else { self.line_end.clone() })
    }
}
