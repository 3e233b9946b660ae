//! XML as a tree.

use anyhow::{Result, anyhow, bail, ensure};
use quick_xml::Reader;
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use super::MOST_DEPTH;

#[derive(Debug, Default)]
pub struct Element {
    /// Without its namespace, as are the attributes' names.
    pub name: String,
    pub attributes: Vec<(String, String)>,
    pub text: String,
    pub children: Vec<Element>,
}

impl Element {
    /// Empty if it is not there.
    pub fn attribute(&self, name: &str) -> &str {
        self.attributes.iter().find(|(own, _)| own == name).map_or("", |(_, value)| value)
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn opened(tag: &BytesStart) -> Result<Element> {
        let mut element =
            Element { name: tag.local_name().into_inner().into(), ..Element::default() };
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let name = attribute.key.local_name().into_inner();
            element.attributes.push((name.into(), unescape(&attribute.value)?.into_owned()));
        }
        Ok(element)
    }
}

pub fn root_name(text: &str) -> Option<String> {
    let mut reader = Reader::from_str(text);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) | Event::Empty(tag) => {
                return Some(tag.local_name().into_inner().into());
            }
            Event::Eof => return None,
            _ => {}
        }
    }
}

pub fn parse(text: &str) -> Result<Element> {
    let mut children = Vec::new();
    let root = parse_each(text, |child| children.push(child))?;
    Ok(Element { children, ..root })
}

/// Hands over each of the root's children as it ends, so that a large export is never one tree.
pub fn parse_each(text: &str, mut take: impl FnMut(Element)) -> Result<Element> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    tree(&mut reader, &mut take).map_err(|error| {
        let read = text.bytes().take(reader.buffer_position() as usize);
        anyhow!("line {}: {error}", read.filter(|byte| *byte == b'\n').count() + 1)
    })
}

fn tree(reader: &mut Reader<&[u8]>, take: &mut impl FnMut(Element)) -> Result<Element> {
    let mut open: Vec<Element> = Vec::new();
    loop {
        match (reader.read_event()?, open.last_mut()) {
            (Event::Start(tag), _) => {
                ensure!(open.len() < MOST_DEPTH, "elements are nested more than {MOST_DEPTH} deep");
                open.push(Element::opened(&tag)?);
            }
            (Event::End(_), _) => match (open.pop().unwrap_or_default(), &mut open[..]) {
                (root, []) => return Ok(root),
                (child, [_]) => take(child),
                (child, [.., parent]) => parent.children.push(child),
            },
            (Event::Text(text), Some(element)) => element.text += &text.xml10_content(),
            (Event::CData(text), Some(element)) => element.text += &text.xml10_content(),
            (Event::GeneralRef(name), Some(element)) => {
                element.text += &unescape(&format!("&{};", &*name))?
            }
            (Event::Eof, _) => bail!("the file is cut off"),
            _ => {}
        }
    }
}
