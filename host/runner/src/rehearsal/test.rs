//! Runs one test. Rows that it gives come from a `row_generator`, named as the link they replace.

use std::sync::Arc;

use anyhow::Result;
use restage_data::{DataType, Field, Rounding, Schema, suggestion, text};
use restage_engine::{Job, Outline, Stage};
use restage_project::testing::{Given, Row, Test, Written};
use restage_project::{Diagnostic, Mistakes};
use serde_json::json;

use super::{Difference, Rehearsal, Rows};
use crate::{Control, Request, Runner};

pub enum Verdict {
    Passed,
    /// The job failed, or did not fail as it should.
    Failed(String),
    Differs(Vec<Difference>),
}

impl Runner {
    /// An error means that the test or its job has a mistake.
    pub fn test(self: &Arc<Self>, test: &Test, control: &Control) -> Result<Verdict, Mistakes> {
        let place = |at: &Written, error: anyhow::Error| {
            let mut mistakes = Mistakes::from(error);
            for mistake in &mut mistakes.0 {
                mistake.place.get_or_insert_with(|| (test.source.clone(), at.span.clone()));
            }
            mistakes
        };
        self.check(&test.job.text).map_err(|mistakes| place(&test.job, mistakes.into()))?;
        let (flow, parameters, env) =
            (test.job.text.clone(), test.parameters.clone(), test.env.clone());
        let request = Request { flow, parameters, env, ..Request::default() };
        let (rehearsal, context, mut job) = Rehearsal::of(self, &request, &control.flow)
            .map_err(|error| place(&test.name, error))?;
        let outlines = restage_engine::outline(&context, &job);
        let targets = job.stages.iter().zip(&outlines).filter(|(_, outline)| outline.writes);
        let mut links: Vec<_> = match test.fails {
            Some(_) => targets.map(|(stage, _)| stage.name.clone()).collect(),
            None => test.expected.iter().map(|(link, _)| link.text.clone()).collect(),
        };
        if links.is_empty() {
            links.extend(job.stages.last().map(|stage| stage.name.clone()));
        }
        give(test, &mut job, &outlines)?;
        let links: Vec<_> = links.iter().map(String::as_str).collect();
        let ran = rehearsal.rows(&context, &job, &links, None).map_err(|e| place(&test.name, e))?;
        Ok(match (ran, &test.fails) {
            (Err(error), Some(text)) if error.to_string().contains(text) => Verdict::Passed,
            (Err(error), Some(text)) => {
                Verdict::Failed(format!("the job failed, but not with \"{text}\": {error}"))
            }
            (Err(error), None) => Verdict::Failed(format!("the job failed: {error}")),
            (Ok(_), Some(text)) => Verdict::Failed(format!("the job did not fail with \"{text}\"")),
            (Ok(rows), None) => {
                let links = test.expected.iter().zip(rows);
                let found = links.map(|(expected, rows)| compare(&rehearsal, test, expected, rows));
                let found: Vec<_> =
                    found.filter_map(Result::transpose).collect::<Result<_, _>>()?;
                if found.is_empty() { Verdict::Passed } else { Verdict::Differs(found) }
            }
        })
    }
}

/// Puts what the test gives in the place of the job's own sources.
fn give(test: &Test, job: &mut Job, outlines: &[Outline]) -> Result<(), Diagnostic> {
    let is_given = |name: &str| test.given.iter().any(|(link, _)| link.text == name);
    if let Some((link, _)) = test.types.iter().find(|(link, _)| !is_given(&link.text)) {
        return Err(test.mistake(link, format!("no rows are given for `{}`", link.text)));
    }
    let fed = || outlines.iter().enumerate().filter(|(_, outline)| !outline.writes);
    let links =
        || fed().flat_map(|(stage, outline)| outline.links.iter().map(move |link| (stage, link)));
    for (link, given) in &test.given {
        let found = links().find(|(_, (name, _))| *name == link.text).ok_or_else(|| {
            let help = suggestion(&link.text, links().map(|(_, (name, _))| name.as_str()));
            test.mistake(link, format!("no link `{}` can be given rows", link.text)).with_help(help)
        });
        let (stage, (_, schema)) = found?;
        let is_main = job.stages[stage].name == link.text;
        match given {
            Given::File(path) => match job.stages[stage].settings.get_mut("path") {
                Some(own) if is_main => *own = path.as_str().into(),
                _ => {
                    let message = format!("`{}` reads no file, so list its rows", link.text);
                    return Err(test.mistake(link, message));
                }
            },
            Given::Rows(rows) if is_main => {
                job.stages[stage] = generator(test, link, schema, rows)?;
                for (name, schema) in
                    outlines[stage].links.iter().filter(|(name, _)| !is_given(name))
                {
                    let other = Written { text: name.clone(), ..link.clone() };
                    job.stages.extend(generator(test, &other, schema, &[]));
                }
            }
            Given::Rows(rows) => job.stages.push(generator(test, link, schema, rows)?),
        }
    }
    Ok(())
}

fn generator(
    test: &Test,
    link: &Written,
    planned: &Schema,
    rows: &[Row],
) -> Result<Stage, Diagnostic> {
    let mut schema = planned.clone();
    let types = test.types.iter().filter(|(name, _)| name.text == link.text);
    let typed = types.flat_map(|(_, types)| types).map(|(name, ty)| (name, Some(*ty)));
    for (name, ty) in typed.chain(rows.iter().flatten().map(|(name, _)| (name, None))) {
        if schema.open && schema.find(&name.text).is_none() {
            schema.fields.push(Field::new(&name.text, DataType::TEXT));
        }
        let position = position(test, &link.text, &schema, name)?;
        schema.fields[position].ty = ty.unwrap_or(schema.fields[position].ty);
    }
    if schema.fields.is_empty() {
        let mistake = test.mistake(link, format!("the columns of `{}` are not known", link.text));
        return Err(
            mistake.with_help(format!("list them: types.{} = {{ id = \"bigint\" }}", link.text))
        );
    }
    let cells = cells(test, &link.text, &schema, rows)?;
    let column = |(position, field): (usize, &Field)| {
        let values: Vec<_> = cells.iter().map(|row| &row[position]).collect();
        // A test need only give the columns that matter to it.
        let not_null = !field.nullable && values.iter().all(|value| value.is_some());
        let ty = format!("{}{}", field.ty, if not_null { " not null" } else { "" });
        let values = Some(values).filter(|values| !values.is_empty());
        json!({ "name": field.name, "type": ty, "values": values })
    };
    let columns: Vec<_> = schema.fields.iter().enumerate().map(column).collect();
    Ok(Stage {
        name: link.text.clone(),
        type_name: "row_generator".into(),
        settings: json!({ "rows": rows.len(), "columns": columns }),
        ..Stage::default()
    })
}

fn position(test: &Test, link: &str, schema: &Schema, name: &Written) -> Result<usize, Diagnostic> {
    schema.find(&name.text).ok_or_else(|| {
        let mistake = test.mistake(name, format!("`{link}` has no column `{}`", name.text));
        mistake.with_help(suggestion(&name.text, schema.names()))
    })
}

/// Each row with a cell for every column, spelled as its type spells it.
fn cells(
    test: &Test,
    link: &str,
    schema: &Schema,
    rows: &[Row],
) -> Result<Vec<Vec<Option<String>>>, Diagnostic> {
    let row = |row: &Row| {
        let mut cells = vec![None; schema.fields.len()];
        let mut named = vec![false; schema.fields.len()];
        for (name, value) in row {
            let position = position(test, link, schema, name)?;
            if std::mem::replace(&mut named[position], true) {
                return Err(test.mistake(name, format!("this row names `{}` twice", name.text)));
            }
            if let Some(value) = value {
                let parsed = text::parse(&value.text, schema.fields[position].ty, Rounding::Exact);
                cells[position] = parsed.map_err(|why| test.mistake(value, why))?.to_text();
            }
        }
        Ok(cells)
    };
    rows.iter().map(row).collect()
}

fn compare(
    rehearsal: &Rehearsal,
    test: &Test,
    (link, expected): &(Written, Vec<Row>),
    Rows { schema, cells: got, .. }: Rows,
) -> Result<Option<Difference>, Diagnostic> {
    let mut named = vec![expected.is_empty(); schema.fields.len()];
    for (name, _) in expected.iter().flatten() {
        named[position(test, &link.text, &schema, name)?] = true;
    }
    let only_named = |row: Vec<Option<String>>| {
        let cells = row.into_iter().zip(&named).filter(|(_, named)| **named);
        cells.map(|(text, _)| Some(rehearsal.secrets.mask(&text?).into())).collect()
    };
    let expected =
        cells(test, &link.text, &schema, expected)?.into_iter().map(only_named).collect();
    let rows = (expected, got.into_iter().map(only_named).collect());
    let fields = schema.fields.into_iter().zip(&named).filter(|(_, named)| **named);
    Ok(Difference::find(&link.text, fields.map(|(field, _)| field).collect(), rows, test.any_order))
}
