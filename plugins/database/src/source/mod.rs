//! Reads a table or a query.
//!
//! The lead takes rows off one session, and the workers decode them. A large table is instead cut
//! into ranges of pages, which the workers read on sessions that share one snapshot.

mod columns;
mod incremental;
mod select;

use restage_sdk::data::{DataType, Schema};
use restage_sdk::sql::{self, Found, Session, Statement, Table};
use restage_sdk::{
    Declaration, Opening, Part, Plan, Planned, Problems, Result, Stage, context, note,
};
use serde::{Deserialize, Serialize};

use crate::connected::{Connected, about, explain, plain};
use crate::dialect::{Dialect, Snapshot};
use crate::names::{Written, shown};
use crate::script::RunVariables::{Bound, Literal};
use crate::settings::{Matching, Settings};
use incremental::Increment;
use select::{Outline, Position, Select};

/// About half a megabyte, which stays in cache on its way through the job.
const RANGE_PAGES: u64 = 64;
/// A smaller table is read before a second session would have been set up.
const LEAST_RANGES: u64 = 16;

pub fn plan(settings: Settings, name: &str, mut problems: Problems) -> Result<Planned, Problems> {
    let declared = columns::declared(&settings, &mut problems);
    problems.into_result()?;
    let schema = columns::foreseen(declared.as_deref());
    let plan = Plan::source(schema.clone()).rejecting(columns::for_rejects(schema));
    let parallel = settings.incremental.is_none();
    Ok(plan.parallel(parallel).run_by(Source {
        settings,
        name: name.into(),
        declared,
        lead: None,
        select: None,
    }))
}

struct Source {
    settings: Settings,
    name: String,
    declared: Option<Vec<Declaration>>,
    lead: Option<Lead>,
    select: Option<Select>,
}

struct Lead {
    database: Connected,
    schema: Schema,
    increment: Option<Increment>,
    /// The rows fetched, or the pages handed out, so far.
    done: u64,
}

#[derive(Serialize, Deserialize)]
enum Piece {
    Fetched {
        ticket: u32,
        before: u64,
    },
    /// Without an end, the rest of the table, which may have grown.
    Pages {
        from: u64,
        to: Option<u64>,
    },
}

impl Source {
    /// The query for every column, and the table if that is what it reads.
    fn everything(&self, database: &Connected) -> Result<(Statement, Option<Table>)> {
        let Some(setting) = &self.settings.table else {
            let sql = self.settings.sql.as_ref().ok_or("it has no `sql`")?;
            // An incremental load puts the query inside another, which has its own placeholders.
            let mode = if self.settings.incremental.is_some() { Literal } else { Bound };
            return Ok((database.script_with(sql, mode)?.only_statement()?, None));
        };
        match Written::new(setting, database.dialect)?.find(database)? {
            Found::Missing(_) => {
                Err(format!("`{}` has no table `{setting}`", self.settings.connection.0))
            }
            Found::Table(table) => {
                let all = format!("SELECT * FROM {}", database.dialect.table(&table.name));
                Ok((plain(all), Some(table)))
            }
        }
    }
}

impl Stage for Source {
    fn start(&mut self) -> Result<Vec<u8>> {
        let settings = &self.settings;
        if context::is_checking() && !settings.only_reads() {
            return Ok(Vec::new());
        }
        let database = Connected::open(&settings.connection, false)?;
        if let Some(before) = &settings.before_sql {
            let script = database.script(before)?;
            if script.leaves_transaction_open {
                return Err("`before_sql` begins a transaction, and does not end it".into());
            }
            database.run_setting("before_sql", &script)?;
        }
        if let Some(after) = &settings.after_sql {
            let script = database.script(after)?.within_transaction("after_sql")?;
            sql::defer(&settings.connection.0, &script.statements).map_err(explain)?;
        }
        let (query, table) = self.everything(&database)?;
        let subject = table.as_ref().map_or("`sql`".into(), |table| shown(&table.name));
        let found = columns::found(
            database.session.query(&query).map_err(about(&subject))?,
            table.as_ref(),
            database.dialect.name,
        )?;
        let by_position = settings.r#match == Some(Matching::Position);
        let (schema, positions) =
            columns::choose(&found, self.declared.as_deref(), by_position, &subject)?;

        let table_name = table.as_ref().map(|table| database.dialect.table(&table.name));
        let increment = Increment::start(
            settings,
            &self.name,
            &database,
            &found,
            &query.text,
            table_name.as_deref(),
        )?;
        // What `before_sql` sets up on this session, another would lack.
        let is_plain = settings.before_sql.is_none() && increment.is_none();
        let pages = table.map_or(0, |table| table.pages);
        let pages = Some(pages).filter(|pages| is_plain && *pages >= LEAST_RANGES * RANGE_PAGES);
        let dialect = database.dialect.name.into();
        self.lead = Some(Lead { database, schema, increment, done: 0 });
        note::write(&Outline { dialect, subject, table: table_name, pages, found, positions })
    }

    fn announce(&mut self) -> Result<Vec<Schema>> {
        Ok(vec![self.lead.as_ref().map_or_else(Schema::unknown, |lead| lead.schema.clone())])
    }

    fn open(&mut self, mut opening: Opening) -> Result<()> {
        let mut output = opening.outputs.pop().ok_or("it has no output")?;
        if opening.tolerant || self.settings.incremental.is_some() {
            output.wanted.fill(true);
        }
        let select = self.select.insert(Select::new(note::read(&opening.note)?, output)?);
        let Some(Lead { database, increment, .. }) = &mut self.lead else { return Ok(()) };
        if select.outline.pages.is_some() {
            return share_snapshot(database, select)
                .map_err(|why| format!("{}: {why}", select.outline.subject));
        }
        let query = match increment {
            Some(increment) => Some(increment.query(select)),
            None => select.is_narrower().then(|| plain(select.sql())),
        };
        if let Some(query) = &query {
            database.session.query(query).map_err(about(&select.outline.subject))?;
        }
        if select.outline.table.is_some() {
            database.show(&query.map_or_else(|| select.sql(), |query| query.text));
        }
        Ok(())
    }

    fn split(&mut self) -> Result<Option<Part>> {
        let (lead, select) =
            self.lead.as_mut().zip(self.select.as_ref()).ok_or("it is not open")?;
        let before = lead.done;
        let piece = match select.outline.pages {
            Some(pages) if before >= pages => return Ok(None),
            Some(pages) => {
                lead.done += RANGE_PAGES;
                context::progress(before, pages);
                Piece::Pages { from: before, to: Some(lead.done).filter(|to| *to < pages) }
            }
            None => match lead
                .database
                .session
                .fetch(&select.types)
                .map_err(about(&select.outline.subject))?
            {
                Some(fetched) => {
                    lead.done += u64::from(fetched.rows);
                    Piece::Fetched { ticket: fetched.ticket, before }
                }
                None => {
                    return lead.increment.take().map_or(Ok(()), Increment::save).map(|()| None);
                }
            },
        };
        Ok(Some(Part { note: note::write(&piece)?, block: None }))
    }

    fn read(&mut self, part: Part) -> Result<()> {
        let select = self.select.as_ref().ok_or("it is not open")?;
        let increment = self.lead.as_mut().and_then(|lead| lead.increment.as_mut());
        match note::read(&part.note)? {
            Piece::Fetched { ticket, before } => {
                select.emit(ticket, Position::After(before), increment)
            }
            Piece::Pages { from, to } => read_pages(select, from, to),
        }
    }
}

fn share_snapshot(database: &Connected, select: &Select) -> Result<()> {
    let snapshot = snapshot(select.dialect)?;
    let table = select.outline.table.as_deref().unwrap_or_default();
    let statements = |texts: Vec<String>| texts.into_iter().map(plain).collect::<Vec<_>>();
    database.execute(&statements((snapshot.begin)(table))).map_err(explain)?;
    let id = database.value(&plain(snapshot.export))?.text.unwrap_or_default();
    database.show(&format!("{} WHERE {}", select.sql(), snapshot.range));
    database.session.lend(&statements((snapshot.import)(table, &id))).map_err(explain)
}

fn snapshot(dialect: &'static Dialect) -> Result<&'static Snapshot> {
    dialect.snapshot.as_ref().ok_or_else(|| format!("{} has no ranges of pages", dialect.name))
}

fn read_pages(select: &Select, from: u64, to: Option<u64>) -> Result<()> {
    let (snapshot, explain) = (snapshot(select.dialect)?, about(&select.outline.subject));
    let place = |page| sql::Value { ty: DataType::TEXT, text: Some((snapshot.place)(page)) };
    let text = format!("{} WHERE {}", select.sql(), snapshot.range);
    let session = Session::borrow().map_err(&explain)?;
    session
        .query(&Statement { text, values: vec![place(Some(from)), place(to)] })
        .map_err(&explain)?;
    while let Some(fetched) = session.fetch(&select.types).map_err(&explain)? {
        select.emit(fetched.ticket, Position::NearPage(from), None)?;
    }
    Ok(())
}
