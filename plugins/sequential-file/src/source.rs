//! Reads the files that `path` names, one after another.

use std::collections::VecDeque;

use restage_delimited::Columns;
use restage_delimited::read::{
    Delimited, Feed, Grid, Header, Heading, Layout, Reader, Records, Sample,
};
use restage_delimited::spelling::Point;
use restage_sdk::context::{self, Level};
use restage_sdk::data::Schema;
use restage_sdk::{Opening, Part, Problem, Problems, Result, Stage, files};
use serde::{Deserialize, Serialize};

use crate::description::{Description, Shape};
use crate::fixed::Fixed;
use crate::jsonl::Objects;
use crate::settings::{Match, Settings};

pub struct Source {
    settings: Settings,
    description: Description,
    columns: Columns,
    queue: Queue,
    reader: Option<Reader<AnyRecords>>,
}

#[derive(Serialize, Deserialize)]
enum AnyRecords {
    Delimited(Delimited),
    Fixed(Fixed),
    JsonLines(Objects),
}

impl AnyRecords {
    fn inner(&self) -> &dyn Records {
        match self {
            AnyRecords::Delimited(records) => records,
            AnyRecords::Fixed(records) => records,
            AnyRecords::JsonLines(records) => records,
        }
    }
}

impl Records for AnyRecords {
    fn guess_start(&self, block: &[u8]) -> usize {
        self.inner().guess_start(block)
    }

    fn cut<'a>(&'a self, text: &'a [u8], last: bool, spare: &mut Vec<u32>) -> Grid<'a> {
        self.inner().cut(text, last, spare)
    }

    fn show(&self, record: &[u8]) -> String {
        self.inner().show(record)
    }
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
    pub fn new(settings: Settings) -> Result<Source, Problems> {
        let mut columns = Columns::declared(settings.columns.as_deref())?;
        columns.file_name.clone_from(&settings.file_name_column);
        columns.line_number.clone_from(&settings.line_number_column);
        columns.refuse_repeats().map_err(|why| Problem::new("", why))?;
        let description = Description::new(&settings, &mut columns)?;
        // Neither of the first two has a way to spell empty text but to leave the field empty.
        columns.required_text_may_be_empty = settings.schema_file.is_some()
            || matches!(description.shape, Shape::Fixed(_))
            || settings.empty_text == Some(true);
        for (name, null) in settings.nulls.iter().flatten() {
            let listed = columns.listed.iter_mut().find(|listed| listed.field.name == *name);
            let unknown = || Problem::new("/nulls", format!("`{name}` is not among `columns`"));
            listed.ok_or_else(unknown)?.null = Some(null.clone());
        }
        columns.cuts_text = settings.lossy == Some(true);
        Ok(Source { settings, description, columns, queue: Queue::default(), reader: None })
    }

    pub fn schema(&self) -> Schema {
        self.columns.schema()
    }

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
        let (stream, mut sample, line_end) = self.description.begin(path)?;
        if let Some(count) = self.settings.skip_lines {
            sample
                .skip_lines(count, line_end.as_ref().ok_or("`skip_lines` needs a `line_end`")?)?;
        }
        let mut step = 1;
        let layout = match (self.description.shape.clone(), line_end) {
            (Shape::Fixed(mut fixed), line_end) => {
                fixed.line_end = line_end;
                fixed.skip_header(&mut sample, self.settings.header);
                step = fixed.step().unwrap_or(1) as u32;
                let layout = Layout::new(
                    &sample,
                    AnyRecords::Fixed(fixed),
                    (0..self.columns.listed.len()).collect(),
                );
                Some(layout.with_points(&sample, &self.columns, Point::Unknown))
            }
            (Shape::JsonLines, Some(line_end)) => {
                Objects::layout(&sample, line_end, &mut self.columns)?
                    .map(|layout| layout.map(AnyRecords::JsonLines))
            }
            _ => self.delimited(&mut sample)?.map(|layout| layout.map(AnyRecords::Delimited)),
        };
        layout.map(|layout| Ok(Feed::new(stream, sample, &layout)?.in_steps_of(step))).transpose()
    }

    fn delimited(&mut self, sample: &mut Sample) -> Result<Option<Layout<Delimited>>> {
        let heading = match (self.settings.header, self.settings.r#match) {
            (Some(false), _) => Heading::Absent,
            (_, Some(Match::Position)) => Heading::Ignored,
            _ => Heading::Names,
        };
        let Some(header) = Header::find(sample, &self.description.marks, heading, &self.columns)?
        else {
            if heading == Heading::Names {
                context::log(
                    Level::Warning,
                    &format!("{} is empty: it has not even a header", sample.name),
                );
            }
            return Ok(None);
        };
        header.log_titles(sample);
        header.layout(sample, &mut self.columns).map(Some)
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
        context::progress((*before + feed.position()).min(*through), *total);
        Ok(part)
    }

    fn read(&mut self, part: Part) -> Result<()> {
        self.reader.as_mut().ok_or("it is not open")?.read(part)
    }
}
