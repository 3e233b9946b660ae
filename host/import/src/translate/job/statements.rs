//! The statements that a database target runs for each row, where it does not generate them.

use crate::model::Properties;

/// Those that a write mode uses.
pub fn written<'a>(properties: &'a Properties, mode: &str) -> Vec<&'a str> {
    const INSERT: &[&str] = &["sqlinsertstatement", "insert"];
    const UPDATE: &[&str] = &["sqlupdatestatement", "update"];
    const DELETE: &[&str] = &["sqldeletestatement", "delete"];
    const OWN: &[&str] = &[
        "sqlplsqlstatement",
        "sqluserdefinedsqlstatements",
        "sqluserdefinedsql",
        "sqlcustomstatements",
        "updatestatement",
    ];
    let used: &[&[&str]] = match mode {
        "user_defined" => &[OWN],
        _ if properties.is_on("generatesql") => &[],
        "insert" if properties.get("writemode").is_some() => &[INSERT],
        "insert_new_rows_only" => &[INSERT],
        "update" => &[UPDATE],
        "delete" => &[DELETE],
        "insert_then_update" | "update_then_insert" => &[INSERT, UPDATE],
        "delete_then_insert" => &[INSERT, DELETE],
        _ => &[],
    };
    used.iter().filter_map(|names| properties.any(names)).collect()
}

pub struct Generated {
    pub table: String,
    pub columns: Vec<String>,
    pub keys: Vec<String>,
}

/// The table and keys of an `INSERT`, and perhaps an `UPDATE` or `DELETE`, that do just what
/// generated ones would: put each value in the column of its name.
pub fn as_generated(statements: &[&str]) -> Option<Generated> {
    let words = |sql: &str| -> Vec<String> {
        sql.split(|c: char| c.is_whitespace() || "(),;=".contains(c))
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect()
    };
    let is = |word: &String, other: &str| word.eq_ignore_ascii_case(other);
    // A column's name, if it is paired with its own value.
    let paired = |name: &String, value: &String| {
        is(value, &format!("ORCHESTRATE.{name}"))
            .then(|| value.split_once('.').map(|(_, column)| column.to_owned()))?
    };
    let pairs = |words: &[String]| -> Option<Vec<String>> {
        words.chunks(2).map(|pair| paired(&pair[0], pair.get(1)?)).collect()
    };
    let insert = words(statements.first()?);
    let [_, _, table, rest @ ..] = &insert[..] else { return None };
    let (names, values) = rest.split_at(rest.iter().position(|word| is(word, "values"))?);
    let inserted: Vec<_> = names
        .iter()
        .zip(&values[1..])
        .map(|(name, value)| paired(name, value))
        .collect::<Option<_>>()?;
    if values.len() != names.len() + 1 {
        return None;
    }
    let Some(other) = statements.get(1).map(|sql| words(sql)) else {
        return Some(Generated { table: table.clone(), columns: inserted, keys: Vec::new() });
    };
    let (head, condition) = other.split_at(other.iter().position(|word| is(word, "where"))?);
    let keys =
        pairs(&condition[1..].iter().filter(|word| !is(word, "and")).cloned().collect::<Vec<_>>())?;
    let is_plain = match head {
        [_, from, name] if is(from, "from") => is(name, table),
        [_, name, _, set @ ..] => {
            is(name, table)
                && pairs(set).is_some_and(|set| {
                    inserted.iter().all(|name| set.contains(name) || keys.contains(name))
                        && set.iter().all(|name| inserted.contains(name))
                })
        }
        _ => false,
    };
    is_plain.then(|| Generated { table: table.clone(), columns: inserted, keys })
}
