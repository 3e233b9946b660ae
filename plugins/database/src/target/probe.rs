//! Finds what would stop a target, and changes nothing.

use restage_sdk::Result;
use restage_sdk::data::Schema;
use restage_sdk::sql::Found;

use super::{merge, table};
use crate::connected::Connected;
use crate::names::Written;
use crate::settings::{Settings, TableAction};

pub fn probe(settings: &Settings, input: &Schema) -> Result<()> {
    let action = settings.table_action.unwrap_or_default();
    // What `before_sql` would do to the table cannot be known.
    let Some(setting) = settings.table.as_ref().filter(|_| settings.before_sql.is_none()) else {
        return Ok(());
    };
    let database = match Connected::open(&settings.connection, false) {
        // A SQLite file that is missing would be made.
        Err(why) if why.contains("cannot open") && action.creates() => return Ok(()),
        opened => opened?,
    };
    match Written::new(setting, database.dialect)?.find(&database)? {
        Found::Missing(_) if action.creates() => Ok(()),
        Found::Missing(_) => Err(table::missing(settings, setting)),
        Found::Table(found) => {
            table::refuse_action(&database, &found, action)?;
            if action == TableAction::Replace || input.open || settings.sql.is_some() {
                return Ok(());
            }
            let prepared = table::Prepared { table: found, is_new: false, add_key: None };
            merge::route(database.dialect, settings, input, prepared, false).map(drop)
        }
    }
}
