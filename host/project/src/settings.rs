//! Values as a flow's file gives them, whose references are filled in when the flow runs.

mod computed;
mod formula;
pub(crate) mod parse;
mod property;
mod schema;
mod wanted;

use anyhow::{Context, Result};
use serde_json::Value as Json;

pub use formula::{Formula, Kind, Lookup, Names, Value};
pub use property::Property;
pub(crate) use schema::first_choice;
use wanted::Wanted;

use crate::source::Node;
use crate::{Diagnostic, Source, Span};

/// The settings of a stage or an activity, which fit its plugin's schema.
#[derive(Clone, Debug)]
pub struct Settings {
    tree: Setting,
    node: Node,
    /// False if it does not fit after all, as in a draft.
    fits: bool,
    /// The settings whose format is `link`.
    pub links: Vec<Link>,
    /// The settings whose format is `connection`.
    pub connections: Vec<Formula>,
}

#[derive(Clone, Debug)]
pub struct Link {
    /// `input`, or another key of the stage.
    pub setting: String,
    pub pointer: String,
    pub link: String,
}

#[derive(Clone, Debug)]
enum Setting {
    Fixed(Json),
    Filled(Formula, Box<Wanted>),
    Template(Formula),
    List(Vec<Setting>),
    Table(Vec<(String, Setting)>),
}

impl Settings {
    /// Those of a stage whose type is unknown.
    pub(crate) fn unread(node: &Node) -> Settings {
        let (links, connections) = Default::default();
        Settings {
            tree: Setting::Table(Vec::new()),
            node: node.clone(),
            fits: false,
            links,
            connections,
        }
    }

    /// What the plugin is given in a run.
    pub fn fill(&self, lookup: Lookup) -> Result<Json> {
        self.tree.json(&|formula, wanted| match wanted {
            Some(wanted) => wanted.convert(&formula.text(lookup)?).map_err(anyhow::Error::msg),
            None => formula.template(lookup),
        })
    }

    /// What the plugin is given in `check`, where no reference has a value.
    pub fn stand_in(&self) -> Json {
        let json = self.tree.json(&|formula, wanted| match wanted {
            Some(wanted) => Ok(wanted.stand_in(formula.written())),
            None => Ok(formula.unfilled_template()),
        });
        json.unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.tree.get(key).is_some()
    }

    /// One plain setting, filled in.
    pub fn text(&self, key: &str, lookup: Lookup) -> Option<String> {
        match self.tree.get(key)? {
            Setting::Fixed(json) => json.as_str().map(String::from),
            Setting::Filled(formula, _) => formula.text(lookup).ok(),
            _ => None,
        }
    }

    /// Points a plugin's problem at its text. There is none if it may be the fault of a stand-in.
    pub fn diagnose(
        &self,
        source: &std::sync::Arc<Source>,
        pointer: &str,
        part: Option<Span>,
        message: &str,
    ) -> Option<Diagnostic> {
        if !self.fits {
            return None;
        }
        let mut setting = Some(&self.tree);
        for step in pointer.split('/').skip(1) {
            setting = setting.and_then(|setting| setting.get(step));
            match setting {
                Some(Setting::Filled(..)) => return None,
                Some(Setting::Template(formula)) if formula.is_expression() => return None,
                _ => {}
            }
        }
        let (node, is_exact) = self.node.at(pointer);
        let span = match (node.scalar(), part) {
            (Some(text), Some(part)) if is_exact => source.within(&node.span, text, part),
            _ => node.span.clone(),
        };
        Some(Diagnostic::at(source, &span, message))
    }
}

impl Setting {
    fn get(&self, step: &str) -> Option<&Setting> {
        match self {
            Setting::List(items) => items.get(step.parse::<usize>().ok()?),
            Setting::Table(entries) => entries.iter().find(|(key, _)| key == step).map(|(_, s)| s),
            _ => None,
        }
    }

    fn json(&self, fill: &dyn Fn(&Formula, Option<&Wanted>) -> Result<Json>) -> Result<Json> {
        match self {
            Setting::Fixed(json) => Ok(json.clone()),
            Setting::Filled(formula, wanted) => fill(formula, Some(wanted)),
            Setting::Template(formula) => fill(formula, None),
            Setting::List(items) => items.iter().map(|item| item.json(fill)).collect(),
            Setting::Table(entries) => entries
                .iter()
                .map(|(key, item)| Ok((key, item.json(fill).with_context(|| format!("`{key}`"))?)))
                .collect(),
        }
    }
}
