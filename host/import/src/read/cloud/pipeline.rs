//! A pipeline, as the sequence that does the same.

use serde_json::Value;

use super::cel::{Cel, VARIABLES};
use super::{items, parameter, pipeline, text};
use crate::model::*;
use crate::translate::{identifier, literal};

pub fn read(document: &Value, primary: &Value, design: &mut Design) {
    let settings = &document["app_data"]["pipeline_data"];
    design.kind = Kind::Sequence;
    design.parameters =
        items(&primary["app_data"]["pipeline_data"]["inputs"]).iter().map(parameter).collect();
    design.sets = items(&settings["parameter_sets"]).iter().map(|set| text(&set["name"])).collect();
    if settings["default_error_policy"] != "continue_on_error" {
        design.properties.add("jobseqcodegenopts", "handleaborts");
    }
    let nodes: Vec<_> =
        items(&document["pipelines"]).iter().flat_map(|drawing| items(&drawing["nodes"])).collect();
    let name_of = |id: &str| nodes.iter().find(|node| node["id"] == id).map(|node| name(node));
    let assets = &primary["app_data"]["ui_data"]["asset_metadata"];
    let mut canvas = Canvas { document, assets, design, cel: Cel { name_of: &name_of }, drawn: 0 };
    let variables = canvas.variables(items(&settings["variables"]));
    canvas.add(primary, variables);
}

struct Canvas<'a> {
    document: &'a Value,
    assets: &'a Value,
    design: &'a mut Design,
    cel: Cel<'a>,
    drawn: usize,
}

fn name(node: &Value) -> String {
    identifier(&text(&node["app_data"]["ui_data"]["label"]))
}

impl Canvas<'_> {
    fn variables(&mut self, variables: &[Value]) -> Option<usize> {
        let arguments: Vec<_> =
            variables.iter().map(|item| (text(&item["name"]), self.expression(item))).collect();
        let stage = (!arguments.is_empty())
            .then(|| self.design.add_stage(VARIABLES, "CUserVarsActivity"))?;
        self.design.stages[stage].arguments = arguments;
        Some(stage)
    }

    /// Adds the nodes, the first of which follow `start`. Returns those that nothing follows.
    fn add(&mut self, drawing: &Value, start: Option<usize>) -> Vec<usize> {
        self.drawn += 1;
        let nodes = items(&drawing["nodes"]);
        let ends: Vec<_> = nodes.iter().map(|node| self.node(node)).collect();
        for (node, &(to, _)) in nodes.iter().zip(&ends) {
            let links: Vec<_> =
                items(&node["inputs"]).iter().flat_map(|port| items(&port["links"])).collect();
            if let Some(from) = start.filter(|_| links.is_empty()) {
                self.design.connect(Link { from, to, ..Link::default() });
            }
            for link in links {
                match nodes.iter().position(|other| other["id"] == link["node_id_ref"]) {
                    Some(from) => {
                        self.link(ends[from].1, to, &link["app_data"]["pipeline_data"]["condition"])
                    }
                    None => self.design.loose_link(&name(node)),
                }
            }
        }
        ends.into_iter()
            .map(|(_, last)| last)
            .filter(|last| self.design.stages[*last].outputs.is_empty())
            .collect()
    }

    fn link(&mut self, from: usize, to: usize, condition: &Value) {
        let mut link = Link { from, to, ..Link::default() };
        if !condition.is_null() {
            link.leaving.add("conditiontype", "6");
            let expression = self.cel.condition(condition);
            link.leaving.add(
                "triggerexpression",
                expression.unwrap_or_else(|| self.unread(condition, "@FALSE")),
            );
        }
        self.design.connect(link);
    }

    fn unread(&mut self, original: &Value, stand_in: &str) -> String {
        let original = original.get("expression").unwrap_or(original);
        self.design.unread.push(("a pipeline's expression", text(original)));
        stand_in.into()
    }

    fn expression(&mut self, item: &Value) -> String {
        self.cel.value(item).unwrap_or_else(|| self.unread(&item["value_from"], "\"\""))
    }

    /// An input as text with references in it.
    fn property(&mut self, item: &Value) -> String {
        if item["value_from"].is_null() {
            return text(&item["value"]);
        }
        match self.expression(item) {
            name if name.chars().all(|c| c.is_alphanumeric() || "_.$".contains(c)) => {
                format!("#{name}#")
            }
            _ => self.unread(&item["value_from"], ""),
        }
    }

    /// The activity at which a node starts, and the one at which it ends.
    fn node(&mut self, node: &Value) -> (usize, usize) {
        let data = &node["app_data"]["pipeline_data"];
        let component = text(&data["config"]["link"]["component_id_ref"]);
        let inputs = items(&data["inputs"]);
        let input = |name: &str| {
            inputs
                .iter()
                .find(|item| item["name"] == name && item["group"].is_null())
                .unwrap_or(&Value::Null)
        };
        let (kind, names): (&str, &[(&str, &str)]) = match component.as_str() {
            "run-datastage-job" | "run-pipeline-job" => {
                ("CJobActivity", &[("job_run_name", "invocationid")])
            }
            "run-bash-script" => ("CExecCommandActivity", &[("script", "bash")]),
            "wait-sequencer-all" | "wait-sequencer-any" => ("CSequencer", &[]),
            "wait-file" => {
                ("CWaitForFileActivity", &[("file", "path"), ("timeout_length", "waitperiod")])
            }
            "control-terminator" => ("CTerminatorActivity", &[]),
            "control-sequential-for" | "control-parallel-for" => ("CStartLoopActivity", &LOOP),
            "send-email-datastage" | "send-email" => ("CNotificationActivity", &MAIL),
            other => (other, &[]),
        };
        let mut stage = Stage { name: name(node), kind: kind.into(), ..Stage::default() };
        for (own, classic) in names {
            stage.properties.add(classic, self.property(input(own)));
        }
        let flags = [
            ("sequencertype", component == "wait-sequencer-any"),
            ("waittoappear", input("wait_mode")["value"] != "disappear"),
            ("looptype", stage.properties.get("numericloopend").is_none()),
        ];
        flags
            .into_iter()
            .filter(|(_, is_on)| *is_on)
            .for_each(|(name, _)| stage.properties.add(name, "1"));
        stage.properties.add("errorpolicy", text(&input("error_policy")["value"]));
        stage.properties.add("jobname", self.job_name(&input("job")["value"]));
        for item in inputs.iter().filter(|item| !item["group"].is_null()) {
            let is_given = !item["value_from"].is_null() || !item["value"].is_null();
            let sign = if item["group"] == "env_variables" { "$" } else { "" };
            let value = match &item["value"] {
                Value::Object(_) => self.unread(&item["value"], &literal("")),
                _ => self.expression(item),
            };
            stage
                .arguments
                .extend(is_given.then(|| (format!("{sign}{}", text(&item["name"])), value)));
        }
        self.design.stages.push(stage);
        let first = self.design.stages.len() - 1;
        (first, self.body(node, first).unwrap_or(first))
    }

    /// A job is named by its id, and is called `FLOW.DataStage job`.
    fn job_name(&self, path: &Value) -> String {
        let id = path.as_str().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let name = text(&self.assets[id]["name"]);
        name.strip_suffix(".DataStage job").unwrap_or(&name).into()
    }

    /// Draws a loop's body, and returns its end.
    fn body(&mut self, node: &Value, start: usize) -> Option<usize> {
        let inner = pipeline(self.document, &node["subflow_ref"]["pipeline_id_ref"])?;
        if self.design.stages[start].kind != "CStartLoopActivity"
            || self.drawn >= crate::read::MOST_DEPTH
        {
            return None;
        }
        let last = self.add(inner, Some(start));
        let end = self.design.add_stage(&format!("{}_end", name(node)), "CEndLoopActivity");
        self.design.stages[end].properties.add("aftereverypass", "1");
        last.into_iter()
            .for_each(|from| self.design.connect(Link { from, to: end, ..Link::default() }));
        let mut back = Link { from: end, to: start, ..Link::default() };
        back.entering.add("linktype", "4");
        self.design.connect(back);
        Some(end)
    }
}

const LOOP: [(&str, &str); 6] = [
    ("text", "delimitedloopvalues"),
    ("separator", "delimiter"),
    ("start", "numericloopstart"),
    ("step", "numericloopincrement"),
    ("end", "numericloopend"),
    ("parallelism", "parallelism"),
];

const MAIL: [(&str, &str); 4] = [
    ("recipients_addr", "recipientaddress"),
    ("subject", "subject"),
    ("body", "body"),
    ("attachments", "attachments"),
];
