//! The trait that every driver implements.

use std::sync::Arc;

use restage_data::{DataType, Field, Value};

use crate::{Encoder, Failure, Fetched, Found, Interrupt, Packet, Result, TableName};

/// One SQL statement, and the values of its placeholders.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Statement {
    pub text: String,
    pub values: Vec<Value<'static>>,
}

impl From<&str> for Statement {
    fn from(text: &str) -> Statement {
        Statement { text: text.into(), values: Vec::new() }
    }
}

/// Tells apart the databases behind URLs, which may spell one place in several ways.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Identity {
    pub database: String,
    pub user: String,
}

#[derive(Clone, Debug)]
pub struct Load {
    pub destination: Destination,
    pub columns: Vec<LoadColumn>,
}

#[derive(Clone, Debug)]
pub enum Destination {
    /// A table, by its quoted name. It is `fresh` if this transaction has just made it.
    Table { name: String, fresh: bool },
    /// A statement to run for each row, with a placeholder for each column in turn.
    Statement(String),
}

#[derive(Clone, Debug)]
pub struct LoadColumn {
    /// The quoted name of the table's column.
    pub name: String,
    /// The column whose values it gets.
    pub input: Field,
}

impl Load {
    /// The table's columns as SQL lists them.
    pub(crate) fn names(&self) -> String {
        self.columns.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ")
    }
}

/// One connection. Outside [`begin`](Self::begin) and [`commit`](Self::commit), each statement
/// commits by itself.
///
/// A new driver implements this and `Driver`, adds its scheme to `Database::new`, and gets a
/// dialect in `plugins/database/src/dialect`. It must:
///
/// - give up within a moment when its [`Interrupt`] is raised, and stop the server's work too;
/// - never round, cut or replace a value, nor let the database do so: see [`Encoder::refuse`];
/// - give a type that `DataType` lacks as text, spelled as the same database reads it back;
/// - keep each failure's SQLSTATE, and keep passwords out of its message;
/// - roll back when dropped.
///
/// A session does one thing at a time. A query or a load that is under way is abandoned by
/// dropping the session.
pub trait Session: Send {
    /// The name of the plugin's dialect, which is also the `dialect` of native types.
    fn dialect(&self) -> &'static str;

    fn identity(&self) -> Identity;

    /// Looks for a table or view with that name, exactly or else ignoring case.
    fn describe(&mut self, name: &TableName) -> Result<Found>;

    /// Runs statements in order, up to the first failure, and drops any rows that they give.
    fn execute(&mut self, statements: &[Statement]) -> Result<()>;

    /// Makes any statement the current query, and tells its columns, with their native types.
    /// It need not run before [`fetch`](Self::fetch), and has finished when that gives nothing.
    /// A driver whose tables have `pages` starts it at once if only its values are new.
    fn query(&mut self, statement: &Statement) -> Result<Vec<Field>>;

    /// The query's next rows, up to about a megabyte, with each column as the type that is asked for.
    /// Where they are cut must not depend on timing.
    fn fetch(&mut self, types: &[DataType]) -> Result<Option<Box<dyn Fetched>>>;

    /// Where `CREATE TABLE` would commit: makes a table that takes this name with the commit, and
    /// returns its name until then.
    fn create_aside(&mut self, _name: &TableName, _definition: &str) -> Result<TableName> {
        Err(Failure::general("this database makes its tables within the transaction"))
    }

    /// Starts to load rows, within a transaction, by the fastest way that the database has.
    fn start_load(&mut self, load: &Load) -> Result<Arc<dyn Encoder>>;

    /// Loads rows in the order sent. A failure may be about earlier rows, and ends the load;
    /// the transaction can then be rolled back to a savepoint, and go on.
    fn send(&mut self, packet: Packet) -> Result<()>;

    fn finish_load(&mut self) -> Result<()>;

    /// Opens a transaction for writing, after waiting for its turn if writers take turns.
    fn begin(&mut self) -> Result<()>;

    /// Does all that could make the commit fail, and returns a receipt for
    /// [`committed`](Self::committed): the transaction's id where the database can be asked about
    /// one, or else `key`, which is unique to this run of the job, written as a marker row.
    fn prepare(&mut self, key: &str) -> Result<String>;

    fn commit(&mut self) -> Result<()>;

    /// Whether the transaction that gave this receipt, on any session, was committed.
    /// It fails if that cannot be known.
    fn committed(&mut self, receipt: &str) -> Result<bool>;

    /// Removes the marker row of a receipt that nothing will ask about, unless that takes waiting.
    fn forget(&mut self, _receipt: &str) -> Result<()> {
        Ok(())
    }

    /// Makes the session as good as new, for the pool. False if it should be closed instead.
    fn recycle(&mut self) -> bool {
        false
    }

    /// Takes the session out of the pool. False if it has died meanwhile.
    fn revive(&mut self, _interrupt: &Interrupt) -> bool {
        false
    }
}
