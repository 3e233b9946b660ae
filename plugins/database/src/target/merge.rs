//! The write modes, each as a few statements on the whole set of rows.
//!
//! Where a key repeats, the result is what row-by-row order would give: the first row is the new
//! one for `insert_new`, and otherwise the last row wins. A NULL key matches nothing.

use restage_sdk::Result;
use restage_sdk::data::{DataType, Field, Schema, suggestion};
use restage_sdk::sql::{Destination, LoadColumn, Table, TableColumn};

use super::table::{Prepared, definition};
use super::writing::Route;
use crate::connected::plain;
use crate::dialect::{Dialect, Merge};
use crate::names::shown;
use crate::settings::{Settings, WriteMode};

/// The staging table's column that numbers its rows.
const ROW: &str = "restage_row";

/// A column of the table that the input has.
struct Pair<'a> {
    column: &'a TableColumn,
    source: usize,
    is_key: bool,
}

/// `at_once` says that all rows go in with one load.
pub fn route(
    dialect: &Dialect,
    settings: &Settings,
    input: &Schema,
    Prepared { table, is_new, add_key }: Prepared,
    at_once: bool,
) -> Result<Route> {
    let (mode, name) = (settings.write_mode.unwrap_or_default(), dialect.table(&table.name));
    let mut pairs = pair(&table, input)?;
    if mode != WriteMode::Insert {
        mark_keys(&mut pairs, &table, input, settings.keys.as_deref())?;
    }
    pairs.retain(|pair| pair.is_key || !pair.column.generated && mode != WriteMode::Delete);
    if pairs.is_empty() {
        return Err(format!("the input has no column that {} takes", shown(&table.name)));
    }
    let column = |pair: &Pair| LoadColumn {
        name: dialect.quote(&pair.column.name),
        source: pair.source as u32,
        input: input.fields[pair.source].clone(),
    };
    let columns = pairs.iter().map(column).collect();
    let mut route = if mode == WriteMode::Insert && table.loadable {
        Route::direct(Destination::Table((name.clone(), is_new && at_once)), columns)
    } else {
        staged(dialect, mode, &name, &pairs, columns)
    };
    route.closing.extend(add_key);
    if let Some(move_sequence) = dialect.move_sequence
        && !matches!(mode, WriteMode::Update | WriteMode::Delete)
    {
        route.closing.extend(pairs.iter().filter_map(|Pair { column, .. }| {
            Some(plain(move_sequence(
                column.sequence.as_ref()?,
                &name,
                &dialect.quote(&column.name),
            )))
        }));
    }
    Ok(route)
}

fn pair<'a>(table: &'a Table, input: &Schema) -> Result<Vec<Pair<'a>>> {
    let own = Schema::new(
        table.columns.iter().map(|column| Field::new(&column.name, DataType::TEXT)).collect(),
    );
    let (mut pairs, mut fed_by) = (Vec::new(), vec![None; own.fields.len()]);
    for (source, name) in input.names().enumerate() {
        let at = own.find(name).ok_or_else(|| {
            format!(
                "{} has no column `{name}`; {}",
                shown(&table.name),
                suggestion(name, own.names())
            )
        })?;
        let column = &table.columns[at];
        if let Some(other) = fed_by[at].replace(name) {
            return Err(format!(
                "`{other}` and `{name}` would both go into the column `{}`",
                column.name
            ));
        }
        pairs.push(Pair { column, source, is_key: false });
    }
    Ok(pairs)
}

fn mark_keys(
    pairs: &mut [Pair],
    table: &Table,
    input: &Schema,
    keys: Option<&[String]>,
) -> Result<()> {
    let primary: Vec<_> =
        table.key.iter().map(|at| table.columns[*at as usize].name.clone()).collect();
    let keys = keys.unwrap_or(&primary);
    if keys.is_empty() {
        return Err(format!(
            "{} has no primary key; list the columns to match in `keys`",
            shown(&table.name)
        ));
    }
    for key in keys {
        let source =
            input.find(key).ok_or_else(|| format!("the input lacks the key column `{key}`"))?;
        pairs[source].is_key = true;
    }
    Ok(())
}

fn staged(
    dialect: &Dialect,
    mode: WriteMode,
    table: &str,
    pairs: &[Pair],
    columns: Vec<LoadColumn>,
) -> Route {
    let staging = &dialect.staging;
    let name = staging.table;
    let definitions: Vec<_> = pairs.iter().map(|pair| definition(dialect, pair.column)).collect();
    let create = format!(
        "{} {name} ({}, {ROW} {})",
        staging.create,
        definitions.join(", "),
        staging.row_number
    );
    let changes = changes(dialect, mode, table, pairs);
    Route {
        destination: Destination::Table((name.into(), false)),
        columns,
        opening: vec![plain(create)],
        apply: staging.analyze.map(String::from).into_iter().chain(changes).map(plain).collect(),
        clear: vec![plain(format!("{} {name}", dialect.truncate))],
        closing: vec![plain(format!("{} {name}", staging.drop))],
    }
}

/// The statements that apply the staged rows.
fn changes(dialect: &Dialect, mode: WriteMode, table: &str, pairs: &[Pair]) -> Vec<String> {
    let staging = &dialect.staging;
    let each = |holds: fn(&Pair) -> bool, form: fn(String) -> String, between: &str| {
        let names =
            pairs.iter().filter(|pair| holds(pair)).map(|pair| dialect.quote(&pair.column.name));
        names.map(form).collect::<Vec<_>>().join(between)
    };
    let (keys, known) = (
        each(|pair| pair.is_key, |name| name, ", "),
        each(|pair| pair.is_key, |name| format!("{name} IS NOT NULL"), " AND "),
    );
    let others = pairs.iter().filter(|pair| !pair.is_key);
    let mut merge = Merge {
        table: table.into(),
        staged: staging.table.into(),
        matching: each(|pair| pair.is_key, |name| format!("t.{name} = s.{name}"), " AND "),
        others: others.map(|pair| dialect.quote(&pair.column.name)).collect(),
        keys,
    };
    let mut statements = Vec::new();
    if !matches!(mode, WriteMode::Insert | WriteMode::Delete) {
        let (staged, order) =
            (staging.table, if mode == WriteMode::InsertNew { "ASC" } else { "DESC" });
        let place = format!(
            "row_number() OVER (PARTITION BY {} ORDER BY {ROW} {order}) AS restage_place",
            merge.keys
        );
        if staging.is_read_once {
            merge.staged = format!(
                "(SELECT * FROM (SELECT r.*, {place} FROM {staged} r) p WHERE restage_place = 1 OR NOT ({known}))"
            );
        } else {
            statements.push(format!(
                "DELETE FROM {staged} WHERE {ROW} IN (SELECT {ROW} FROM \
                 (SELECT {ROW}, {place} FROM {staged} WHERE {known}) r WHERE restage_place > 1)"
            ));
        }
    }
    let Merge { staged, matching, .. } = &merge;
    let insert = |condition: &str| {
        let names = each(|pair| !pair.column.generated, |name| name, ", ");
        let values = each(|pair| !pair.column.generated, |name| format!("s.{name}"), ", ");
        format!(
            "INSERT INTO {table} ({names}){} SELECT {values} FROM {staged} s{condition} ORDER BY s.{ROW}",
            dialect.keep_identity
        )
    };
    // For NOT EXISTS, SQLite would scan a table that has no index on the keys once for each row.
    let unmatched = each(|pair| pair.is_key, |name| format!("t.{name} IS NULL"), " AND ");
    let insert_new = insert(&format!(" LEFT JOIN {table} t ON {matching} WHERE {unmatched}"));
    let update = (!merge.others.is_empty()).then(|| (staging.update)(&merge));
    match mode {
        WriteMode::Insert => statements.push(insert("")),
        WriteMode::InsertNew => statements.push(insert_new),
        WriteMode::Update => statements.extend(update),
        WriteMode::Upsert => statements.extend(update.into_iter().chain([insert_new])),
        WriteMode::Delete => statements.push((staging.delete)(&merge)),
        WriteMode::DeleteThenInsert => statements.extend([(staging.delete)(&merge), insert("")]),
    }
    statements
}
