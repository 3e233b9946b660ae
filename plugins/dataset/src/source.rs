//! Reads data sets. The lead finds the frames, and workers check and decode them.

use restage_sdk::data::{DataType, Schema};
use restage_sdk::stored::{self, Selection};
use restage_sdk::{ColumnSetting, Opening, Part, Planned, Problems, Result, Stage, context, note};
use serde::{Deserialize, Serialize};

use crate::format::{self, Head};
use crate::frames::{Frame, Frames, damaged};

struct Source {
    pattern: String,
    selection: Selection,
    unopened: std::vec::IntoIter<String>,
    frames: Option<Frames>,
    /// Where the current segment has each of the output's columns, and as what type.
    columns: Vec<(usize, DataType)>,
    rows_before: u64,
}

#[derive(Serialize, Deserialize)]
struct Task {
    path: String,
    head: Head,
    columns: Vec<(usize, DataType)>,
    rows_before: u64,
}

pub fn plan(pattern: String, columns: Option<&[ColumnSetting]>) -> Result<Planned, Problems> {
    let (selection, plan) = Selection::plan(columns)?;
    Ok(plan.run_by(Source {
        pattern,
        selection,
        unopened: Vec::new().into_iter(),
        frames: None,
        columns: Vec::new(),
        rows_before: 0,
    }))
}

fn columns(selection: &Selection, path: &str, schema: &Schema) -> Result<Vec<(usize, DataType)>> {
    let positions = selection.positions(path, schema)?;
    Ok(positions.into_iter().map(|position| (position, schema.fields[position].ty)).collect())
}

impl Stage for Source {
    fn start(&mut self) -> Result<Vec<u8>> {
        self.unopened = stored::find(&self.pattern)?.into_iter();
        Ok(Vec::new())
    }

    fn announce(&mut self) -> Result<Vec<Schema>> {
        let paths = self.unopened.as_slice();
        Ok(vec![self.selection.announce(paths, Frames::open(&paths[0])?.1)?])
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        self.selection.open(opening);
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        loop {
            let Some(frames) = &mut self.frames else {
                let Some(path) = self.unopened.next() else { return Ok(None) };
                let (frames, schema) = Frames::open(&path)?;
                self.columns = columns(&self.selection, &path, &schema)?;
                (self.frames, self.rows_before) = (Some(frames), 0);
                continue;
            };
            match frames.next()? {
                None => self.frames = None,
                Some(Frame::End) => {}
                Some(Frame::Begin(schema)) => {
                    self.columns = columns(&self.selection, &frames.path, &schema)?;
                }
                Some(Frame::Rows(head, body)) => {
                    context::progress(frames.offset, frames.size);
                    let (path, columns) = (frames.path.clone(), self.columns.clone());
                    let task = Task { path, head, columns, rows_before: self.rows_before };
                    self.rows_before = self.rows_before.wrapping_add(head.number);
                    return Ok(Some(Part { note: note::write(&task)?, block: Some(body) }));
                }
            }
        }
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let Task { path, head, columns, rows_before } = note::read(&part.note)?;
        let body = part.block.ok_or("a frame has no body")?.bytes()?;
        if !head.vouches_for(&body) {
            return Err(damaged(&path));
        }
        let (sections, rows) = (format::sections(&body), head.number as u32);
        let columns = columns.into_iter().enumerate().map(|(field, (position, ty))| {
            if !self.selection.is_wanted(field) {
                return Some(None);
            }
            Some(Some((ty, format::decode(*sections.get(position)?, ty, rows as usize)?)))
        });
        let columns = columns.collect::<Option<_>>().ok_or_else(|| damaged(&path))?;
        self.selection.emit((&path, rows_before), rows, columns, Vec::new())
    }
}
