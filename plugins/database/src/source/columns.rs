//! A source's columns: those that the database has, and those that the job asks for.

use restage_sdk::data::{DataType, Field, NativeType, Schema, suggestion};
use restage_sdk::sql::Table;
use restage_sdk::{Declaration, Problems, Result};

use crate::settings::Settings;

pub fn declared(settings: &Settings, problems: &mut Problems) -> Option<Vec<Declaration>> {
    let declared = Declaration::list(settings.columns.as_ref()?, "/columns", problems);
    for column in &declared {
        if column.expr.is_some()
            || column.initial.is_some()
            || column.width.is_some()
            || column.format.is_some()
        {
            let problem =
                column.name.whole_problem("a database's column has only a name and a type");
            problems.add(problem.help("compute it in `sql`, or in a transformer"));
        }
    }
    Some(declared)
}

/// The schema, if it is known without connecting.
pub fn foreseen(declared: Option<&[Declaration]>) -> Schema {
    let field = |column: &Declaration| {
        Some(Field { nullable: !column.not_null, ..Field::new(&column.name.text, column.ty?) })
    };
    let fields = declared.and_then(|declared| declared.iter().map(field).collect());
    fields.map_or_else(Schema::unknown, Schema::new)
}

/// A bad row has NULL for the value that could not be read.
pub fn for_rejects(schema: Schema) -> Schema {
    let fields = schema.fields.into_iter().map(|field| Field { nullable: true, ..field });
    Schema { fields: fields.collect(), key: Vec::new(), open: schema.open }
}

/// A query's fields, with what the catalogue adds if it reads a whole table.
pub fn found(mut fields: Vec<Field>, table: Option<&Table>, dialect: &str) -> Result<Schema> {
    if fields.is_empty() {
        return Err(
            "`sql` gives no columns; a statement that is no query belongs in an sql activity"
                .into(),
        );
    }
    let Some(table) = table else { return Ok(Schema::new(fields)) };
    if !fields.iter().map(|field| &field.name).eq(table.columns.iter().map(|column| &column.name)) {
        return Err("the table's columns changed while it was opened".into());
    }
    for (field, column) in fields.iter_mut().zip(&table.columns) {
        field.nullable = column.nullable;
        field.native = Some(NativeType { dialect: dialect.into(), name: column.native.clone() });
    }
    Ok(Schema { fields, key: table.key.clone(), open: false })
}

/// The output's schema, and the position of each of its fields among those found.
pub fn choose(
    found: &Schema,
    declared: Option<&[Declaration]>,
    by_position: bool,
    subject: &str,
) -> Result<(Schema, Vec<usize>)> {
    let all = 0..found.fields.len();
    let Some(declared) = declared else { return Ok((found.clone(), all.collect())) };
    let position = |(at, column): (usize, &Declaration)| match &column.name.text {
        _ if column.is_rest() => Ok(None),
        _ if by_position && all.contains(&at) => Ok(Some(at)),
        _ if by_position => Err(format!("{subject} has only {} columns", all.end)),
        name => found.find(name).map(Some).ok_or_else(|| {
            format!("{subject} has no column `{name}`; {}", suggestion(name, found.names()))
        }),
    };
    let named = declared.iter().enumerate().map(position).collect::<Result<Vec<_>>>()?;
    let (mut fields, mut positions) = (Vec::new(), Vec::new());
    for (column, at) in declared.iter().zip(&named) {
        let Some(at) = *at else {
            let others = all.clone().filter(|at| !named.contains(&Some(*at)));
            fields.extend(others.clone().map(|at| found.fields[at].clone()));
            positions.extend(others);
            continue;
        };
        fields.push(retyped(&found.fields[at], column));
        positions.push(at);
    }
    let place =
        |key: &u32| positions.iter().position(|at| *at == *key as usize).map(|at| at as u32);
    let key = found.key.iter().map(place).collect::<Option<_>>().unwrap_or_default();
    Ok((Schema { fields, key, open: false }, positions))
}

fn retyped(own: &Field, column: &Declaration) -> Field {
    let ty = column.ty.unwrap_or(own.ty);
    // A decimal's text can be NaN, and still belongs in a column of the same type.
    let keeps_native =
        ty == own.ty || ty == DataType::TEXT && matches!(own.ty, DataType::Decimal(_));
    Field {
        name: column.name.text.clone(),
        ty,
        nullable: own.nullable && !column.not_null,
        native: own.native.clone().filter(|_| keeps_native),
    }
}
