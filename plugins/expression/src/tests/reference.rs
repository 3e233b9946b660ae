//! The function table's examples, and the page that is made of it.

use std::fmt::Write;
use std::{env, fs};

use super::{assigned, gives};
use crate::check::variables::VARIABLES;
use crate::functions::{self, FAMILIES, Function};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/functions.md");

const OPENING: &str = "\
# Functions

Names ignore case. A NULL argument gives NULL, except under \"NULLs and validity\". Arguments are
converted as [expressions.md](expressions.md#types) says, and a value that a function cannot compute
makes a bad row. Try any of them with `restage eval`.

A parameter with a default or a `?` may be left out, and one with `...` may be repeated. `number` is
any number, or a text that reads as one. `test` is a condition, and as a result 1 or 0. `bytes` is a
text or a `varbinary`. A result of `same` has a type that holds every argument.
";

const CLOSING: &str = "
## Not here

| DataStage's | Why |
| --- | --- |
| `ElementAt`, `GetVectorLength`, `SetVectorLength` | There are no vector columns |
| `IsInt32InbandNull` and its like | NULL is never held as a marker value; use `IsNull` |
| `EncryptString`, `DecryptString` | Their cipher mode is not published, so texts would not carry over |

This page is made from `plugins/expression/src/functions` by `UPDATE_DOCS=1 cargo test --lib reference`.
";

/// Its description, and its example with that one's value.
fn parts(function: &Function) -> (&str, Option<(&str, &str)>) {
    match function.about.split_once(" Example: ") {
        Some((about, example)) => (about, Some(example.rsplit_once(" gives ").unwrap())),
        None => (function.about, None),
    }
}

#[test]
fn every_example_gives_what_it_says() {
    let examples: Vec<_> = functions::all().filter_map(|function| parts(function).1).collect();
    assert!(examples.len() > 150);
    gives(&examples);
    for (name, _) in VARIABLES {
        assert!(assigned(name, None).is_ok(), "{name}");
    }
}

#[test]
fn no_name_is_defined_twice() {
    let mut seen = std::collections::BTreeSet::new();
    for name in functions::all().flat_map(Function::names) {
        assert!(seen.insert(name.to_lowercase()), "{name}");
    }
}

#[test]
fn the_reference_is_current() {
    let mut page = String::from(OPENING);
    for (heading, functions) in FAMILIES {
        write!(page, "\n## {heading}\n\n| Function | Result | Meaning | Example |\n| --- | --- | --- | --- |\n").unwrap();
        for function in *functions {
            let (about, example) = parts(function);
            let others: Vec<_> = function.names().skip(1).map(|name| format!("`{name}`")).collect();
            let also = if others.is_empty() {
                String::new()
            } else {
                format!(" Also named {}.", others.join(", "))
            };
            let example =
                example.map_or(String::new(), |(text, value)| format!("`{text}` → `{value}`"));
            let (usage, result) = (function.usage(), function.signature().result);
            writeln!(page, "| `{usage}` | {result} | {about}{also} | {example} |").unwrap();
        }
    }
    page += CLOSING;
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert!(
        fs::read_to_string(PAGE).unwrap() == page,
        "run: UPDATE_DOCS=1 cargo test --lib reference"
    );
}
