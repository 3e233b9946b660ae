//! Cloud Pak for Data's JSON: flows, subflows, pipelines, parameter sets and connections.

mod cel;
mod flow;
mod options;
mod pipeline;

use std::path::Path;

use anyhow::{Result, anyhow};
use serde_json::Value;

use crate::model::*;

/// Returns whether it is any of those.
pub fn read(path: &str, source: &str, export: &mut Export) -> Result<bool> {
    let document: Value = serde_json::from_str(source).map_err(|error| match error.line() {
        line if error.is_eof() => anyhow!("line {line}: the file is cut off"),
        line => anyhow!("line {line}: {error}"),
    })?;
    // The API wraps a flow, and an export does not.
    let body =
        if document["attachments"].is_object() { &document["attachments"] } else { &document };
    if let Some(primary) = pipeline(body, &body["primary_pipeline"]) {
        let names = [&document["metadata"]["name"], &body["name"]].map(text);
        let name = names.into_iter().find(|name| !name.is_empty());
        let mut design = Design {
            name: name.unwrap_or_else(|| name_of(path, primary)),
            id: text(&primary["id"]),
            description: text(&primary["description"]).trim().into(),
            ..Design::default()
        };
        if primary["runtime_ref"] == "kfp" {
            pipeline::read(body, primary, &mut design);
        } else {
            let is_shared = path.contains("data_intg_subflow") || body["doc_type"] == "subpipeline";
            design.kind = if is_shared { Kind::Container } else { Kind::Parallel };
            flow::read(body, primary, &mut design);
        }
        export.designs.push(design);
    } else if let Some(set) = document.get("parameter_set") {
        export.sets.push(parameter_set(set));
    } else if document.get("datasource_type").is_some() {
        export
            .connections
            .push((text(&document["name"]), options::of_connector(&document["properties"])));
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A flow is named by its file, unless that is named by an id.
fn name_of(path: &str, primary: &Value) -> String {
    let file = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
    let stem = file.strip_suffix(".json").unwrap_or(&file);
    let is_id = stem.len() == 36 && stem.chars().all(|c| c.is_ascii_hexdigit() || c == '-');
    primary["name"].as_str().filter(|name| is_id && !name.is_empty()).unwrap_or(stem).into()
}

fn pipeline<'a>(document: &'a Value, id: &Value) -> Option<&'a Value> {
    items(&document["pipelines"]).iter().find(|pipeline| pipeline["id"] == *id)
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn parameter_set(set: &Value) -> ParameterSet {
    let pair = |item: &Value| (text(&item["name"]), text(&item["value"]));
    let file =
        |file: &Value| (text(&file["name"]), items(&file["values"]).iter().map(pair).collect());
    ParameterSet {
        name: text(&set["name"]),
        description: text(&set["description"]),
        parameters: items(&set["parameters"]).iter().map(parameter).collect(),
        files: items(&set["value_sets"]).iter().map(file).collect(),
    }
}

fn parameter(item: &Value) -> Parameter {
    Parameter {
        name: text(&item["name"]),
        kind: match text(&item["type"]).to_ascii_lowercase().as_str() {
            "encrypted" => "secret",
            "int64" | "integer" => "integer",
            "sfloat" | "dfloat" | "double" | "float" => "float",
            "path" => "path",
            "enum" | "list" => "list",
            "date" => "date",
            "time" => "time",
            "timestamp" => "timestamp",
            _ => "string",
        },
        default: text(item.get("value").unwrap_or(&item["default"])),
        prompt: text(&item["prompt"]),
        description: text(&item["description"]),
        values: items(&item["valid_values"]).iter().map(text).collect(),
    }
}
