//! A member of an ISX archive.

use super::values::{Escapes, description, number, sql_type, unescape, value_files};
use super::xml::Element;
use crate::model::*;

pub fn read(root: &Element, export: &mut Export) {
    match root.name.as_str() {
        "DSParameterSetSDO" => export.sets.push(ParameterSet {
            name: text(root, "name"),
            description: described(root),
            parameters: root.all("has_ParameterDef").map(parameter).collect(),
            files: value_files(&text(root, "paramValues")),
        }),
        name if name == "DSJobDefSDO" || name.contains("Container") => {
            export.designs.push(design(root))
        }
        _ => {}
    }
}

fn text(element: &Element, attribute: &str) -> String {
    unescape(element.attribute(attribute), Escapes::All)
}

fn described(element: &Element) -> String {
    description(&text(element, "shortDescription"), &text(element, "longDescription"))
}

fn design(root: &Element) -> Design {
    let is_set = |item: &&Element| item.attribute("extendedType") == "Parameterset";
    let (sets, own): (Vec<_>, Vec<_>) = root.all("has_ParameterDef").partition(is_set);
    let mut design = Design {
        name: text(root, "name"),
        kind: match root.attribute("jobType") {
            _ if root.name != "DSJobDefSDO" => Kind::Container,
            "Parallel" => Kind::Parallel,
            "Sequence" => Kind::Sequence,
            _ => Kind::Basic,
        },
        folder: text(root, "category"),
        description: described(root),
        parameters: own.into_iter().map(parameter).collect(),
        sets: sets.iter().map(|set| text(set, "name")).collect(),
        properties: properties(root),
        ..Design::default()
    };
    for call in root.all("has_FunctionCall") {
        let argument: String =
            call.all("has_ParameterVal").map(|item| text(item, "valueExpression")).collect();
        let name = format!("{}Subr", call.attribute("callContext"));
        design.properties.add(&name, format!("{}\\{argument}", call.attribute("functionName")));
    }
    let is_link = |object: &&Element| object.attribute("type").ends_with("DSLinkSDO");
    let (links, stages): (Vec<_>, Vec<_>) = root.all("contains_JobObject").partition(is_link);
    design.stages = stages.iter().map(|element| stage(element)).collect();
    join(&mut design, &stages, &links);
    design
}

fn join(design: &mut Design, stages: &[&Element], links: &[&Element]) {
    // The stage that has a pin, the pin's place in that stage's order, and the pin's properties.
    let find = |id: &str, child, order| {
        stages.iter().enumerate().find_map(|(place, stage)| {
            let pin = stage.all(child).find(|pin| pin.attribute("id") == id)?;
            let rank = stage
                .attribute(order)
                .split('|')
                .position(|own| own == pin.attribute("internalID"));
            Some((place, rank, properties(pin)))
        })
    };
    let edge = (design.kind == Kind::Container)
        .then(|| (design.add_stage("", BOUNDARY), None, Properties::default()));
    let mut ranks = Vec::new();
    for element in links {
        let from = find(element.attribute("from_OutputPin"), "has_OutputPin", "outputPins")
            .or(edge.clone());
        let to =
            find(element.attribute("to_InputPin"), "has_InputPin", "inputPins").or(edge.clone());
        let Some(((from, from_rank, leaving), (to, to_rank, entering))) = from.zip(to) else {
            design.loose_link(element.attribute("name"));
            continue;
        };
        ranks.push((from_rank, to_rank));
        design.connect(filled(Link { from, to, leaving, entering, ..Link::default() }, element));
    }
    for stage in &mut design.stages {
        stage.outputs.sort_by_key(|link| ranks[*link].0);
        stage.inputs.sort_by_key(|link| ranks[*link].1);
    }
}

fn filled(mut link: Link, element: &Element) -> Link {
    link.name = text(element, "name");
    link.columns = element.all("contains_FlowVariable").map(column).collect();
    for item in element.all("has_ParameterVal") {
        let end =
            if item.attribute("usage") == "In" { &mut link.entering } else { &mut link.leaving };
        end.add_option(item.attribute("parameterName"), &text(item, "valueExpression"));
    }
    for constraint in element.all("has_FilterConstraint") {
        match constraint.attribute("usage") {
            "In" => link.entering.add("condition", text(constraint, "filterExpression")),
            _ => link.leaving.add("constraint", text(constraint, "filterExpression")),
        }
    }
    link
}

fn stage(element: &Element) -> Stage {
    let mut stage = Stage {
        name: text(element, "name"),
        kind: text(element, "stageType"),
        description: described(element),
        properties: properties(element),
        ..Stage::default()
    };
    for item in element.all("has_ParameterVal") {
        let (name, value) = (item.attribute("parameterName"), text(item, "valueExpression"));
        match item.attribute("paramType") {
            "Jobinvocationid" => stage.properties.add("invocationid", value),
            "" if item.attribute("valueType").is_empty() => {
                stage.properties.add_option(name, &value)
            }
            _ => stage.arguments.push((name.into(), value)),
        }
    }
    for item in element.all("contains_FlowVariable") {
        let variable = Column { nullable: true, ..column(item) };
        match item.attribute("group") {
            "1" => stage.loop_variables.push(variable),
            "2" => stage.properties.add("loopcondition", variable.derivation),
            _ => stage.variables.push(variable),
        }
    }
    element
        .all("has_FunctionCall")
        .for_each(|call| stage.properties.add("trigger", text(call, "functionName")));
    stage
}

fn properties(element: &Element) -> Properties {
    let mut properties = Properties::default();
    let is_bookkeeping = |name: &str| {
        ["ID", "id", "name", "type", "Timestamp", "User", "Root", "Version"]
            .iter()
            .any(|end| name == *end || name.ends_with(end) && end.starts_with(char::is_uppercase))
    };
    for (name, _) in element.attributes.iter().filter(|(name, _)| !is_bookkeeping(name)) {
        properties.add(name, text(element, name));
    }
    let bags = element.children.iter().filter(|child| child.name.ends_with("_DSMetaBag"));
    for item in bags.flat_map(|bag| &bag.children) {
        properties.add_meta(item.attribute("name"), &text(item, "value"));
    }
    properties
}

fn column(element: &Element) -> Column {
    let expression =
        |child| element.all(child).map(|derivation| text(derivation, "expression")).collect();
    Column {
        name: text(element, "name"),
        sql_type: sql_type(element.attribute("oDBCType")),
        precision: number(element.attribute("maximumLength")),
        scale: number(element.attribute("fractionDigits")),
        nullable: element.attribute("isNullable") != "false",
        key: element.attribute("isKey") == "true",
        unsigned: element.attribute("isSigned") == "false",
        derivation: expression("hasValue_Derivation"),
        key_expression: expression("hasLookup_Derivation"),
        format: text(element, "aPTFieldProperties"),
        initial: text(element, "defaultValue"),
    }
}

fn parameter(element: &Element) -> Parameter {
    Parameter {
        name: text(element, "name"),
        kind: match (element.attribute("extendedType"), element.attribute("typeCode")) {
            ("Encrypted", _) => "secret",
            ("Pathname", _) => "path",
            ("Stringlist", _) => "list",
            (_, "Int32" | "Int64") => "integer",
            (_, "Sfloat" | "Dfloat") => "float",
            (_, "Date") => "date",
            (_, "Time") => "time",
            _ => "string",
        },
        default: text(element, "defaultValue"),
        prompt: text(element, "displayCaption"),
        description: text(element, "longDescription"),
        values: text(element, "validList").split_terminator('\t').map(String::from).collect(),
    }
}
