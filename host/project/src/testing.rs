//! The tests under `tests/`: rows that a job is given, and rows that its links must then carry.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use restage_data::DataType;

use crate::settings::parse;
use crate::source::{Entry, Node, Reader, Shape};
use crate::{Diagnostic, Mistakes, Project, Source, Span, index};

pub struct Test {
    pub source: Arc<Source>,
    pub name: Written,
    pub job: Written,
    pub parameters: Vec<(String, String)>,
    pub env: Vec<(String, String)>,
    pub given: Vec<(Written, Given)>,
    /// By link, for columns whose types the job does not spell out.
    pub types: Vec<(Written, Vec<(Written, DataType)>)>,
    pub expected: Vec<(Written, Vec<Row>)>,
    pub any_order: bool,
    /// The job must fail, with this in its message.
    pub fails: Option<String>,
}

/// Text, and where it stands in the test's file.
#[derive(Clone)]
pub struct Written {
    pub text: String,
    pub span: Span,
}

pub enum Given {
    Rows(Vec<Row>),
    /// For the stage to read instead of its own `path`.
    File(String),
}

/// Column names and values, where none is NULL.
pub type Row = Vec<(Written, Option<Written>)>;

impl Test {
    pub fn mistake(&self, at: &Written, message: impl Into<String>) -> Diagnostic {
        Diagnostic::at(&self.source, &at.span, message)
    }
}

impl Project {
    /// In order of name.
    pub fn test_files(&self) -> Vec<PathBuf> {
        let mut files = index::toml_files(&self.root, Path::new("tests"));
        files.sort();
        files
    }

    pub fn tests(&self, file: &Path) -> Result<Vec<Test>, Mistakes> {
        let (mut reader, node) = Reader::open(&self.root, file)?;
        let mut fields = reader.fields(&node);
        let job = fields.need("job", &mut reader).and_then(|job| written(&mut reader, job));
        let tests = fields.need("tests", &mut reader);
        fields.finish(&mut reader);
        let entries = reader.entries(tests).iter();
        let tests =
            entries.filter_map(|entry| Some(test(&mut reader, job.clone()?, entry))).collect();
        reader.mistakes.or(tests)
    }
}

fn test(reader: &mut Reader, job: Written, entry: &Entry) -> Test {
    let mut fields = reader.fields(&entry.node);
    fields.text("description", reader);
    let types = |reader: &mut Reader, node: &Node| {
        let entries = reader.entries(Some(node)).iter();
        entries
            .filter_map(|entry| Some((key(entry), reader.parse(&entry.node, str::parse)?)))
            .collect()
    };
    let given = |reader: &mut Reader, node: &Node| match &node.shape {
        Shape::Text(path) => Given::File(path.clone()),
        _ => Given::Rows(rows(reader, node)),
    };
    let test = Test {
        source: reader.source.clone(),
        name: key(entry),
        job,
        parameters: pairs(reader, fields.get("parameters")),
        env: pairs(reader, fields.get("env")),
        given: by_link(reader, fields.get("given"), given),
        types: by_link(reader, fields.get("types"), types),
        expected: by_link(reader, fields.get("expect"), rows),
        any_order: fields.parse("any_order", reader, parse::boolean).unwrap_or(false),
        fails: fields.text("fails", reader),
    };
    if test.expected.is_empty() && test.fails.is_none() && fields.rest().next().is_none() {
        reader.error(&entry.span, "this test expects nothing").help("add `expect.LINK` or `fails`");
    } else if let Some(((link, _), _)) = test.expected.first().zip(test.fails.as_ref()) {
        reader.error(&link.span, "a job that `fails` has no rows to expect");
    }
    fields.finish(reader);
    test
}

fn key(entry: &Entry) -> Written {
    Written { text: entry.key.clone(), span: entry.span.clone() }
}

fn written(reader: &mut Reader, node: &Node) -> Option<Written> {
    Some(Written { text: reader.text(node)?.into(), span: node.span.clone() })
}

/// The entries of a table, in which `a.b` is one name whether or not it is in quotes.
/// `is_value` tells a value from a table of further names.
fn dotted<'n>(
    reader: &mut Reader,
    table: Option<&'n Node>,
    is_value: impl Fn(&Node) -> bool,
) -> Vec<(Written, &'n Node)> {
    let mut found = Vec::new();
    for entry in reader.entries(table) {
        if is_value(&entry.node) {
            found.push((key(entry), &entry.node));
        } else {
            found.extend(entry.node.entries().iter().map(|inner| {
                (
                    Written { text: format!("{}.{}", entry.key, inner.key), ..key(inner) },
                    &inner.node,
                )
            }));
        }
    }
    found
}

fn pairs(reader: &mut Reader, table: Option<&Node>) -> Vec<(String, String)> {
    let entries = dotted(reader, table, |node| node.entries().is_empty()).into_iter();
    entries.filter_map(|(name, node)| Some((name.text, reader.text(node)?.into()))).collect()
}

fn by_link<T>(
    reader: &mut Reader,
    table: Option<&Node>,
    read: impl Fn(&mut Reader, &Node) -> T,
) -> Vec<(Written, T)> {
    let is_value = |node: &Node| node.entries().first().is_none_or(|e| e.node.scalar().is_some());
    let entries = dotted(reader, table, is_value).into_iter();
    entries.map(|(link, node)| (link, read(reader, node))).collect()
}

fn rows(reader: &mut Reader, node: &Node) -> Vec<Row> {
    let cell = |reader: &mut Reader, entry: &Entry| match &entry.node.shape {
        Shape::List(items) if items.is_empty() => (key(entry), None),
        _ => (key(entry), written(reader, &entry.node)),
    };
    let row = |row| reader.entries(Some(row)).iter().map(|entry| cell(reader, entry)).collect();
    node.items().iter().map(row).collect()
}
