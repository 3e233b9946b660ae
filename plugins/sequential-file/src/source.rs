//! Reads the files that `path` names, one after another.

use std::collections::VecDeque;

use restage_delimited::read::{self, Delimited, Feed, Header, Heading, Reader, Sample};
use restage_delimited::{Columns, Marks};
use restage_sdk::context::{self, Level};
use restage_sdk::data::Schema;
use restage_sdk::{Opening, Part, Plan, Planned, Problem, Problems, Result, Stage, files};

use crate::settings::{Match, Settings};

pub fn plan(settings: Settings) -> Result<Planned, Problems> {
    let mut columns = settings.columns_to_read()?;
    columns.file_name.clone_from(&settings.file_name_column);
    columns.line_number.clone_from(&settings.line_number_column);
    columns.refuse_repeats().map_err(|why| Problem::new("", why))?;
    let plan = Plan::source(columns.schema()).rejecting(read::rejects_schema()).parallel(true);
    let marks = settings.marks()?;
    Ok(plan.run_by(Source { settings, marks, columns, queue: Queue::default(), reader: None }))
}

struct Source {
    settings: Settings,
    marks: Marks,
    columns: Columns,
    queue: Queue,
    reader: Option<Reader<Delimited>>,
}

/// How far the lead has got.
#[derive(Default)]
struct Queue {
    /// The files that have not been opened, with their sizes.
    waiting: VecDeque<(String, u64)>,
    feed: Option<Feed>,
    /// The bytes before the open file, up to its end, and of all files.
    before: u64,
    through: u64,
    total: u64,
}

impl Source {
    /// Opens the next file that has records, if there is one.
    fn advance(&mut self) -> Result<()> {
        self.queue.feed = None;
        while self.queue.feed.is_none()
            && let Some((path, size)) = self.queue.waiting.pop_front()
        {
            self.queue.before = self.queue.through;
            self.queue.through += size;
            self.queue.feed = self.open_file(&path)?;
        }
        Ok(())
    }

    fn open_file(&mut self, path: &str) -> Result<Option<Feed>> {
        let stream = files::read(path)?;
        let mut sample = Sample::read(path, &stream, Some(&self.marks.for_writing().line_end))?;
        sample.skip_byte_order_mark();
        let line_end = self.marks.for_reading(sample.text()).line_end;
        sample.skip_lines(self.settings.skip_lines.unwrap_or(0), &line_end)?;
        let heading = match (self.settings.header, self.settings.r#match) {
            (Some(false), _) => Heading::Absent,
            (_, Some(Match::Position)) => Heading::Ignored,
            _ => Heading::Names,
        };
        let Some(header) = Header::find(&mut sample, &self.marks, heading, &self.columns)? else {
            if heading == Heading::Names {
                context::log(Level::Warning, &format!("{path} is empty: it has not even a header"));
            }
            return Ok(None);
        };
        header.log_titles(&sample);
        let layout = header.layout(&mut sample, &mut self.columns)?;
        Feed::new(stream, sample, &layout).map(Some)
    }
}

impl Stage for Source {
    fn start(&mut self) -> Result<Vec<u8>> {
        let pattern = &self.settings.path;
        for path in files::find(pattern)? {
            let size = files::size(&path)?.unwrap_or(0);
            self.queue.total += size;
            self.queue.waiting.push_back((path, size));
        }
        match self.queue.waiting.is_empty() {
            false => Ok(Vec::new()),
            true if pattern.contains(['*', '?', '[']) => Err(format!("no file matches {pattern}")),
            true => Err(format!("there is no file {pattern}")),
        }
    }

    fn announce(&mut self) -> Result<Vec<Schema>> {
        self.advance()?;
        self.columns.settle([])?;
        if self.columns.listed.is_empty() {
            let path = &self.settings.path;
            return Err(format!(
                "{path} is empty, so its columns cannot be found; list them in `columns`"
            ));
        }
        Ok(vec![self.columns.schema()])
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        self.reader = Some(Reader::open(self.columns.clone(), &opening)?);
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        if self.queue.feed.as_ref().is_none_or(Feed::has_ended) {
            self.advance()?;
        }
        let Queue { feed: Some(feed), before, through, total, .. } = &mut self.queue else {
            return Ok(None);
        };
        let part = feed.next_part()?;
        context::progress((*before + feed.done()).min(*through), *total);
        Ok(part)
    }

    fn read(&mut self, part: Part) -> Result<()> {
        self.reader.as_mut().ok_or("it is not open")?.read(part)
    }
}
