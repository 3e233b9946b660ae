//! Walks through a stored data set, frame by frame, checking that none is missing.

use restage_sdk::data::Schema;
use restage_sdk::streams::Block;
use restage_sdk::{Result, files};

use crate::format::{self, BEGIN, END, Head, ROWS, VERSION};

pub struct Frames {
    pub path: String,
    file: Block,
    pub size: u64,
    pub offset: u64,
    /// The rows so far of the segment that is open, if one is.
    segment_rows: Option<u64>,
}

pub enum Frame {
    Begin(Schema),
    /// Its body is still to be checked.
    Rows(Head, Block),
    End,
}

pub fn damaged(path: &str) -> String {
    format!("the data set {path} is damaged; write it again")
}

impl Frames {
    /// Opens a data set, and reads the schema with which it begins.
    pub fn open(path: &str) -> Result<(Frames, Schema)> {
        let (file, size) = files::open(path)?;
        if file.slice(0, size.min(BEGIN.len() as u64))?.bytes()? != BEGIN {
            return Err(format!(
                "{path} is not a Restage data set (to bring one over from DataStage, write it to a text file there)"
            ));
        }
        let mut frames = Frames { path: path.into(), file, size, offset: 0, segment_rows: None };
        match frames.next()? {
            Some(Frame::Begin(schema)) => Ok((frames, schema)),
            _ => Err(damaged(path)),
        }
    }

    pub fn next(&mut self) -> Result<Option<Frame>> {
        if self.offset == self.size && self.segment_rows.is_none() {
            return Ok(None);
        }
        let head =
            Head::read(&self.cut(Head::LENGTH)?.bytes()?).ok_or_else(|| damaged(&self.path))?;
        let body = self.cut(head.body_length)?;
        if let (ROWS, Some(rows)) = (head.kind, &mut self.segment_rows) {
            *rows = rows.wrapping_add(head.number);
            return Ok(Some(Frame::Rows(head, body)));
        }
        let body = body.bytes()?;
        let frame = match (head.kind, self.segment_rows.take()) {
            _ if !head.vouches_for(&body) => None,
            (BEGIN, None) if head.number != VERSION => {
                return Err(format!(
                    "{} has version {} of the format, which needs a later Restage",
                    self.path, head.number
                ));
            }
            (BEGIN, None) => {
                self.segment_rows = Some(0);
                format::schema(&body).map(Frame::Begin)
            }
            (END, Some(rows)) if rows == head.number => Some(Frame::End),
            _ => None,
        };
        frame.map(Some).ok_or_else(|| damaged(&self.path))
    }

    fn cut(&mut self, length: u64) -> Result<Block> {
        if length > self.size - self.offset {
            return Err(format!("the data set {} is cut off; copy or write it again", self.path));
        }
        self.offset += length;
        self.file.slice(self.offset - length, length)
    }
}
