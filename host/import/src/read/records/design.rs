//! From records to the model.

use std::collections::HashMap;

use super::Block;
use crate::model::*;
use crate::read::values::{description, number, value_files};

/// Generated text, and what the model holds in another way.
const PASSED_OVER: [&str; 9] = [
    "OrchestrateCode",
    "Identifier",
    "Name",
    "Description",
    "FullDescription",
    "Readonly",
    "NextID",
    "Properties",
    "MetaBag",
];

pub(super) fn add(block: &Block, export: &mut Export) {
    if block.kind == "DSPARAMETERSETS" {
        export.sets.extend(block.children.iter().map(|record| ParameterSet {
            name: record.get("Identifier").into(),
            description: description(record.get("Description"), record.get("FullDescription")),
            parameters: record.all("Parameters").map(parameter).collect(),
            files: value_files(record.get("ParamValues")),
        }));
    } else if let Some(root) =
        block.children.iter().find(|record| record.get("Identifier") == "ROOT")
    {
        export.designs.push(design(block, root));
    }
}

fn design(block: &Block, root: &Block) -> Design {
    let (sets, own): (Vec<_>, Vec<_>) =
        root.all("Parameters").partition(|item| item.get("ParamType") == "13");
    let mut design = Design {
        name: root.get("Name").into(),
        kind: match (block.kind, root.get("JobType")) {
            ("DSSHAREDCONTAINER", _) => Kind::Container,
            (_, "2") => Kind::Sequence,
            (_, "3") => Kind::Parallel,
            _ => Kind::Basic,
        },
        folder: root.get("Category").into(),
        description: description(root.get("Description"), root.get("FullDescription")),
        parameters: own.into_iter().map(parameter).collect(),
        sets: sets.iter().map(|set| set.get("Name").into()).collect(),
        properties: properties(root),
        ..Design::default()
    };
    let records: Vec<_> = block.children.iter().filter(|record| is_stage(record)).collect();
    design.stages = records.iter().map(|record| stage(record)).collect();
    for (stage, record) in design.stages.iter_mut().zip(&records) {
        stage.container =
            records.iter().position(|owner| owner.get("View") == record.get("Identifier"));
    }
    join(&mut design, block, &records);
    design
}

/// A canvas is one if it has pins, which are then its container's.
fn is_stage(record: &Block) -> bool {
    let has = |key| !record.get(key).is_empty();
    has("StageType") || has("InputPins") || has("OutputPins") || record.get("OLEType") == CONTAINER
}

fn join(design: &mut Design, block: &Block, stages: &[&Block]) {
    let records: HashMap<_, _> =
        block.children.iter().map(|record| (record.get("Identifier"), record)).collect();
    let pins = |key| {
        let of_stage = |(stage, record): (usize, &&Block)| -> Vec<_> {
            record.get(key).split('|').filter_map(|pin| Some((stage, *records.get(pin)?))).collect()
        };
        stages.iter().enumerate().flat_map(of_stage).collect::<Vec<_>>()
    };
    let (inputs, outputs) = (pins("InputPins"), pins("OutputPins"));
    let mut joined = vec![None; inputs.len()];
    for (from, pin) in outputs {
        // Old releases name only the stage at the other end.
        let (stage, partner) =
            pin.get("Partner").split_once('|').unwrap_or((pin.get("Partner"), ""));
        let is_other_end = |(to, input): &(usize, &Block)| match partner {
            "" => stages[*to].get("Identifier") == stage && input.get("Name") == pin.get("Name"),
            _ => input.get("Identifier") == partner,
        };
        let Some(place) =
            inputs.iter().position(is_other_end).filter(|place| joined[*place].is_none())
        else {
            design.loose_link(pin.get("Name"));
            continue;
        };
        let (to, input) = inputs[place];
        joined[place] = Some(design.links.len());
        design.stages[from].outputs.push(design.links.len());
        design.links.push(Link {
            name: pin.get("Name").into(),
            from,
            to,
            columns: pin.all("Columns").map(column).collect(),
            leaving: properties(pin),
            entering: properties(input),
        });
    }
    for ((to, pin), link) in inputs.into_iter().zip(joined) {
        match link {
            Some(link) => design.stages[to].inputs.push(link),
            None => design.loose_link(pin.get("Name")),
        }
    }
}

fn stage(record: &Block) -> Stage {
    let arguments = record.all("ParameterValues").chain(record.all("Variables"));
    let mut stage = Stage {
        name: record.get("Name").into(),
        kind: match (record.get("OLEType"), record.get("StageType")) {
            ("CContainerView", _) => BOUNDARY,
            (kind @ CONTAINER, _) | (kind, "") | (_, kind) => kind,
        }
        .into(),
        description: description(record.get("Description"), record.get("FullDescription")),
        properties: properties(record),
        variables: record.all("StageVars").map(variable).collect(),
        loop_variables: record.all("LoopVars").map(variable).collect(),
        arguments: arguments
            .map(|item| (item.get("Name").into(), item.get("Description").into()))
            .collect(),
        ..Stage::default()
    };
    for condition in record.all("LoopCondition") {
        stage.properties.0.retain(|property| property.name != "loopcondition");
        stage.properties.add("loopcondition", condition.get("Expression"));
    }
    record
        .all("StageTriggers")
        .for_each(|trigger| stage.properties.add("trigger", trigger.get("RoutineName")));
    stage
}

fn properties(record: &Block) -> Properties {
    let mut properties = Properties::default();
    for (key, value) in record.keys.iter().filter(|(key, _)| !PASSED_OVER.contains(key)) {
        properties.add(key, &**value);
    }
    record
        .all("Properties")
        .for_each(|item| properties.add_option(item.get("Name"), item.get("Value")));
    record.all("MetaBag").for_each(|item| properties.add_meta(item.get("Name"), item.get("Value")));
    properties
}

fn column(record: &Block) -> Column {
    Column {
        name: record.get("Name").into(),
        sql_type: record.get("SqlType").parse().unwrap_or(12),
        precision: number(record.get("Precision")),
        scale: number(record.get("Scale")),
        nullable: record.get("Nullable") != "0",
        key: number(record.get("KeyPosition")) > 0,
        unsigned: record.get("ExtendedPrecision") == "1",
        derivation: record.get("Derivation").into(),
        key_expression: record.get("KeyExpression").into(),
        format: record.get("APTFieldProp").into(),
        initial: record.get("InitialValue").into(),
    }
}

fn variable(record: &Block) -> Column {
    Column {
        derivation: record.get("Expression").into(),
        scale: number(record.get("ColScale")),
        ..column(record)
    }
}

fn parameter(record: &Block) -> Parameter {
    let kinds = ["string", "secret", "integer", "float", "path", "list", "date", "time"];
    Parameter {
        name: record.get("Name").into(),
        kind: kinds.get(number(record.get("ParamType")) as usize).unwrap_or(&"string"),
        default: record.get("Default").into(),
        prompt: record.get("Prompt").into(),
        description: record.get("HelpTxt").into(),
        values: record.get("ListValues").split_terminator('\t').map(String::from).collect(),
    }
}
