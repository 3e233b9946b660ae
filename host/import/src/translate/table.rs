//! TOML as a person would lay it out.

use toml_edit::{Array, InlineTable, Item, Table, Value};

const WIDEST_LIST: usize = 80;

pub trait Put: Sized {
    fn put(&mut self, key: &str, value: impl Into<Value>);

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.put(key, value);
        self
    }

    fn put_some(&mut self, key: &str, value: Option<impl Into<Value>>) {
        if let Some(value) = value {
            self.put(key, value);
        }
    }

    /// Leaves out a text that is empty.
    fn put_text(&mut self, key: &str, text: &str) {
        let text = text.trim().replace("\r\n", "\n");
        self.put_some(key, (!text.is_empty()).then_some(text));
    }
}

impl Put for Table {
    fn put(&mut self, key: &str, value: impl Into<Value>) {
        self.insert(key, Item::Value(value.into()));
    }
}

impl Put for InlineTable {
    fn put(&mut self, key: &str, value: impl Into<Value>) {
        self.insert(key, value.into());
    }
}

pub fn typed(kind: &str) -> Table {
    Table::new().with("type", kind)
}

/// On one line if it is short, and else an item a line.
pub fn list<V: Into<Value>>(items: impl IntoIterator<Item = V>) -> Array {
    let mut array: Array = items.into_iter().collect();
    if array.len() > 8 || array.to_string().len() > WIDEST_LIST {
        array.iter_mut().for_each(|item| item.decor_mut().set_prefix("\n  "));
        array.set_trailing("\n");
        array.set_trailing_comma(true);
    }
    array
}

/// Tables such as `[stages.NAME]`, with no heading of their own above them.
pub fn named(tables: impl IntoIterator<Item = (String, Table)>) -> Item {
    let mut all: Table =
        tables.into_iter().map(|(name, table)| (name, Item::Table(table))).collect();
    all.set_implicit(true);
    Item::Table(all)
}

/// A whole number as one, and anything else, such as a reference, as text.
pub fn number(text: &str) -> Value {
    let whole = text.parse::<i64>().ok().filter(|whole| whole.to_string() == text);
    whole.map_or_else(|| text.into(), Value::from)
}

pub fn computed(expression: &str) -> Value {
    InlineTable::new().with("expr", expression).into()
}
