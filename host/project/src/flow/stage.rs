//! The stages of a job.

use std::time::Duration;

use crate::settings::{first_choice, parse};
use crate::source::{Entry, Fields, Node, Reader};
use crate::{Link, Offer, OfferKind, Project, Property, Settings};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BadRows {
    Fail,
    /// Each counts as an error.
    Drop,
    /// Each is dropped, and counts as a warning.
    Warn,
}

const BAD_ROWS: [(&str, BadRows); 3] =
    [("fail", BadRows::Fail), ("drop", BadRows::Drop), ("warn", BadRows::Warn)];

#[derive(Debug)]
pub struct Stage {
    pub name: String,
    pub type_name: String,
    pub label: Option<String>,
    pub description: Option<String>,
    /// Its links begin with those of `input`.
    pub settings: Settings,
    /// The `format` that its type has when none is set.
    pub default_format: Option<String>,
    pub bad_rows: Property<BadRows>,
    pub timeout: Property<Duration>,
}

impl Stage {
    pub(super) fn read_all(
        project: &Project,
        fields: &mut Fields,
        reader: &mut Reader,
    ) -> Vec<Stage> {
        let entries = reader.entries(fields.get("stages"));
        if entries.is_empty() {
            reader.error(&(0..0), "this job has no stages").help(
                "each is a table, as `[stages.orders]`; a file of activities belongs in sequences/",
            );
        }
        entries.iter().map(|entry| Stage::read(project, entry, reader)).collect()
    }

    fn read(project: &Project, entry: &Entry, reader: &mut Reader) -> Stage {
        reader.check_step_name(entry);
        let mut fields = reader.fields(&entry.node);
        let type_node = fields.need("type", reader);
        let offer = type_node.and_then(|node| reader.offer(project, OfferKind::Stage, node, &[]));
        let schema = offer.map(|offer| offer.schema);
        let default_format =
            schema.as_ref().and_then(|schema| first_choice(&schema["properties"]["format"]));
        let inputs = fields.items("input").iter().enumerate().filter_map(|(index, node)| {
            let (pointer, link) = (format!("/input/{index}"), reader.text(node)?.into());
            Some(Link { setting: "input".into(), pointer, link })
        });
        let inputs: Vec<_> = inputs.collect();
        let mut stage = Stage {
            name: entry.key.clone(),
            type_name: type_node.and_then(Node::scalar).unwrap_or_default().into(),
            label: fields.text("label", reader),
            description: fields.text("description", reader),
            default_format,
            bad_rows: fields.property("bad_rows", reader, |text| parse::choice(text, &BAD_ROWS)),
            timeout: fields.property("timeout", reader, parse::duration),
            settings: match &schema {
                Some(schema) => fields.settings(schema, reader),
                None => Settings::unread(&entry.node),
            },
        };
        stage.settings.links.splice(0..0, inputs);
        stage
    }
}

impl Reader {
    /// The plugin's offer that a `type` names. `others` are the types that need no plugin.
    pub(super) fn offer(
        &mut self,
        project: &Project,
        kind: OfferKind,
        node: &Node,
        others: &[&str],
    ) -> Option<Offer> {
        let name = self.text(node)?;
        match project.catalog.offer(kind, name) {
            Ok(Some(offer)) => return Some(offer),
            Ok(None) => {
                let known = project.catalog.names(kind);
                let known = known.iter().map(String::as_str).chain(others.iter().copied());
                let what = if kind == OfferKind::Stage { "stage type" } else { "activity type" };
                self.unknown(&node.span, what, name, known);
            }
            Err(error) => _ = self.error(&node.span, format!("{error:#}")),
        }
        None
    }

    pub(super) fn check_step_name(&mut self, Entry { key, span, .. }: &Entry) {
        let is_allowed = |letter: char| letter.is_alphanumeric() || "_-".contains(letter);
        if key.is_empty() || !key.chars().all(is_allowed) {
            self.error(span, format!("`{key}` cannot be a name"))
                .help("a name has letters, digits, `_` and `-`; other text can go in `label`");
        }
    }
}
