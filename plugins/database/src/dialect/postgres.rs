//! PostgreSQL.

use restage_sdk::data::DataType;

use super::{Dialect, STANDARD_SAVEPOINT, Snapshot, Staging, delete_in, update_from};
use crate::script::Syntax;

const SYNTAX: Syntax = Syntax {
    escape_strings: true,
    dollar_quotes: true,
    nested_comments: true,
    return_ends_comment: true,
    ..Syntax::STANDARD
};

const BEGIN_READING: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";
/// With poor statistics, the planner might scan the whole table for each range.
const BY_RANGE: &str = "SET LOCAL enable_seqscan = off";

pub const POSTGRES: Dialect = Dialect {
    name: "postgres",
    syntax: SYNTAX,
    quotes: ('"', '"'),
    placeholder: |number| format!("${number}"),
    has_schemas: true,
    fold: str::to_ascii_lowercase,
    ignores_case: false,
    longest_name: 63,
    type_name: |field| match field.ty {
        DataType::Tinyint => "smallint".into(),
        DataType::Double => "double precision".into(),
        DataType::Varbinary => "bytea".into(),
        ty if ty.is_text() && ty.max_length().is_none_or(|length| length > 10 << 20) => {
            "text".into()
        }
        ty => ty.to_string(),
    },
    key_types: None,
    creates_aside: false,
    begin: "BEGIN",
    truncate: "TRUNCATE TABLE",
    adds_key_later: true,
    keep_identity: " OVERRIDING SYSTEM VALUE",
    move_sequence: Some(|sequence, table, column| {
        format!(
            "SELECT setval({}, last) FROM (SELECT max({column}) AS last FROM {table}) t, {sequence} \
             WHERE last >= last_value",
            SYNTAX.literal(sequence)
        )
    }),
    staging: Staging {
        table: "pg_temp.restage_rows",
        create: "CREATE TEMPORARY TABLE",
        drop: "DROP TABLE",
        is_read_once: false,
        row_number: "bigint GENERATED ALWAYS AS IDENTITY (CACHE 100000)",
        analyze: Some("ANALYZE pg_temp.restage_rows"),
        update: update_from,
        delete: delete_in,
        shows_refused_row: true,
    },
    savepoint: STANDARD_SAVEPOINT,
    snapshot: Some(Snapshot {
        begin: |table| {
            vec![
                BEGIN_READING.into(),
                format!("LOCK TABLE {table} IN ACCESS SHARE MODE"),
                BY_RANGE.into(),
            ]
        },
        export: "SELECT pg_export_snapshot()",
        // Waiting would be for ever behind someone who waits for the first session's lock.
        import: |table, id| {
            vec![
                BEGIN_READING.into(),
                format!("SET TRANSACTION SNAPSHOT {}", SYNTAX.literal(id)),
                format!("LOCK TABLE {table} IN ACCESS SHARE MODE NOWAIT"),
                BY_RANGE.into(),
            ]
        },
        range: "ctid >= $1 AND ctid < $2",
        place: |page| format!("({},0)", page.unwrap_or(u32::MAX.into())),
    }),
};
