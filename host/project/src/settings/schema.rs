//! Walks a table beside its JSON Schema, which has no `$ref`.

use restage_data::nearest;
use serde_json::Value as Json;

use super::wanted::{Wanted, allows};
use super::{Formula, Link, Setting, Settings};
use crate::source::{Entry, Fields, Node, Reader, Shape};

struct Walker<'r> {
    reader: &'r mut Reader,
    links: Vec<Link>,
    connections: Vec<Formula>,
}

impl Fields<'_> {
    /// Takes the keys that nobody asked for as a plugin's settings.
    pub fn settings(self, schema: &Json, reader: &mut Reader) -> Settings {
        let mistakes = reader.mistakes.0.len();
        let mut walker = Walker { reader, links: Vec::new(), connections: Vec::new() };
        let entries: Vec<_> = self.rest().collect();
        let tree = walker.table(self.node, &entries, schema, "", &self.asked);
        Settings {
            tree,
            node: self.node.clone(),
            fits: walker.reader.mistakes.0.len() == mistakes,
            links: walker.links,
            connections: walker.connections,
        }
    }
}

fn alternatives(schema: &Json) -> Vec<&Json> {
    match schema.get("anyOf").or(schema.get("oneOf")).and_then(Json::as_array) {
        Some(choices) if schema.get("properties").is_none() => {
            choices.iter().flat_map(alternatives).collect()
        }
        _ => vec![schema],
    }
}

/// Of a setting's values, the first is its default.
pub(crate) fn first_choice(schema: &Json) -> Option<String> {
    Wanted::new(&alternatives(schema)).choices.into_iter().next()
}

fn required(schema: &Json) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Json::as_str)
}

impl Walker<'_> {
    fn walk(&mut self, node: &Node, schema: &Json, pointer: &str) -> Setting {
        let alternatives = alternatives(schema);
        let of_type = |ty| alternatives.iter().copied().filter(move |schema| allows(schema, ty));
        let (wanted, list) = (Wanted::new(&alternatives), of_type("array").next());
        let is_computed = self.reader.takes_expressions && node.expression().is_some();
        let is_scalar = node.scalar().is_some() || is_computed;
        let lacks = |schema: &&Json| required(schema).filter(|key| node.get(key).is_none()).count();
        match (&node.shape, list, of_type("object").min_by_key(lacks)) {
            _ if is_scalar && wanted.is_anything() => self.scalar(node, wanted, pointer),
            (Shape::Table(entries), _, Some(table)) => {
                self.table(node, &Vec::from_iter(entries), table, pointer, &[])
            }
            (_, Some(list), _) => {
                let items = node.items().iter().enumerate();
                let walk =
                    |(index, item)| self.walk(item, &list["items"], &format!("{pointer}/{index}"));
                Setting::List(items.map(walk).collect())
            }
            _ => {
                self.reader.expected(
                    node,
                    if wanted.is_anything() { "a single value" } else { "a table" },
                );
                Setting::Fixed(Json::Null)
            }
        }
    }

    fn table(
        &mut self,
        node: &Node,
        entries: &[&Entry],
        schema: &Json,
        pointer: &str,
        other_keys: &[&str],
    ) -> Setting {
        let properties = schema["properties"].as_object();
        let others = match schema.get("additionalProperties") {
            Some(Json::Bool(false)) => None,
            None if properties.is_some() => None,
            others => Some(others.unwrap_or(&Json::Null)),
        };
        let known = properties.into_iter().flat_map(|known| known.keys().map(String::as_str));
        let known: Vec<_> = known.chain(other_keys.iter().copied()).collect();
        let (mut settings, mut meant) = (Vec::new(), Vec::new());
        for Entry { key, span, node } in entries {
            if let Some(schema) = schema["properties"].get(key).or(others) {
                let pointer = format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
                settings.push((key.clone(), self.walk(node, schema, &pointer)));
            } else {
                self.reader.unknown(span, "key", key, known.iter().copied());
                meant.extend(nearest(key, known.iter().copied()));
            }
        }
        for key in required(schema).filter(|key| node.get(key).is_none() && !meant.contains(key)) {
            let mistake = self.reader.error(&node.span, format!("`{key}` is missing"));
            mistake.help = schema["properties"][key]["description"].as_str().map(String::from);
        }
        Setting::Table(settings)
    }

    fn scalar(&mut self, node: &Node, wanted: Wanted, pointer: &str) -> Setting {
        let format = wanted.format.as_deref().unwrap_or_default();
        if matches!(format, "verbatim" | "link") {
            let text = self.reader.text(node).unwrap_or_default();
            if format == "link" {
                let setting = pointer.split('/').nth(1).unwrap_or_default().into();
                self.links.push(Link { setting, pointer: pointer.into(), link: text.into() });
            }
            return Setting::Fixed(text.into());
        }
        let Some(formula) = self.reader.formula(node) else { return Setting::Fixed(Json::Null) };
        match format {
            "template" => return Setting::Template(formula),
            "connection" => self.connections.push(formula.clone()),
            _ => {}
        }
        let converted = match (formula.literal(), &node.shape) {
            (None, _) => return Setting::Filled(formula, wanted.into()),
            (Some(text), Shape::Bare(_)) => wanted.convert_bare(text),
            (Some(text), _) => wanted.convert(text),
        };
        Setting::Fixed(
            converted.map_err(|message| self.reader.error(&node.span, message)).unwrap_or_default(),
        )
    }
}
