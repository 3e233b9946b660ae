//! The `table` setting.

use restage_sdk::Result;
use restage_sdk::sql::{Found, TableName};

use crate::connected::{Connected, about};
use crate::dialect::Dialect;

/// A table's name as the user wrote it: `[schema.]name`, with either part perhaps in quotes.
pub struct Written {
    schema: Option<Part>,
    name: Part,
}

struct Part {
    text: String,
    is_quoted: bool,
}

impl Written {
    pub fn new(setting: &str, dialect: &Dialect) -> Result<Written> {
        let whole = |text: &str| Part { text: text.into(), is_quoted: false };
        if setting.trim().is_empty() || setting.contains('\0') {
            return Err("`table` is empty, or holds a NUL".into());
        }
        if !dialect.has_schemas {
            return Ok(Written { schema: None, name: whole(setting) });
        }
        let setting = setting.trim();
        let (first, rest) = quoted(setting).unwrap_or_else(|| {
            let end = setting.find('.').unwrap_or(setting.len());
            (whole(&setting[..end]), &setting[end..])
        });
        let Some(rest) = rest.strip_prefix('.') else {
            return Ok(Written { schema: None, name: first });
        };
        let name = quoted(rest).filter(|(_, after)| after.is_empty());
        Ok(Written {
            schema: Some(first),
            name: name.map_or_else(|| whole(rest), |(name, _)| name),
        })
    }

    pub fn find(&self, database: &Connected) -> Result<Found> {
        let name = TableName {
            schema: self.schema.as_ref().map(|part| part.text.clone()),
            name: self.name.text.clone(),
        };
        database.session.describe(&name).map_err(about(&shown(&name)))
    }

    /// The name for a new table, in a schema that may be known to be spelled otherwise.
    pub fn for_new_table(&self, dialect: &Dialect, schema: Option<String>) -> TableName {
        let fold = |part: &Part| match is_plain(&part.text) && !part.is_quoted {
            true => (dialect.fold)(&part.text),
            false => part.text.clone(),
        };
        TableName { schema: schema.or(self.schema.as_ref().map(fold)), name: fold(&self.name) }
    }
}

/// A part in double quotes at the start, and what follows it.
fn quoted(text: &str) -> Option<(Part, &str)> {
    let inside = text.strip_prefix('"')?;
    let mut end = inside.find('"')?;
    while inside[end..].starts_with("\"\"") {
        end += 2 + inside[end + 2..].find('"')?;
    }
    let (part, rest) = (inside[..end].replace("\"\"", "\""), &inside[end + 1..]);
    (rest.is_empty() || rest.starts_with('.'))
        .then_some((Part { text: part, is_quoted: true }, rest))
}

/// Whether SQL takes this as a name without quotes.
pub fn is_plain(name: &str) -> bool {
    name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name.chars().all(|other| other.is_alphanumeric() || other == '_' || other == '$')
}

/// A table, as messages name it.
pub fn shown(table: &TableName) -> String {
    let schema = table.schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
    format!("table `{schema}{}`", table.name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_unquoted_name_is_folded() {
        let new = |dialect: &str, setting| {
            let dialect = Dialect::named(dialect).unwrap();
            dialect.table(&Written::new(setting, dialect).unwrap().for_new_table(dialect, None))
        };
        assert_eq!(new("postgres", "TEST.Table1"), r#""test"."table1""#);
        assert_eq!(new("postgres", r#""A.b"."x""Y""#), r#""A.b"."x""Y""#);
        assert_eq!(new("postgres", "Unit Prices"), r#""Unit Prices""#);
        assert_eq!(new("postgres", r#"a"B"#), r#""a""B""#);
        assert_eq!(new("sqlite", "TEST.Table1"), r#""TEST.Table1""#);
    }
}
