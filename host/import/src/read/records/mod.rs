//! DSX, and the XML export, which spells the same records another way.

mod design;
mod dsx;

use std::borrow::Cow;

use anyhow::Result;

use super::values::{Escapes, unescape};
use super::xml::{self, Element};
use crate::model::Export;

#[derive(Debug, Default)]
struct Block<'a> {
    /// `DSJOB` or `DSRECORD`, say; for a subrecord, the name of its collection.
    kind: &'a str,
    keys: Vec<(&'a str, Cow<'a, str>)>,
    children: Vec<Block<'a>>,
}

impl<'a> Block<'a> {
    /// Empty if it is not there, as empty values are left out.
    fn get(&self, key: &str) -> &str {
        self.keys.iter().find(|(own, _)| *own == key).map_or("", |(_, value)| value)
    }

    fn all<'b>(&'b self, kind: &'b str) -> impl Iterator<Item = &'b Block<'a>> {
        self.children.iter().filter(move |child| child.kind == kind)
    }
}

pub fn read_dsx(text: &str, export: &mut Export) -> Result<()> {
    dsx::parse(text, |block| design::add(&block, export))
}

pub fn read_xml(text: &str, export: &mut Export) -> Result<()> {
    let add = |element: Element| {
        let kind = match element.name.as_str() {
            "Job" => "DSJOB",
            "SharedContainer" => "DSSHAREDCONTAINER",
            "ParameterSets" => "DSPARAMETERSETS",
            _ => return,
        };
        design::add(&from_element(kind, &element), export);
    };
    xml::parse_each(text, add).map(drop)
}

fn from_element<'a>(kind: &'a str, element: &'a Element) -> Block<'a> {
    let mut block = Block { kind, ..Block::default() };
    if !element.attribute("Type").is_empty() {
        block.keys.push(("OLEType", format!("C{}", element.attribute("Type")).into()));
        block.keys.push(("Identifier", element.attribute("Identifier").into()));
    }
    for child in &element.children {
        let name = child.attribute("Name");
        match child.name.as_str() {
            "Property" => {
                // An editor that indents the file puts long values on lines of their own.
                let is_indented =
                    child.text.starts_with('\n') && child.attribute("PreFormatted") != "1";
                let text = if is_indented { child.text.trim() } else { &child.text };
                let escapes = if name == "ParamValues" { Escapes::All } else { Escapes::Codes };
                block.keys.push((name, unescape(text, escapes).into()));
            }
            "Collection" => {
                block.children.extend(child.children.iter().map(|item| from_element(name, item)))
            }
            _ => block.children.push(from_element("DSRECORD", child)),
        }
    }
    block
}
