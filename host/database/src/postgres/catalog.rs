//! Describes a table.

use restage_data::Value;

use super::client::{Client, TextRow};
use super::wire::garbled;
use crate::table::quote;
use crate::{Found, Result, Statement, Table, TableColumn, TableName};

/// A row for each column. The parts that few tables need are behind a `CASE`, to spare the rest.
const COLUMNS: &str = "
SELECT (SELECT nspname FROM pg_catalog.pg_namespace WHERE oid = c.relnamespace), c.relname,
  c.relkind IN ('r', 'p', 'f') AND NOT c.relrowsecurity AND NOT c.relhasrules,
  c.pages,
  CASE WHEN c.relhastriggers THEN (
    SELECT string_agg(format('constraint `%s` of table `%s`', conname, conrelid::regclass), chr(10))
    FROM pg_catalog.pg_constraint
    WHERE confrelid = c.oid AND conrelid <> c.oid AND conparentid = 0) END,
  a.attname, format_type(a.atttypid, a.atttypmod), a.attnotnull, a.attgenerated <> '',
  CASE WHEN a.attcollation NOT IN (0, 100) THEN (
    SELECT format('%s.%I', collnamespace::regnamespace, collname)
    FROM pg_catalog.pg_collation WHERE oid = a.attcollation) END,
  CASE WHEN a.atthasdef OR a.attidentity <> '' THEN (
    SELECT seqrelid::regclass FROM pg_catalog.pg_sequence
    WHERE seqrelid = pg_get_serial_sequence(c.oid::regclass::text, a.attname)::regclass
      AND seqincrement > 0 AND has_table_privilege(seqrelid, 'UPDATE')
      AND has_table_privilege(seqrelid, 'SELECT') AND has_table_privilege(c.oid, 'SELECT')) END,
  CASE WHEN c.relhasindex THEN (
    SELECT array_position(conkey, a.attnum) FROM pg_catalog.pg_constraint
    WHERE conrelid = c.oid AND contype = 'p') END
FROM (
  SELECT *, CASE WHEN relkind = 'r' AND relpersistence <> 't' AND NOT relhassubclass
      AND relam = 2 AND current_setting('server_version_num')::int >= 140000
      AND has_table_privilege(oid, 'SELECT')
    THEN pg_relation_size(oid) / current_setting('block_size')::int END AS pages
  FROM pg_catalog.pg_class
  WHERE oid = (SELECT to_regclass($1)) AND relkind IN ('r', 'p', 'f', 'v', 'm') OFFSET 0
) c JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum";

/// The tables whose names differ from `$1`.`$2` only in case, and then such schemas.
const ALIKE: &str = "
SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
WHERE lower(relname::text COLLATE \"default\") = lower($2) AND relkind IN ('r', 'p', 'f', 'v', 'm')
  AND coalesce(lower(nspname::text COLLATE \"default\") = lower($1), pg_table_is_visible(c.oid))
UNION ALL
SELECT nspname, NULL FROM pg_catalog.pg_namespace WHERE lower(nspname::text COLLATE \"default\") = lower($1)";

fn text(text: Option<&String>) -> Value<'static> {
    text.map_or(Value::Null, |text| Value::Text(text.clone().into()))
}

pub(super) fn describe(client: &mut Client, wanted: &TableName) -> Result<Found> {
    if let Some(table) = exactly(client, wanted)? {
        return Ok(Found::Table(table));
    }
    let values = vec![text(wanted.schema.as_ref()), text(Some(&wanted.name))];
    client.queue_kept("restage_alike", &Statement { text: ALIKE.into(), values })?;
    let (mut tables, mut schemas) = (Vec::new(), Vec::new());
    for row in client.rows()? {
        match <[_; 2]>::try_from(row).map_err(|_| garbled())? {
            [schema, Some(name)] => tables.push(TableName { schema, name }),
            [schema, None] => schemas.push(TableName { schema, name: wanted.name.clone() }),
        }
    }
    if let Some(name) = wanted.choose(tables)?
        && let Some(table) = exactly(client, &name)?
    {
        return Ok(Found::Table(table));
    }
    Ok(Found::Missing(wanted.choose(schemas)?.and_then(|name| name.schema)))
}

fn exactly(client: &mut Client, name: &TableName) -> Result<Option<Table>> {
    let parts: Vec<_> = name.schema.iter().chain([&name.name]).map(|part| quote(part)).collect();
    let values = vec![text(Some(&parts.join(".")))];
    client.queue_kept("restage_columns", &Statement { text: COLUMNS.into(), values })?;
    let (mut table, mut key) = (Table::default(), Vec::new());
    for (position, row) in (0..).zip(client.rows()?) {
        if let Some(place) = add_column(&mut table, row)? {
            key.push((place, position));
        }
    }
    key.sort_unstable();
    table.key = key.into_iter().map(|(_, position)| position).collect();
    // The server cuts a long name short, and may then find another table.
    Ok((table.name.name == name.name).then_some(table))
}

/// Returns the column's place in the primary key.
fn add_column(table: &mut Table, row: TextRow) -> Result<Option<u32>> {
    let [
        schema,
        name,
        loadable,
        pages,
        referrers,
        column,
        native,
        required,
        generated,
        collation,
        sequence,
        place,
    ] = row.try_into().map_err(|_| garbled())?;
    let holds = |truth: Option<String>| truth.as_deref() == Some("t");
    table.name = TableName { schema, name: name.unwrap_or_default() };
    table.loadable = holds(loadable);
    table.pages = pages.and_then(|pages| pages.parse().ok()).unwrap_or(0);
    table.referrers = referrers.iter().flat_map(|all| all.lines()).map(String::from).collect();
    table.columns.push(TableColumn {
        name: column.unwrap_or_default(),
        native: native.unwrap_or_default(),
        collation,
        nullable: !holds(required),
        generated: holds(generated),
        sequence,
    });
    Ok(place.and_then(|place| place.parse().ok()))
}
