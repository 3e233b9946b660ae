//! The part of a pipeline's expression language, CEL, that DataStage BASIC can say too.

use serde_json::Value;

use super::{items, text};

/// The activity that holds a pipeline's user variables.
pub const VARIABLES: &str = "vars";

/// `name_of` gives the activity that a node's id stands for. `None`: it has no counterpart.
pub struct Cel<'a> {
    pub name_of: &'a dyn Fn(&str) -> Option<String>,
}

impl Cel<'_> {
    /// An input or operand: a `value`, or a `value_from`.
    pub fn value(&self, item: &Value) -> Option<String> {
        let from = &item["value_from"];
        if let Some(expression) = from["expression"].as_str() {
            return self.expression(expression);
        }
        if let Some(output) = from.get("node_output") {
            return self.result(output["node_id_ref"].as_str()?, output["param_name"].as_str()?);
        }
        if let Some(input) = from.get("pipeline_input") {
            let parts = [&input["parameter_set"], &input["param_name"]].map(Value::as_str);
            return Some(parts.into_iter().flatten().collect::<Vec<_>>().join("."))
                .filter(|name| !name.is_empty());
        }
        from.is_null().then(|| crate::translate::literal(&text(&item["value"])))
    }

    pub fn condition(&self, condition: &Value) -> Option<String> {
        if let Some(expression) = condition["expression"].as_str() {
            return self.expression(expression);
        }
        let operand = |item: &Value| match item.get("operator") {
            Some(_) => Some(format!("({})", self.condition(item)?)),
            None => self.value(item),
        };
        let operands: Option<Vec<_>> = items(&condition["operands"]).iter().map(operand).collect();
        Some(operands?.join(&format!(" {} ", operator(condition["operator"].as_str()?)?)))
    }

    /// `+` is left out, as it joins texts too.
    fn expression(&self, mut rest: &str) -> Option<String> {
        let mut parts = Vec::new();
        while let Some(first) = rest.trim_start().chars().next() {
            rest = rest.trim_start();
            let run = |part: fn(char) -> bool| rest.len() - rest.trim_start_matches(part).len();
            let (part, length) = match first {
                '"' | '\'' => {
                    let quoted = &rest[..rest[1..].find(first)? + 2];
                    ((!quoted.contains('\\')).then(|| quoted.to_owned())?, quoted.len())
                }
                '(' | ')' => (first.to_string(), 1),
                _ if first.is_ascii_alphanumeric() => {
                    let length = run(|c| c.is_ascii_alphanumeric() || "._".contains(c));
                    (self.name(&rest[..length])?, length)
                }
                _ => {
                    let length = run(|c| "=!<>&|".contains(c));
                    (operator(&rest[..length])?.to_owned(), length)
                }
            };
            parts.push(part);
            rest = &rest[length..];
        }
        // The two languages rank `And` and `Or` differently.
        let has = |word: &str| parts.iter().any(|part| part == word);
        (!(has("And") && has("Or"))).then(|| parts.join(" "))
    }

    fn name(&self, name: &str) -> Option<String> {
        match name.split('.').collect::<Vec<_>>()[..] {
            _ if name.parse::<f64>().is_ok() => Some(name.into()),
            ["true"] => Some("@TRUE".into()),
            ["false"] => Some("@FALSE".into()),
            ["params", name] => Some(name.into()),
            ["param_sets", set, name] => Some(format!("{set}.{name}")),
            ["vars", name] => Some(format!("{VARIABLES}.{name}")),
            ["tasks", node, "results", result] => self.result(node, result),
            _ => None,
        }
    }

    fn result(&self, node: &str, result: &str) -> Option<String> {
        let variable = match result {
            "return_value" => "$ReturnValue",
            "standard_output" => "$CommandOutput",
            "user_status" => "$UserStatus",
            "job_name" => "$JobName",
            _ => return None,
        };
        Some(format!("{}.{variable}", (self.name_of)(node)?))
    }
}

fn operator(symbol: &str) -> Option<&str> {
    match symbol {
        "==" => Some("="),
        "!=" => Some("<>"),
        "&&" | "and" => Some("And"),
        "||" | "or" => Some("Or"),
        "<" | "<=" | ">" | ">=" => Some(symbol),
        _ => None,
    }
}
