//! A script as a stage: its settings, its plan, and batches through it.

use std::hash::{DefaultHasher, Hash, Hasher};

use restage_sdk::data::{BadValue, Column, Field, Schema, suggestion};
use restage_sdk::{
    Batch, ColumnSetting, Declaration, InputPlan, Opening, OutputPlan, Page, Plan, Planned,
    Problem, Problems, Request, Result, Stage, StageType, Verbatim, emit, reject_rows,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::engine::{Engine, Failure, Js};
use crate::program::Program;
use crate::rows::{Given, Rows};

/// Rows go on once they come to this, however many more their batch will give.
const PAGE_BYTES: usize = 4 << 20;

/// Runs JavaScript that defines `function row(input)`, which returns an object, an array of
/// objects, or nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The script itself.
    code: Option<Verbatim>,
    /// The file that holds the script.
    file: Option<String>,
    /// The columns that go on; by default, the input's. `"*"` stands for its others.
    columns: Option<Vec<ColumnSetting>>,
    /// The most memory that the script may use, on each worker. By default 256.
    memory_mb: Option<u32>,
}

impl StageType for Settings {
    const NAME: &str = "script";

    fn plan(self, request: &Request) -> Result<Planned, Problems> {
        let input = request.only_input()?.schema.clone();
        let output = output_schema(self.columns.as_deref(), &input)?;
        let program = Program::new(self.code.as_ref(), self.file.as_deref(), self.memory_mb)?;
        let study = Study::of(&program, &input)?;
        let inherited = output.names().filter_map(|name| input.find(name));
        let mut reads: Vec<_> = study.shown.iter().copied().chain(inherited).collect();
        reads.sort_unstable();
        reads.dedup();
        let reading = InputPlan::reading(reads.iter().copied());
        let plan = Plan::transform(vec![reading], vec![OutputPlan::new("", output.clone())]);
        let plan = plan.rejecting_input(&input).parallel(study.is_stateless);
        let (is_lead, tolerant, rows) = (false, false, None);
        Ok(plan.run_by(Script { program, input, output, reads, study, is_lead, tolerant, rows }))
    }
}

fn output_schema(columns: Option<&[ColumnSetting]>, input: &Schema) -> Result<Schema, Problems> {
    let copy = |field: &Field| Field::new(&field.name, field.ty);
    let Some(columns) = columns else {
        return Ok(Schema {
            open: input.open,
            ..Schema::new(input.fields.iter().map(copy).collect())
        });
    };
    let mut problems = Problems::default();
    let declared = Declaration::list(columns, "/columns", &mut problems);
    let named: Vec<_> = declared.iter().map(|column| input.find(&column.name.text)).collect();
    let mut schema = Schema::default();
    for (column, known) in declared.iter().zip(&named) {
        let name = &column.name.text;
        if column.is_rest() {
            let others = (0..input.fields.len()).filter(|other| !named.contains(&Some(*other)));
            schema.fields.extend(others.map(|other| copy(&input.fields[other])));
            schema.open = input.open;
        } else if let Some(ty) = column.ty.or(known.map(|known| input.fields[known].ty)) {
            schema.fields.extend(problems.keep(column.field(ty)));
        } else if input.open {
            schema.open = true;
        } else {
            let message = format!("`{name}` is not in the input, so it needs a type");
            problems.add(column.name.whole_problem(message).help(suggestion(name, input.names())));
        }
    }
    problems.into_result().map(|()| schema)
}

/// What a trial run of the script's top level shows.
struct Study {
    /// With the script loaded, unless the trial failed.
    engine: Option<Engine>,
    /// The input columns that `row` may look at.
    shown: Vec<usize>,
    is_stateless: bool,
}

impl Study {
    fn of(program: &Program, input: &Schema) -> Result<Study, Problem> {
        let engine = Engine::new(program).map_err(|why| program.problem(why))?;
        let all = (0..input.fields.len()).collect();
        if engine.trial(|| engine.load(program)).is_none() {
            // It may be slow, or need values that `check` lacks. The run will tell.
            Engine::check(program)?;
            return Ok(Study { engine: None, shown: all, is_stateless: false });
        }
        let row = row_function(&engine, program).map_err(|why| program.problem(why))?;
        let (source, names) = (program.source.as_str(), Vec::from_iter(input.names()));
        let shown = engine.trial(|| engine.call_source(include_str!("js/reads.js"), (row, names)));
        let is_stateless = engine.trial(|| {
            let given: Js = engine.helper("givenNames", ())?;
            engine.call_source(include_str!("js/stateless.js"), (source, given))
        });
        let is_stateless = is_stateless == Some(true);
        Ok(Study { engine: Some(engine), shown: shown.unwrap_or(all), is_stateless })
    }
}

fn row_function(engine: &Engine, program: &Program) -> Result<rquickjs::Function<'static>> {
    engine
        .function("row")
        .ok_or_else(|| format!("{} defines no `function row(input)`", program.name))
}

struct Script {
    program: Program,
    input: Schema,
    output: Schema,
    /// The columns that are shown to the script, or that pass by it.
    reads: Vec<usize>,
    study: Study,
    is_lead: bool,
    tolerant: bool,
    rows: Option<Rows>,
}

impl Script {
    fn fingerprint(&self) -> Vec<u8> {
        let mut hasher = DefaultHasher::new();
        self.program.source.hash(&mut hasher);
        hasher.finish().to_le_bytes().into()
    }

    fn rows(&self) -> Result<&Rows> {
        Ok(self.rows.as_ref().ok_or("it is not open")?)
    }

    fn columns(&self, batch: &Batch) -> Vec<Option<Column>> {
        let mut columns = vec![None; self.input.fields.len()];
        self.reads.iter().for_each(|read| columns[*read] = Some(batch.column(*read as u32)));
        columns
    }
}

impl Stage for Script {
    fn start(&mut self) -> Result<Vec<u8>> {
        self.is_lead = true;
        Ok(self.fingerprint())
    }

    fn open(&mut self, opening: Opening) -> Result<()> {
        if opening.note != self.fingerprint() {
            return Err(format!("{} changed while the job ran", self.program.name));
        }
        let is_loaded = self.study.engine.is_some();
        let engine = self.study.engine.take().map_or_else(|| Engine::new(&self.program), Ok)?;
        // Every worker runs the top level, but the log hears of it once.
        engine.open_console(self.is_lead);
        if !is_loaded {
            engine.load(&self.program)?;
        }
        let row = row_function(&engine, &self.program)?;
        self.rows = Some(Rows::new(engine, row, &self.input, &self.study.shown, &self.output)?);
        self.tolerant = opening.tolerant;
        Ok(())
    }

    fn push(&mut self, _: u32, batch: Batch) -> Result<()> {
        let (rows, columns, count) = (self.rows()?, self.columns(&batch), batch.rows());
        let (mut page, mut origins, mut bad) = (Page::new(&self.output.fields), vec![], vec![]);
        for row in 0..count {
            match rows.run(Given { columns: &columns, row: row as usize }, &mut page) {
                Ok(()) => origins.resize(page.rows(), row),
                Err(Failure::Limit(message)) => return Err(message),
                Err(Failure::Thrown(reason)) => bad.push(BadValue { row, reason }),
            }
            if !self.tolerant && !bad.is_empty() {
                break;
            }
            if page.size() > PAGE_BYTES {
                let full = std::mem::replace(&mut page, Page::new(&self.output.fields));
                emit(0, full.into_batch(Some(&batch.select(&std::mem::take(&mut origins)))))?;
            }
        }
        reject_rows(&batch, bad)?;
        emit(0, page.into_batch(Some(&batch.select(&origins))))
    }

    fn end(&mut self, _: u32) -> Result<()> {
        let mut page = Page::new(&self.output.fields);
        self.rows()?.end(&mut page)?;
        emit(0, page.into_batch(None))
    }
}
