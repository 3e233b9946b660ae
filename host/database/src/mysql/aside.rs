//! Creates and replaces tables within a job, although here DDL commits.
//!
//! A new table is made under another name by another connection, and filled in the job's
//! transaction. One `RENAME` after the commit puts all such tables in place. If that is cut off,
//! the receipt has what is needed to do it later.

use super::client::Client;
use super::{Settings, quote_table};
use crate::{Failure, Result, TableName, marker};

const PREFIX: &str = "restage_new_";
/// MariaDB's or MySQL's, under which keys that differ only in spaces at the end stay apart.
const EXACT_COLLATION: &str = "SELECT collation_name FROM information_schema.collations \
    WHERE collation_name IN ('utf8mb4_nopad_bin', 'utf8mb4_0900_bin')";
const NO_SUCH_TABLE: &str = "42S02";

#[derive(Clone)]
pub(super) struct Aside {
    name: TableName,
    /// It is in the table's name, and is committed with the table's rows.
    marker: String,
}

impl Aside {
    fn stand_in(&self) -> TableName {
        TableName { name: format!("{PREFIX}{}", self.marker), ..self.name.clone() }
    }

    /// The user's statement would find the old table, or none.
    pub fn refuse_mention(&self, sql: &str) -> Result<()> {
        let words_of = |text: &str| -> Vec<_> {
            let words = text.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c));
            words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
        };
        let (words, wanted) = (words_of(sql), words_of(&self.name.name));
        let is_generated = sql.contains(PREFIX)
            || sql.contains("restage_rows")
            || sql.ends_with("SAVEPOINT restage");
        if !is_generated
            && !wanted.is_empty()
            && words.windows(wanted.len()).any(|run| run == wanted)
        {
            return Err(self.not_there_yet());
        }
        Ok(())
    }

    pub fn refuse_table(&self, table: &TableName) -> Result<()> {
        if self.name.name.eq_ignore_ascii_case(&table.name) {
            Err(self.not_there_yet())
        } else {
            Ok(())
        }
    }

    fn not_there_yet(&self) -> Failure {
        Failure::general(format!(
            "MySQL gives the new table `{}` its name only once the job has succeeded; use it in a later job or activity, \
             or write the old one with table_action = \"truncate\"",
            self.name
        ))
    }
}

pub(super) fn create(client: &mut Client, name: TableName, definition: &str) -> Result<TableName> {
    if !client.transaction.as_ref().is_some_and(|transaction| transaction.can_mark) {
        return Err(Failure::new(
            "42000",
            format!(
                "making a table needs the right to make and write the table {} too",
                marker::TABLE
            ),
        ));
    }
    let aside = Aside { name, marker: marker::new() };
    let stand_in = aside.stand_in();
    // The lock tells other jobs that the table is not left over, for as long as this one lives.
    client.select::<Option<i64>>("SELECT get_lock(?, 0)", (&stand_in.name,))?;
    client.run(marker::insert(&aside.marker))?;
    client.transaction.iter_mut().for_each(|transaction| transaction.asides.push(aside.clone()));
    let mut other = Client::connect(&client.settings)?;
    sweep(&mut other).ok();
    let exact: Vec<String> = other.select(EXACT_COLLATION, ())?;
    let collation = exact.first().map_or("utf8mb4_bin", String::as_str);
    other.run(format!(
        "CREATE TABLE {} {definition} ENGINE = InnoDB CHARACTER SET utf8mb4 COLLATE {collation}",
        quote_table(&stand_in)
    ))?;
    Ok(stand_in)
}

/// Drops what killed jobs made and never committed.
fn sweep(client: &mut Client) -> Result<()> {
    let sql = "SELECT table_name FROM information_schema.tables WHERE table_schema = database() \
               AND table_name LIKE 'restage\\_new\\_%' AND is_free_lock(table_name)";
    for name in client.select::<String>(sql, ())? {
        if !was_committed(client, &name[PREFIX.len()..])? {
            client.run(format!("DROP TABLE {}", super::quote(&name)))?;
        }
    }
    Ok(())
}

fn was_committed(client: &mut Client, marker: &str) -> Result<bool> {
    marker::exists(marker, |insert| {
        let inserted = client.run("START TRANSACTION").and_then(|()| client.run(insert));
        client.run("ROLLBACK").and(inserted)
    })
}

/// The receipt is the transaction's marker, and then each new table's marker, schema and name.
pub(super) fn prepare(client: &mut Client) -> Result<String> {
    let transaction =
        client.transaction.as_ref().ok_or_else(|| Failure::general("there is no transaction"))?;
    if !transaction.can_mark {
        return Ok(marker::NONE.into());
    }
    let own = marker::new();
    let tables = transaction.asides.iter().map(|Aside { name, marker }| {
        format!("\0{marker}\0{}\0{}", name.schema.as_deref().unwrap_or_default(), name.name)
    });
    let receipt = format!("{own}{}", tables.collect::<String>());
    client.run(marker::insert(&own))?;
    client.check_transaction().map(|()| receipt)
}

pub(super) fn commit(client: &mut Client) -> Result<()> {
    // From here the new tables may hold committed rows, so only `recover` may drop them.
    let asides =
        client.transaction.take().map(|transaction| transaction.asides).unwrap_or_default();
    client.run("COMMIT")?;
    put_in_place(client, &asides)
}

pub(super) fn recover(client: &mut Client, receipt: &str) -> Result<bool> {
    let parts: Vec<_> = receipt.split('\0').collect();
    let asides = parts[1..].as_chunks().0.iter().map(|&[marker, schema, name]| Aside {
        name: TableName {
            schema: Some(schema.to_owned()).filter(|schema| !schema.is_empty()),
            name: name.into(),
        },
        marker: marker.into(),
    });
    let (asides, committed): (Vec<_>, _) = (asides.collect(), was_committed(client, parts[0])?);
    if committed {
        put_in_place(client, &asides)?;
    } else {
        discard(&client.settings, &asides);
    }
    Ok(committed)
}

fn put_in_place(client: &mut Client, asides: &[Aside]) -> Result<()> {
    let mut exists = |table: &str| match client.run(format!("SELECT 1 FROM {table} LIMIT 0")) {
        Err(failure) if failure.state == NO_SUCH_TABLE => Ok(false),
        found => found.map(|()| true),
    };
    let (mut moves, mut old_tables) = (Vec::new(), Vec::new());
    for aside in asides {
        let old = quote_table(&TableName {
            name: format!("restage_old_{}", aside.marker),
            ..aside.name.clone()
        });
        let (table, new) = (quote_table(&aside.name), quote_table(&aside.stand_in()));
        if exists(&new)? {
            moves.extend(exists(&table)?.then(|| format!("{table} TO {old}")));
            moves.push(format!("{new} TO {table}"));
        }
        old_tables.push(old);
    }
    if !moves.is_empty() {
        client.run(format!("RENAME TABLE {}", moves.join(", ")))?;
    }
    old_tables.iter().try_for_each(|old| client.run(format!("DROP TABLE IF EXISTS {old}")))
}

/// Uses a connection of its own, since the job's may have been stopped.
pub(super) fn discard(settings: &Settings, asides: &[Aside]) {
    let tables: Vec<_> = asides.iter().map(|aside| quote_table(&aside.stand_in())).collect();
    if !tables.is_empty() {
        Client::connect(settings)
            .and_then(|mut client| {
                client.run(format!("DROP TABLE IF EXISTS {}", tables.join(", ")))
            })
            .ok();
    }
}
