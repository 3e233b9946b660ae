//! Writes the input to a file, which the host publishes once the job has succeeded.

use restage_delimited::read::{Header, Heading, Sample};
use restage_delimited::write::{Delimited, Sink};
use restage_delimited::{Columns, Listed, Marks};
use restage_sdk::data::{DataType, Schema, suggestion};
use restage_sdk::files::{self, WriteMode, WriteOptions};
use restage_sdk::streams::Writer;
use restage_sdk::{Batch, Declaration, Opening, Plan, Planned, Problems, Result, Stage, note};
use serde::{Deserialize, Serialize};

use crate::settings::{Mode, Settings};

pub fn plan(settings: Settings, input: &Schema) -> Result<Planned, Problems> {
    let (sources, listed) = chosen_columns(&settings, input)?.into_iter().unzip();
    let mut columns = Columns { listed, ..Columns::default() };
    columns.refuse_fixed_width()?;
    settings.give_formats(&mut columns.listed)?;
    let marks = settings.marks()?;
    Ok(Plan::target(input).parallel(true).run_by(Target {
        settings,
        marks,
        columns,
        sources,
        sink: None,
    }))
}

/// A column's place and type in the input.
type Source = (u32, DataType);

fn chosen_columns(settings: &Settings, input: &Schema) -> Result<Vec<(Source, Listed)>, Problems> {
    let mut problems = Problems::default();
    let declared = Declaration::list(
        settings.columns.as_deref().unwrap_or_default(),
        "/columns",
        &mut problems,
    );
    let (mut chosen, mut rest) = (Vec::new(), declared.is_empty().then_some(0));
    for declared in &declared {
        match input.find(&declared.name.text) {
            _ if declared.is_rest() => rest = Some(chosen.len()),
            Some(place) => {
                let ty = input.fields[place].ty;
                let Some(listed) = problems.keep(Listed::declared(declared, ty)) else { continue };
                if !ty.converts_to(listed.field.ty) {
                    problems.add(
                        declared
                            .name
                            .whole_problem(format!("a {ty} cannot become a {}", listed.field.ty)),
                    );
                }
                chosen.push(((place as u32, ty), listed));
            }
            None if input.open => {}
            None => {
                let problem = declared
                    .name
                    .whole_problem(format!("the input has no column `{}`", declared.name.text));
                problems.add(problem.help(suggestion(&declared.name.text, input.names())));
            }
        }
    }
    if let Some(at) = rest {
        let others = (0..)
            .zip(&input.fields)
            .filter(|(place, _)| chosen.iter().all(|((taken, _), _)| taken != place));
        let others: Vec<_> = others
            .map(|(place, field)| ((place, field.ty), Listed::plain(field.clone())))
            .collect();
        chosen.splice(at..at, others);
    }
    problems.into_result().map(|()| chosen)
}

struct Target {
    settings: Settings,
    marks: Marks,
    columns: Columns,
    sources: Vec<Source>,
    sink: Option<Sink>,
}

/// How the rows go into the file, which when appending depends on what it holds.
#[derive(Default, Serialize, Deserialize)]
struct Manner {
    stream: u32,
    delimiter: Option<String>,
    line_end: Option<String>,
    /// Each column's place in the file, if that is not its own.
    places: Vec<usize>,
}

impl Target {
    fn has_header(&self) -> bool {
        self.settings.header != Some(false)
    }

    /// The manner of the file that is there, so that appended values go under their own names.
    fn existing_manner(&self) -> Result<Manner> {
        let path = &self.settings.path;
        if self.settings.mode != Some(Mode::Append) || files::size(path)?.unwrap_or(0) == 0 {
            return Ok(Manner::default());
        }
        let mut sample =
            Sample::read(path, &files::read(path)?, Some(&self.marks.for_writing().line_end))?;
        sample.skip_byte_order_mark();
        let found = self.marks.for_reading(sample.text()).line_end;
        let line_end =
            found.find(sample.text()).map(|(length, taken)| &sample.text()[length..taken]);
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let mut manner = Manner { line_end: line_end.map(text), ..Manner::default() };
        if self.has_header()
            && let Some(header) =
                Header::find(&mut sample, &self.marks, Heading::Names, &self.columns)?
        {
            let refuse = |why| format!("cannot append to {path}: its header {why}");
            manner.places = self.columns.places(&header.names).map_err(refuse)?;
            if let Some(other) =
                (0..header.names.len()).find(|place| !manner.places.contains(place))
            {
                return Err(refuse(format!(
                    "has the column `{}`, which the rows lack",
                    header.names[other]
                )));
            }
            manner.delimiter = Some(text(&header.dialect.delimiter));
        }
        Ok(manner)
    }

    fn arrange(&self, manner: &Manner) -> (Delimited, Vec<Listed>, Vec<Source>) {
        let mut marks = self.marks.clone();
        marks.delimiter = marks.delimiter.or(manner.delimiter.clone());
        marks.line_end = marks.line_end.or(manner.line_end.clone());
        let mut order: Vec<usize> = (0..self.sources.len()).collect();
        order.sort_by_key(|column| manner.places.get(*column));
        let (listed, sources) = order
            .iter()
            .map(|column| (self.columns.listed[*column].clone(), self.sources[*column]))
            .unzip();
        (
            Delimited {
                dialect: marks.for_writing(),
                quote_all: self.settings.quote_all == Some(true),
            },
            listed,
            sources,
        )
    }
}

impl Stage for Target {
    fn start(&mut self) -> Result<Vec<u8>> {
        let manner = self.existing_manner()?;
        let (encoder, listed, _) = self.arrange(&manner);
        let options = WriteOptions {
            mode: match self.settings.mode {
                None | Some(Mode::Overwrite) => WriteMode::Overwrite,
                Some(Mode::Append) => WriteMode::Append,
                Some(Mode::Create) => WriteMode::Create,
            },
            header: if self.has_header() { encoder.header(&listed)? } else { Vec::new() },
            line_end: encoder.dialect.line_end.bytes,
        };
        note::write(&Manner {
            stream: files::write(&self.settings.path, &options)?.share(),
            ..manner
        })
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        let manner: Manner = note::read(&opening.note)?;
        let (encoder, listed, sources) = self.arrange(&manner);
        self.sink = Some(Sink {
            encoder: Box::new(encoder),
            listed,
            sources,
            stream: Writer::attach(manner.stream),
        });
        Ok(())
    }

    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        self.sink.as_ref().ok_or("it is not open")?.push(rows)
    }

    fn end(&mut self, _: u32) -> Result<()> {
        self.sink.as_ref().ok_or("it is not open")?.stream.close()
    }
}
