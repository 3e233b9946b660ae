//! What a database's catalogue says about a table.

use crate::{Failure, Result};

/// A name's parts, unquoted.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TableName {
    pub schema: Option<String>,
    pub name: String,
}

#[derive(Clone, Debug)]
pub enum Found {
    Table(Table),
    /// There is no such table. If a schema was named and exists, this is its own spelling.
    Missing(Option<String>),
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// As the database spells it.
    pub name: TableName,
    pub columns: Vec<TableColumn>,
    /// The positions of the primary key's columns.
    pub key: Vec<u32>,
    /// The foreign keys of other tables that stand in the way of emptying this one, in words.
    pub referrers: Vec<String>,
    /// A load can go straight in. Otherwise it is staged, and goes in by `INSERT`.
    pub loadable: bool,
    /// Its size, if it can be read by ranges of pages; else 0.
    pub pages: u64,
}

#[derive(Clone, Debug, Default)]
pub struct TableColumn {
    pub name: String,
    /// Its type, as `CREATE TABLE` takes it.
    pub native: String,
    /// Its collation as SQL, unless that is the default.
    pub collation: Option<String>,
    pub nullable: bool,
    /// The database computes it, and takes no value for it.
    pub generated: bool,
    /// The quoted name of the sequence that numbers it, if loading must move that on.
    pub sequence: Option<String>,
}

impl TableName {
    /// Of the names that differ from this one only in case, the one that it means.
    pub(crate) fn choose(&self, mut alike: Vec<TableName>) -> Result<Option<TableName>> {
        let likeness = |other: &TableName| {
            u8::from(other.name == self.name) + u8::from(other.schema == self.schema)
        };
        let best = alike.iter().map(likeness).max();
        alike.retain(|other| Some(likeness(other)) == best);
        if let [first, second, ..] = alike.as_slice() {
            let message = format!("`{self}` could be `{first}` or `{second}`; spell it exactly");
            return Err(Failure::new("42P09", message));
        }
        Ok(alike.pop())
    }
}

impl std::fmt::Display for TableName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.schema.iter().try_for_each(|schema| write!(f, "{schema}."))?;
        f.write_str(&self.name)
    }
}

/// A name in the double quotes of standard SQL.
pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
