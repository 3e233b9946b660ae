use std::sync::Arc;

use anyhow::{Result, ensure};
use restage_data::suggestion;
use restage_sandbox::{Kind, Offer};
use serde_json::Value;

use crate::{Place, output};

/// List every stage type and activity type
#[derive(clap::Args)]
pub struct List;

/// Describe a stage type or an activity type, and its settings
#[derive(clap::Args)]
pub struct Show {
    #[arg(value_name = "TYPE")]
    name: String,
}

impl List {
    pub fn run(self, place: &Place) -> Result<()> {
        let mut offers = place.offers()?;
        offers.sort_by_key(|offer| (offer.kind == Kind::Activity, offer.name.clone()));
        let rows = offers.iter().map(|offer| {
            let plugin = offer.third_party().unwrap_or("built in");
            [printable(&offer.name), kind(offer).into(), plugin.into(), summary(&offer.schema)]
        });
        output::print(output::table(["type", "kind", "plugin", "does"], &[], rows))
    }
}

impl Show {
    pub fn run(self, place: &Place) -> Result<()> {
        let (plugins, kinds) = (place.plugins()?, [Kind::Stage, Kind::Activity]);
        let offers =
            kinds.into_iter().filter_map(|kind| plugins.offer(kind, &self.name).transpose());
        let offers: Vec<Arc<Offer>> = offers.collect::<Result<_>>()?;
        ensure!(
            !offers.is_empty(),
            "there is no type `{}`; {}",
            self.name,
            suggestion(&self.name, kinds.into_iter().flat_map(|kind| plugins.names(kind)))
        );
        output::print(Vec::from_iter(offers.iter().map(|offer| page(offer))).join("\n\n"))
    }
}

fn page(offer: &Offer) -> String {
    let mut rows = Vec::new();
    settings(&offer.schema, "", &mut rows);
    let mut parts = vec![
        format!("{} {}: {}", kind(offer), printable(&offer.name), description(&offer.schema)),
        output::table(["setting", "takes", "meaning"], &[], rows),
    ];
    if !offer.variables.is_empty() {
        parts.push(format!("It sets {}.", printable(&offer.variables.join(", "))));
    }
    parts.extend(
        offer
            .needs
            .iter()
            .map(|(grant, what)| format!("It asks for {} = [{what:?}].", grant.key())),
    );
    parts.join("\n\n")
}

/// A row for each key of a table, and for those of the tables in it.
fn settings(schema: &Value, prefix: &str, rows: &mut Vec<[String; 3]>) {
    for (key, setting) in schema["properties"].as_object().into_iter().flatten() {
        let is_required = items(&schema["required"]).any(|required| required == key);
        let name = format!("{prefix}{}", printable(key));
        let takes = takes(setting) + if is_required { ", required" } else { "" };
        rows.push([name.clone(), printable(&takes), description(setting)]);
        settings(setting, &format!("{name}."), rows);
        settings(&setting["additionalProperties"], &format!("{name}.NAME."), rows);
    }
}

fn takes(schema: &Value) -> String {
    let choices = items(&schema["anyOf"]).chain(items(&schema["oneOf"])).map(takes);
    let values = items(&schema["enum"]).chain(schema.get("const")).filter(|value| !value.is_null());
    let mut all: Vec<_> =
        choices.chain(values.map(Value::to_string)).filter(|one| !one.is_empty()).collect();
    if all.is_empty() {
        let types = items(&schema["type"]).filter_map(Value::as_str).filter(|ty| *ty != "null");
        all.extend(types.map(|ty| match ty {
            "string" => "text".into(),
            "array" => "list".into(),
            "object" => "table".into(),
            other => String::from(other),
        }));
    }
    all.join(" | ")
}

/// A list's items, or a single value as if it were a list.
fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
        .iter()
        .filter(|item| !item.is_null())
}

pub fn kind(offer: &Offer) -> &'static str {
    if offer.kind == Kind::Stage { "stage" } else { "activity" }
}

fn description(schema: &Value) -> String {
    printable(schema["description"].as_str().unwrap_or_default())
}

/// The first sentence of a description.
pub fn summary(schema: &Value) -> String {
    description(schema).split_inclusive(". ").next().unwrap_or_default().trim_end().into()
}

/// A stranger's text on one line, with nothing in it that a terminal would obey.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
