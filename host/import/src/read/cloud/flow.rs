//! A flow or subflow: a parallel job or a shared container.

use serde_json::Value;

use super::{entries, items, options, parameter, pipeline, text};
use crate::model::*;
use crate::read::values::{number, sql_type};

pub fn read(document: &Value, primary: &Value, design: &mut Design) {
    design.parameters =
        items(&document["parameters"]["local_parameters"]).iter().map(parameter).collect();
    design.sets =
        items(&document["external_paramsets"]).iter().map(|set| text(&set["name"])).collect();
    design.properties = options::of_connector(&primary["app_data"]["datastage"]);
    Canvas { document, design, drawn: vec![primary] }.add(primary, None);
}

struct Canvas<'a> {
    document: &'a Value,
    design: &'a mut Design,
    /// Each pipeline is drawn once, so one that holds itself does no harm.
    drawn: Vec<&'a Value>,
}

impl<'a> Canvas<'a> {
    fn add(&mut self, drawing: &'a Value, container: Option<usize>) {
        let (nodes, first) = (items(&drawing["nodes"]), self.design.stages.len());
        self.design.stages.extend(nodes.iter().map(|node| Stage { container, ..stage(node) }));
        for (to, node) in nodes.iter().enumerate() {
            for port in items(&node["inputs"]) {
                items(&port["links"])
                    .iter()
                    .for_each(|link| self.link(nodes, first, to, port, link));
            }
        }
        for (place, node) in nodes.iter().enumerate() {
            self.order(first + place, node);
            let inner = pipeline(self.document, &node["subflow_ref"]["pipeline_id_ref"]);
            if let Some(inner) =
                inner.filter(|inner| !self.drawn.iter().any(|drawn| std::ptr::eq(*drawn, *inner)))
                && self.design.stages[first + place].kind == CONTAINER
                && self.drawn.len() < crate::read::MOST_DEPTH
            {
                self.drawn.push(inner);
                self.design.stages[first + place].properties.add("view", "local");
                self.add(inner, Some(first + place));
            }
        }
    }

    fn link(&mut self, nodes: &[Value], first: usize, to: usize, port: &Value, drawn: &Value) {
        let name = text(&drawn["link_name"]);
        let from = nodes.iter().position(|node| node["id"] == drawn["node_id_ref"]);
        let outputs = from.map_or(&[][..], |from| items(&nodes[from]["outputs"]));
        let output = outputs.iter().find(|output| output["id"] == drawn["port_id_ref"]);
        let Some((from, output)) =
            from.zip(output.or(outputs.first().filter(|_| outputs.len() == 1)))
        else {
            return self.design.loose_link(&name);
        };
        let mut link = Link {
            name,
            from: first + from,
            to: first + to,
            columns: self.columns(output, port),
            leaving: options::of(&output["parameters"]),
            entering: options::of(&port["parameters"]),
        };
        link.entering.0.extend(options::of_connector(&port["parameters"]["interaction"]).0);
        link.entering.add("partnerlink", text(&drawn["app_data"]["datastage"]["partner_link_in"]));
        link.leaving.add("partnerlink", text(&drawn["app_data"]["datastage"]["partner_link_out"]));
        match drawn["type_attr"].as_str() {
            Some("REFERENCE") => link.entering.add("linktype", "2"),
            Some("REJECT") => link.entering.add("linktype", "3"),
            _ => {}
        }
        let rank = outputs.iter().position(|other| std::ptr::eq(other, output));
        link.leaving.add("port", rank.unwrap_or(0).to_string());
        self.design.connect(link);
    }

    /// Links are in the order of the ports, unless the user chose another.
    fn order(&mut self, stage: usize, node: &Value) {
        let (stage, links) = (&mut self.design.stages[stage], &self.design.links);
        stage.outputs.sort_by_key(|link| number(links[*link].leaving.text("port")));
        for (own, list) in [
            (&mut stage.inputs, "InputlinkOrderingList"),
            (&mut stage.outputs, "OutputlinkOrderingList"),
        ] {
            let list = items(&node["parameters"][list]);
            let rank =
                |link: &usize| list.iter().position(|item| item["link_name"] == *links[*link].name);
            if own.iter().all(|link| rank(link).is_some()) {
                own.sort_by_key(rank);
            }
        }
    }

    fn columns(&self, output: &Value, input: &Value) -> Vec<Column> {
        let schemas = items(&self.document["schemas"]);
        let schema = [output, input]
            .into_iter()
            .find_map(|port| schemas.iter().find(|schema| schema["id"] == port["schema_ref"]));
        let column = |field: &Value| {
            let derived = |list: &Value, key| {
                let found = items(list).iter().find(|item| item["columnName"] == field["name"]);
                found.map(|item| text(&item[key])).filter(|text| !text.is_empty())
            };
            let (values, metadata) = (&output["parameters"]["valueDerivation"], &field["metadata"]);
            let sql_type = sql_type(&text(&field["app_data"]["odbc_type"]));
            let precision = Some(number(&text(&metadata["decimal_precision"])))
                .filter(|digits| sql_type == 3 && *digits > 0);
            Column {
                name: text(&field["name"]),
                sql_type,
                precision: precision.unwrap_or(number(&text(&metadata["max_length"]))),
                scale: number(&text(&metadata["decimal_scale"])),
                nullable: field["nullable"] != false,
                key: metadata["is_key"] == true,
                unsigned: text(&field["app_data"]["type_code"]).starts_with("UINT"),
                derivation: derived(values, "parsedExpression")
                    .or_else(|| derived(values, "sourceColumn"))
                    .unwrap_or_else(|| text(&metadata["source_field_id"])),
                key_expression: derived(
                    &input["parameters"]["lookupDerivation"],
                    "parsedExpression",
                )
                .unwrap_or_default(),
                format: text(&field["app_data"]["apt_field_properties"]),
                initial: String::new(),
            }
        };
        schema.map_or(Vec::new(), |schema| items(&schema["fields"]).iter().map(column).collect())
    }
}

fn stage(node: &Value) -> Stage {
    let parameters = &node["parameters"];
    let variables = |list| items(&parameters[list]).iter().map(variable).collect();
    let mut stage = Stage {
        name: text(&node["app_data"]["ui_data"]["label"]),
        kind: match (node["op"].as_str(), parameters["stage_type"].as_str()) {
            (Some(kind), _) | (_, Some(kind)) if !kind.is_empty() => kind,
            _ if node["type"] == "super_node" => CONTAINER,
            _ => BOUNDARY,
        }
        .into(),
        description: text(&node["description"]),
        properties: options::of(parameters),
        variables: variables("StageVariables"),
        loop_variables: variables("LoopVariables"),
        arguments: entries(&parameters["external_parameters"])
            .map(|(name, value)| (name.clone(), text(value)))
            .collect(),
        ..Stage::default()
    };
    stage.properties.0.extend(options::of_connector(&node["connection"]["properties"]).0);
    let connection = &node["connection"];
    stage.properties.add("dataconnection", text(&connection["name"]));
    stage.properties.add("dataconnection", text(&connection["connData"]["connectionName"]));
    stage.properties.add("containername", text(&node["subflow_ref"]["name"]));
    stage.properties.add("containerid", text(&node["subflow_ref"]["pipeline_id_ref"]));
    items(&parameters["Triggers"])
        .iter()
        .for_each(|trigger| stage.properties.add("trigger", text(trigger)));
    stage
}

fn variable(item: &Value) -> Column {
    Column {
        name: text(&item["Name"]),
        sql_type: sql_type(&text(&item["SqlType"])),
        precision: number(&text(&item["Precision"])),
        scale: number(&text(&item["Scale"])),
        nullable: true,
        derivation: text(&item["Derivation"]),
        initial: text(&item["InitialValue"]),
        ..Column::default()
    }
}
