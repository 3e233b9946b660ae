//! Between the records of `wit/sql.wit` and the drivers' own.

use anyhow::{Result, anyhow};
use restage_data::{Rounding, Value, text};
use restage_database::{Destination, Failure, Found, Statement, Table, TableColumn, TableName};

use super::desk::Load;
use crate::bindings::restage::plugin::sql as wit;

/// An error of the host's own has the SQLSTATE of a general error.
pub(super) fn failure(error: &anyhow::Error, load: Option<&Load>) -> wit::Failure {
    let own = error.downcast_ref::<Failure>();
    let parts = error.chain().map(|cause| match cause.downcast_ref::<Failure>() {
        Some(failure) => failure.message.clone(),
        None => cause.to_string(),
    });
    wit::Failure {
        state: own.map_or("HY000", |failure| &failure.state).into(),
        message: parts.collect::<Vec<_>>().join(": "),
        place: own.zip(load).and_then(|(failure, load)| load.place(failure)),
    }
}

pub(super) fn statement(statement: wit::Statement) -> Result<Statement> {
    let value = |value: &wit::Value| match &value.text {
        Some(given) => text::parse(given, value.ty, Rounding::Exact).map(Value::into_owned),
        None => Ok(Value::Null),
    };
    let values = statement.values.iter().map(value).collect::<Result<_, _>>();
    Ok(Statement { text: statement.text, values: values.map_err(|why| anyhow!(why))? })
}

pub(super) fn statements(statements: Vec<wit::Statement>) -> Result<Vec<Statement>> {
    statements.into_iter().map(statement).collect()
}

impl From<wit::TableName> for TableName {
    fn from(wit::TableName { schema, name }: wit::TableName) -> TableName {
        TableName { schema, name }
    }
}

impl From<wit::Destination> for Destination {
    fn from(destination: wit::Destination) -> Destination {
        match destination {
            wit::Destination::Table((name, fresh)) => Destination::Table { name, fresh },
            wit::Destination::Statement(sql) => Destination::Statement(sql),
        }
    }
}

impl From<Found> for wit::Found {
    fn from(found: Found) -> wit::Found {
        let column = |TableColumn { name, native, collation, nullable, generated, sequence }| {
            wit::TableColumn { name, native, collation, nullable, generated, sequence }
        };
        match found {
            Found::Missing(schema) => wit::Found::Missing(schema),
            Found::Table(Table { name, columns, key, referrers, loadable, pages }) => {
                let name = wit::TableName { schema: name.schema, name: name.name };
                let columns = columns.into_iter().map(column).collect();
                wit::Found::Table(wit::Table { name, columns, key, referrers, loadable, pages })
            }
        }
    }
}
