//! Reading files whose columns have types of their own, as data sets and Parquet files do.

use crate::data::{BadValue, Column, DataType, Field, Rounding, Schema, Value, suggestion};
use crate::{
    Batch, ColumnSetting, Declaration, Opening, Origin, OutputUse, Piece, Plan, Problems, Result,
    emit_except, files, reject_rows,
};

/// A source's output: the columns that its `columns` setting picks, or else all that it finds.
pub struct Selection {
    declared: Option<Vec<Declaration>>,
    output: OutputUse,
}

/// The files that a source's `path` names, of which there is at least one.
pub fn find(pattern: &str) -> Result<Vec<String>> {
    let found = files::find(pattern)?;
    if found.is_empty() { Err(format!("there is no file {pattern}")) } else { Ok(found) }
}

impl Selection {
    pub fn plan(columns: Option<&[ColumnSetting]>) -> Result<(Selection, Plan), Problems> {
        let mut problems = Problems::default();
        let declared = columns.map(|columns| Declaration::list(columns, "/columns", &mut problems));
        let fields = declared.iter().flatten().map(Declaration::stored_field);
        let fields: Vec<_> = fields.filter_map(|field| problems.keep(field).flatten()).collect();
        problems.into_result()?;
        let open = declared.as_ref().is_none_or(|declared| declared.len() > fields.len());
        let schema = Schema { open, ..Schema::new(fields) };
        let rejects = [("reject_line", DataType::Bigint), ("reject_record", DataType::TEXT)];
        let rejects = Schema::new(rejects.map(|(name, ty)| Field::new(name, ty)).into());
        let plan = Plan::source(schema.clone()).rejecting(rejects).parallel(true);
        Ok((Selection { declared, output: OutputUse { schema, wanted: Vec::new() } }, plan))
    }

    /// The output's schema, given that of the first of the files.
    pub fn announce(&self, files: &[String], mut stored: Schema) -> Result<Schema> {
        if files.len() > 1 {
            stored.key.clear();
            stored.fields.iter_mut().for_each(|field| field.nullable = true);
        }
        let Some(declared) = &self.declared else { return Ok(stored) };
        let field = |declared: &Declaration| {
            let found = &stored.fields[position(&files[0], &stored, &declared.name.text)?];
            Ok(declared.stored_field().ok().flatten().unwrap_or_else(|| Field {
                name: declared.name.text.clone(),
                nullable: found.nullable && !declared.not_null,
                ..found.clone()
            }))
        };
        declared.iter().map(field).collect::<Result<_>>().map(Schema::new)
    }

    pub fn asks_for(&self, name: &str) -> bool {
        let is_it = |column: &Declaration| column.name.text.to_lowercase() == name.to_lowercase();
        self.declared.as_ref().is_none_or(|columns| columns.iter().any(is_it))
    }

    pub fn open(&mut self, mut opening: Opening) {
        self.output = opening.outputs.remove(0);
    }

    pub fn fields(&self) -> &[Field] {
        &self.output.schema.fields
    }

    pub fn is_wanted(&self, field: usize) -> bool {
        self.output.wanted[field]
    }

    /// Where each of the output's columns is among a file's.
    pub fn positions(&self, file: &str, stored: &Schema) -> Result<Vec<usize>> {
        let positions = matching(file, stored, self.fields())?;
        if self.declared.is_none() && stored.fields.len() > positions.len() {
            let extra = (0..).zip(stored.names()).find(|(at, _)| !positions.contains(at));
            return Err(format!(
                "{file} has a column `{}` that the rows before it lack; list the `columns` to read",
                extra.map_or("", |(_, name)| name)
            ));
        }
        for (place, field) in self.fields().iter().enumerate() {
            let (found, expected) = (stored.fields[positions[place]].ty, field.ty);
            let alike = |kind: fn(DataType) -> bool| kind(found) && kind(expected);
            let chosen = self.declared.as_ref().is_some_and(|columns| columns[place].ty.is_some());
            if !(chosen
                || found == expected
                || alike(DataType::is_text)
                || alike(DataType::is_number))
            {
                return Err(format!(
                    "`{}` is {found} in {file} and {expected} before it; give it one type under `columns`",
                    field.name
                ));
            }
        }
        Ok(positions)
    }

    /// Sends on the wanted columns of some rows of a file, and rejects those that are `bad` or do
    /// not fit the output. `first` counts the rows before them.
    pub fn emit(
        &self,
        (file, first): (&str, u64),
        rows: u32,
        stored: Vec<Option<(DataType, Column)>>,
        mut bad: Vec<BadValue>,
    ) -> Result<()> {
        let fitted = stored.iter().zip(self.fields()).map(|(stored, field)| {
            stored.as_ref().and_then(|(ty, column)| fit(column, *ty, field, &mut bad))
        });
        let fitted: Vec<_> = fitted.collect();
        let origin =
            Origin { file: file.into(), line: first + 1, row: first + 1, lines: Vec::new() };
        let rejected =
            if bad.is_empty() { Vec::new() } else { reject(&origin, rows, &stored, bad)? };
        let pieces =
            stored.into_iter().zip(fitted).zip(self.fields()).map(|((stored, fitted), field)| {
                match fitted.or(stored.map(|(_, column)| column)) {
                    Some(column) => Piece::fresh(field.ty, column),
                    None => Piece::Unused,
                }
            });
        let batch = Batch::build(rows, &[], &pieces.collect::<Vec<_>>());
        batch.locate(&origin);
        emit_except(0, batch, &rejected)
    }
}

fn position(holder: &str, schema: &Schema, name: &str) -> Result<usize> {
    let lacks = || format!("{holder} has no column `{name}`; {}", suggestion(name, schema.names()));
    schema.find(name).ok_or_else(lacks)
}

/// Where each of `fields` is in `schema`, with a type that converts to it.
pub fn matching(holder: &str, schema: &Schema, fields: &[Field]) -> Result<Vec<usize>> {
    let find = |(place, field): (usize, &Field)| {
        let in_place = schema.fields.get(place).is_some_and(|found| found.name == field.name);
        let position = if in_place { place } else { position(holder, schema, &field.name)? };
        match schema.fields[position].ty {
            ty if ty.converts_to(field.ty) => Ok(position),
            ty => Err(format!("`{}` is {ty} in {holder}, and cannot be {}", field.name, field.ty)),
        }
    };
    fields.iter().enumerate().map(find).collect()
}

/// Notes each value that the field cannot hold exactly. Gives a new column if it needs one.
pub fn fit(
    column: &Column,
    ty: DataType,
    field: &Field,
    bad: &mut Vec<BadValue>,
) -> Option<Column> {
    if !field.nullable && column.has_nulls() {
        let nulls = (0..column.len() as u32).filter(|row| column.is_null(*row as usize));
        let reason = "it is NULL, and its type is `not null`";
        bad.extend(nulls.map(|row| BadValue { row, reason: reason.into() }.in_column(&field.name)));
    }
    (!column.goes_unchanged(ty, field.ty)).then(|| {
        let (converted, misfits) = column.clone().convert(ty, field.ty, Rounding::Exact);
        bad.extend(misfits.into_iter().map(|misfit| misfit.in_column(&field.name)));
        converted
    })
}

fn reject(
    origin: &Origin,
    rows: u32,
    stored: &[Option<(DataType, Column)>],
    bad: Vec<BadValue>,
) -> Result<Vec<u32>> {
    let mut records = vec![Value::Null; rows as usize];
    for row in bad.iter().map(|value| value.row as usize) {
        let values = stored.iter().flatten().map(|(ty, column)| column.get(*ty, row).to_text());
        let record = serde_json::Value::from(values.collect::<Vec<_>>());
        records[row] = Value::Text(record.to_string().into());
    }
    let lines = (0..rows).map(|row| Value::Int((origin.line + u64::from(row)) as i64));
    let pieces = [
        Piece::fresh(DataType::Bigint, Column::of(DataType::Bigint, lines)),
        Piece::fresh(DataType::TEXT, Column::of(DataType::TEXT, records)),
    ];
    let batch = Batch::build(rows, &[], &pieces);
    batch.locate(origin);
    reject_rows(&batch, bad)
}
