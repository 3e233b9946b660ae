//! Reads one file's TOML, going on past its mistakes.

use std::path::Path;
use std::sync::Arc;

use restage_data::suggestion;
use toml::de::DeTable;

use super::{Diagnostic, Entry, Mistakes, Node, Shape, Source, Span, read_text};

/// A name that a reference or an expression reads.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub name: String,
    pub source: Arc<Source>,
    pub span: Span,
}

pub(crate) struct Reader {
    pub source: Arc<Source>,
    pub mistakes: Mistakes,
    pub uses: Vec<Use>,
    /// Whether a value may be `{ expr = "…" }`.
    pub takes_expressions: bool,
}

impl Reader {
    pub fn open(root: &Path, path: &Path) -> Result<(Reader, Node), Mistakes> {
        let text = read_text(root, path)?;
        let source = Arc::new(Source { path: path.display().to_string(), text });
        let (table, errors) = DeTable::parse_recoverable(&source.text);
        let mut lines = Vec::new();
        let mut mistakes = Mistakes::default();
        for error in errors {
            // One slip sets off several errors on its line, of which the first says most.
            let span = error.span().unwrap_or_default();
            let line = source.text.as_bytes()[..span.start].iter().rposition(|&byte| byte == b'\n');
            if !lines.contains(&line) {
                lines.push(line);
                mistakes.0.push(Diagnostic::at(&source, &span, error.message()));
            }
        }
        let node = mistakes.or(Node::table(0..0, table.into_inner()))?;
        let mistakes = Mistakes::default();
        Ok((Reader { source, mistakes, uses: Vec::new(), takes_expressions: false }, node))
    }

    pub fn error(&mut self, span: &Span, message: impl Into<String>) -> &mut Diagnostic {
        self.mistakes.0.push_mut(Diagnostic::at(&self.source, span, message))
    }

    pub fn unknown<'k>(
        &mut self,
        span: &Span,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'k str>,
    ) {
        self.error(span, format!("unknown {what} `{name}`")).help(suggestion(name, known));
    }

    pub fn expected(&mut self, node: &Node, what: &str) {
        self.error(&node.span, format!("expected {what}, found {}", node.describe()));
    }

    /// Text as it was written, in which nothing is a reference.
    pub fn text<'n>(&mut self, node: &'n Node) -> Option<&'n str> {
        if node.scalar().is_none() {
            self.expected(node, "text");
        }
        node.scalar()
    }

    pub fn parse<T>(
        &mut self,
        node: &Node,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        parse(self.text(node)?).map_err(|message| self.error(&node.span, message)).ok()
    }

    /// The entries of a table whose keys the user chooses.
    pub fn entries<'n>(&mut self, node: Option<&'n Node>) -> &'n [Entry] {
        let Some(node) = node else { return &[] };
        if !matches!(node.shape, Shape::Table(_)) {
            self.expected(node, "a table");
        }
        node.entries()
    }

    pub fn fields<'n>(&mut self, node: &'n Node) -> Fields<'n> {
        self.entries(Some(node));
        Fields { node, asked: Vec::new() }
    }
}

/// A table with fixed keys. Those that nobody asks for are mistakes.
pub(crate) struct Fields<'n> {
    pub node: &'n Node,
    pub asked: Vec<&'static str>,
}

impl<'n> Fields<'n> {
    pub fn get(&mut self, key: &'static str) -> Option<&'n Node> {
        self.asked.push(key);
        self.node.get(key)
    }

    pub fn need(&mut self, key: &'static str, reader: &mut Reader) -> Option<&'n Node> {
        let found = self.get(key);
        if found.is_none() && matches!(self.node.shape, Shape::Table(_)) {
            reader.error(&self.node.span, format!("`{key}` is missing"));
        }
        found
    }

    pub fn items(&mut self, key: &'static str) -> &'n [Node] {
        self.get(key).map_or(&[], Node::items)
    }

    pub fn text(&mut self, key: &'static str, reader: &mut Reader) -> Option<String> {
        reader.text(self.get(key)?).map(String::from)
    }

    pub fn texts(&mut self, key: &'static str, reader: &mut Reader) -> Vec<String> {
        self.items(key).iter().filter_map(|node| reader.text(node).map(String::from)).collect()
    }

    pub fn parse<T>(
        &mut self,
        key: &'static str,
        reader: &mut Reader,
        parse: impl Fn(&str) -> Result<T, String>,
    ) -> Option<T> {
        reader.parse(self.get(key)?, parse)
    }

    pub fn rest(&self) -> impl Iterator<Item = &'n Entry> {
        self.node.entries().iter().filter(|entry| !self.asked.contains(&entry.key.as_str()))
    }

    pub fn finish(self, reader: &mut Reader) {
        for entry in self.rest() {
            reader.unknown(&entry.span, "key", &entry.key, self.asked.iter().copied());
        }
    }
}
