//! TOML values that remember where they were written.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::Span;

#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub shape: Shape,
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Text(String),
    /// A number, boolean or date, as its plain text.
    Bare(String),
    List(Vec<Node>),
    /// In the order of the file.
    Table(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key: String,
    pub span: Span,
    pub node: Node,
}

impl Node {
    pub fn table(span: Span, table: DeTable) -> Node {
        let entry = |(key, value): (Spanned<toml::de::DeString>, _)| Entry {
            span: key.span(),
            key: key.into_inner().into_owned(),
            node: Node::new(value),
        };
        let mut entries: Vec<_> = table.into_iter().map(entry).collect();
        entries.sort_by_key(|entry| entry.span.start);
        Node { span, shape: Shape::Table(entries) }
    }

    fn new(value: Spanned<DeValue>) -> Node {
        let span = value.span();
        let shape = match value.into_inner() {
            DeValue::String(text) => Shape::Text(text.into_owned()),
            DeValue::Integer(number) => Shape::Bare(
                i128::from_str_radix(number.as_str(), number.radix())
                    .map_or_else(|_| number.to_string(), |number| number.to_string()),
            ),
            DeValue::Float(number) => Shape::Bare(number.as_str().into()),
            DeValue::Boolean(truth) => Shape::Bare(truth.to_string()),
            DeValue::Datetime(moment) => Shape::Bare(moment.to_string()),
            DeValue::Array(items) => Shape::List(items.into_iter().map(Node::new).collect()),
            DeValue::Table(table) => return Node::table(span, table),
        };
        Node { span, shape }
    }

    /// The text of anything but a list or table.
    pub fn scalar(&self) -> Option<&str> {
        match &self.shape {
            Shape::Text(text) | Shape::Bare(text) => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[Entry] {
        match &self.shape {
            Shape::Table(entries) => entries,
            _ => &[],
        }
    }

    pub fn get(&self, key: &str) -> Option<&Node> {
        self.entries().iter().find(|entry| entry.key == key).map(|entry| &entry.node)
    }

    /// A list's items; anything else is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// What stands after `expr =` in `{ expr = "…" }`.
    pub fn expression(&self) -> Option<&Node> {
        self.get("expr").filter(|_| self.entries().len() == 1)
    }

    /// The node at a JSON Pointer and true, or else the nearest one above it and false.
    pub fn at(&self, pointer: &str) -> (&Node, bool) {
        let mut node = self;
        for step in pointer.split('/').skip(1) {
            let key = step.replace("~1", "/").replace("~0", "~");
            match node.get(&key).or_else(|| node.items().get(key.parse::<usize>().ok()?)) {
                Some(inner) => node = inner,
                None => return (node, false),
            }
        }
        (node, true)
    }

    pub fn describe(&self) -> &'static str {
        match self.shape {
            Shape::Text(_) => "text",
            Shape::Bare(_) => "a single value",
            Shape::List(_) => "a list",
            Shape::Table(_) => "a table",
        }
    }
}
