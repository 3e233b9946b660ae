//! Runs a [`Transform`](crate::Transform) or a [paged source](crate::paged_source) in an ordinary
//! unit test, with no WebAssembly and no host. Values go in and come out as text, NULL as `NULL`.

use std::any::Any;

use crate::data::{Column, Field, Rounding, Schema, Value, text};
use crate::rows::source::Pages;
use crate::rows::transform::Running;
use crate::{
    ColumnSetting, Declaration, Input, Piece, Problems, Request, Result, StageType, Verbatim,
};

const NULL: &str = "NULL";

/// What a stage gave.
#[derive(Debug)]
pub struct Output {
    pub schema: Schema,
    pub rows: Vec<Vec<String>>,
    /// The reason for each bad row.
    pub rejects: Vec<String>,
}

/// `settings` is JSON, and a column is such as `"id integer"`. A source is given no columns.
/// The error is what `restage check` would report, or what would fail the job.
pub fn run<T: StageType>(settings: &str, columns: &[&str], rows: &[&[&str]]) -> Result<Output> {
    let schema = schema(columns).map_err(messages)?;
    let given = parse(&schema, rows)?;
    let input = Input { setting: "input".into(), link: "given".into(), schema };
    let request = Request {
        type_name: T::NAME.into(),
        name: "tested".into(),
        settings: settings.into(),
        inputs: Vec::from_iter((!columns.is_empty()).then_some(input)),
        is_read: true,
    };
    let settings = crate::export::settings::<T>(settings).map_err(|problem| problem.message)?;
    let mut planned = settings.plan(&request).map_err(messages)?;
    let schema = planned.plan.outputs.pop().ok_or("the stage has no output")?.schema;
    let mut output = Output { schema, rows: Vec::new(), rejects: Vec::new() };
    let stage: &mut dyn Any = planned.stage.as_mut();
    if let Some(transform) = stage.downcast_mut::<Running>() {
        output.transform(transform, &given, rows.len())?;
    } else {
        output.read(stage.downcast_mut().ok_or("only the host can run this kind of stage")?)?;
    }
    Ok(output)
}

impl Output {
    fn transform(&mut self, stage: &mut Running, given: &[Column], rows: usize) -> Result<()> {
        let done = stage.apply(rows, |column| given[column].clone())?;
        let kept = crate::rows_except(rows as u32, &done.left_out);
        let pieces = stage.pieces(done.written).into_iter().enumerate();
        let columns = pieces.map(|(position, piece)| match piece {
            Piece::Fresh((ty, column)) => column.validate(ty, rows).map(|()| column),
            _ => Ok(given[position].clone()),
        });
        self.add(&columns.collect::<Result<Vec<_>>>()?, kept.iter().map(|row| *row as usize));
        self.rejects.extend(done.bad.into_iter().map(|bad| bad.reason));
        Ok(())
    }

    fn read(&mut self, source: &mut Pages) -> Result<()> {
        while let Some(page) = source.next()? {
            self.add(&page.columns, 0..page.rows());
            self.rejects.extend(page.bad.into_iter().map(|(_, reason)| reason));
        }
        Ok(())
    }

    fn add(&mut self, columns: &[Column], rows: impl Iterator<Item = usize>) {
        self.rows.extend(rows.map(|row| {
            let cells = columns.iter().zip(&self.schema.fields);
            cells.map(|(column, field)| column.get(field.ty, row).to_string()).collect()
        }));
    }
}

fn schema(columns: &[&str]) -> Result<Schema, Problems> {
    let lines = columns.iter().map(|line| ColumnSetting::Line(Verbatim(line.to_string())));
    Declaration::fields(&lines.collect::<Vec<_>>(), "/columns").map(Schema::new)
}

fn parse(schema: &Schema, rows: &[&[&str]]) -> Result<Vec<Column>> {
    let column = |(position, field): (usize, &Field)| {
        let values = rows.iter().map(|row| match row.get(position) {
            Some(&NULL) => Ok(Value::Null),
            Some(cell) => text::parse(cell, field.ty, Rounding::Exact),
            None => Err(format!("the row {row:?} has no value for `{}`", field.name)),
        });
        Ok(Column::of(field.ty, values.collect::<Result<Vec<_>>>()?))
    };
    schema.fields.iter().enumerate().map(column).collect()
}

fn messages(problems: Problems) -> String {
    problems.0.into_iter().map(|problem| problem.message).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use schemars::JsonSchema;
    use serde::Deserialize;

    use super::*;
    use crate::data::{DataType, Values};
    use crate::{Planned, Transform, paged_source};

    #[derive(Deserialize, JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Sample {
        Totals,
        Doubles,
        Counts,
    }

    impl StageType for Sample {
        const NAME: &str = "sample";

        fn plan(self, request: &Request) -> Result<Planned, Problems> {
            if let Sample::Counts = self {
                let mut next = 126;
                return Ok(paged_source(
                    request,
                    vec![Field::new("n", DataType::Tinyint)],
                    move |page| {
                        next += 1;
                        page.push([Value::Int(next)])
                            .unwrap_or_else(|why| page.reject(next.to_string(), why));
                        Ok(next < 128)
                    },
                )?);
            }
            let mut stage = Transform::new(request)?;
            let (n, result) = (stage.read("", "n")?, stage.write("result", DataType::Tinyint));
            let mut total = 0;
            Ok(match self {
                Sample::Totals => stage.each_row_in_order(move |row| {
                    match row.get(n) {
                        Value::Int(0) => row.skip(),
                        Value::Int(n) => {
                            total += n;
                            row.set(result, total)?
                        }
                        _ => {}
                    }
                    Ok(())
                }),
                _ => stage.each_batch(|read| match &read[0].values {
                    Values::Int(all) => {
                        Ok(vec![Values::Int(all.iter().map(|n| 2 * n).collect()).into()])
                    }
                    _ => Err("`n` is no integer".into()),
                }),
            })
        }
    }

    #[test]
    fn rows_are_kept_skipped_or_rejected() {
        let rows: &[&[&str]] = &[&["1"], &["0"], &["NULL"], &["2"], &["200"]];
        let output = run::<Sample>("\"totals\"", &["N integer"], rows).unwrap();
        assert_eq!(output.schema.to_string(), "N integer, result tinyint");
        assert_eq!(output.rows, [["1", "1"], ["NULL", "NULL"], ["2", "3"]]);
        assert!(output.rejects[0].contains("`result`") && output.rejects[0].contains("203"));
    }

    #[test]
    fn whole_columns_and_pages_work_too() {
        assert_eq!(
            run::<Sample>("\"doubles\"", &["n bigint"], &[&["4"]]).unwrap().rows,
            [["4", "8"]]
        );
        let output = run::<Sample>("\"counts\"", &[], &[]).unwrap();
        assert_eq!((output.rows.concat(), output.rejects.len()), (vec!["127".into()], 1));
        assert!(
            run::<Sample>("\"totals\"", &["m date"], &[]).unwrap_err().contains("no column `n`")
        );
    }
}
