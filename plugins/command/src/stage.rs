//! A command as a stage: rows go to its standard input and come from its standard output.

use restage_delimited::read::{self, Feed, Header, Heading, Reader, Sample};
use restage_delimited::write::{self, Encoder, Sink};
use restage_delimited::{Columns, Listed, Marks};
use restage_sdk::context::{self, Level};
use restage_sdk::data::Schema;
use restage_sdk::processes::Process;
use restage_sdk::streams::Writer;
use restage_sdk::{
    Batch, ColumnSetting, InputPlan, Opening, Part, Plan, Planned, Problems, Reading, Request,
    Result, Stage, StageType, Template, note,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::shell;

/// What messages call the text that the program prints.
const OUTPUT: &str = "the command's output";

/// Sends rows through a program, or reads the rows that one prints, as CSV.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Run by `sh` in the project folder. A reference reaches it as the exact text of its value.
    command: Template,
    /// The columns that it prints. By default, those of its header, as text.
    columns: Option<Vec<ColumnSetting>>,
    /// What stands between fields, both ways. By default a comma, or what cuts its header.
    delimiter: Option<String>,
    /// The character around a field, both ways: `"` by default, or `""` for none.
    quote: Option<String>,
    /// The unquoted text that stands for NULL, both ways. By default, none at all.
    null: Option<String>,
    /// Whether a line of names comes first, both ways. By default it does.
    header: Option<bool>,
}

impl StageType for Settings {
    const NAME: &str = "command";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        shell::check(&self.command)?;
        let input = request.optional_input()?.map(|input| input.schema.clone());
        let marks = Marks {
            delimiter: self.delimiter,
            quote: self.quote,
            null: self.null,
            ..Marks::default()
        }
        .checked()?;
        let columns = Columns::declared(self.columns.as_deref())?;
        columns.refuse_fixed_width()?;
        // What nothing reads need not be CSV, or be there at all.
        let is_read = request.is_read;
        let columns = if is_read { columns } else { Columns::default() };
        let mut plan =
            Plan::source(columns.schema()).rejecting(read::rejects_schema()).parallel(true);
        if let Some(input) = &input {
            (plan.inputs, plan.reading) = (vec![InputPlan::all(input)], Reading::Alongside);
            plan.writes = !is_read;
        }
        let heading = if self.header == Some(false) { Heading::Absent } else { Heading::Names };
        let (process, feed, reader, sink) = (None, None, None, None);
        Ok(plan.run_by(Command {
            command: self.command,
            input,
            is_read,
            marks,
            columns,
            heading,
            process,
            feed,
            reader,
            sink,
        }))
    }
}

struct Command {
    command: Template,
    input: Option<Schema>,
    is_read: bool,
    marks: Marks,
    columns: Columns,
    heading: Heading,
    /// On the lead, until the program has ended.
    process: Option<Process>,
    feed: Option<Feed>,
    reader: Option<Reader<read::Delimited>>,
    sink: Option<Sink>,
}

impl Command {
    fn encoder(&self) -> write::Delimited {
        write::Delimited { dialect: self.marks.for_writing(), quote_all: false }
    }

    fn input_columns(&self) -> Vec<Listed> {
        self.input.iter().flat_map(|input| &input.fields).cloned().map(Listed::plain).collect()
    }

    /// Waits for the start of the output, and finds the columns in it.
    fn begin(&mut self) -> Result<()> {
        let Some(stream) = self.process.as_ref().and_then(Process::output) else { return Ok(()) };
        let mut sample = Sample::read(OUTPUT, &stream, Some(&self.marks.for_writing().line_end))?;
        // If the program failed, that explains whatever is wrong with its output.
        if sample.is_all() {
            self.wait()?;
        }
        sample.skip_byte_order_mark();
        if let Some(header) = Header::find(&mut sample, &self.marks, self.heading, &self.columns)? {
            header.log_titles(&sample);
            let layout = header.layout(&mut sample, &mut self.columns)?;
            self.feed = Some(Feed::new(stream, sample, &layout)?);
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<()> {
        let Some(process) = self.process.take() else { return Ok(()) };
        let ending = process.wait()?;
        if !ending.output.trim().is_empty() {
            context::log(Level::Info, ending.output.trim_end());
        }
        shell::failure(&ending).map_or(Ok(()), Err)
    }
}

impl Stage for Command {
    fn start(&mut self) -> Result<Vec<u8>> {
        let input = self
            .process
            .insert(shell::start(&self.command, self.input.is_some(), self.is_read)?)
            .input();
        if let Some(input) = input.as_ref().filter(|_| self.heading == Heading::Names) {
            input.write(&self.encoder().header(&self.input_columns())?)?;
        }
        note::write(&input.map(|input| input.share()))
    }

    fn announce(&mut self) -> Result<Vec<Schema>> {
        self.begin()?;
        self.columns.settle([])?;
        if self.columns.listed.is_empty() {
            return Err("the command printed nothing, so its columns cannot be found; list them in `columns`".into());
        }
        Ok(vec![self.columns.schema()])
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        self.reader = Some(Reader::open(self.columns.clone(), &opening)?);
        self.sink = note::read::<Option<u32>>(&opening.note)?.map(|shared| {
            let listed = self.input_columns();
            let sources = (0..).zip(listed.iter().map(|listed| listed.field.ty)).collect();
            Sink {
                encoder: Box::new(self.encoder()),
                listed,
                sources,
                encoding: None,
                stream: Writer::attach(shared),
            }
        });
        Ok(())
    }

    fn push(&mut self, _: u32, rows: Batch) -> Result<()> {
        self.sink.as_ref().ok_or("it is not open")?.push(rows)
    }

    fn end(&mut self, _: u32) -> Result<()> {
        self.sink.as_ref().ok_or("it is not open")?.stream.close()
    }

    fn split(&mut self) -> Result<Option<Part>> {
        self.begin()?;
        let part = self.feed.as_mut().map(Feed::next_part).transpose()?.flatten();
        if self.feed.as_ref().is_none_or(Feed::has_ended) {
            self.wait()?;
        }
        Ok(part)
    }

    fn read(&mut self, part: Part) -> Result<()> {
        self.reader.as_mut().ok_or("it is not open")?.read(part)
    }
}
