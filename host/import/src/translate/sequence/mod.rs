//! A sequence.

mod activities;
mod triggers;

use std::collections::HashMap;

use toml_edit::{InlineTable, Table};

use super::expression::{mentions, rename};
use super::flow::{Flow, original};
use super::table::{Put, computed, list, typed};
use super::{flow_order, names};
use crate::Gap;
use crate::model::{Design, Link, Stage};

const START_LOOP: &str = "CStartLoopActivity";
const END_LOOP: &str = "CEndLoopActivity";
/// Where a pass might not get to its End Loop, its first activity counts passes in this variable,
/// and the End Loop copies the count.
const PASS: &str = "Pass";

struct Sequence<'a, 'p, 'f> {
    flow: &'f mut Flow<'a, 'p>,
    design: &'a Design,
    names: Vec<String>,
    /// For each activity, the loop whose body it is in.
    within: Vec<Option<usize>>,
    /// For each End Loop, its Start Loop.
    start_of: Vec<Option<usize>>,
    /// For each Start Loop whose passes are counted, the activity that does so.
    counters: HashMap<usize, String>,
}

pub fn translate(flow: &mut Flow) {
    let design = flow.design;
    let mut taken = names::Taken::default();
    let names = design.stages.iter().map(|stage| taken.claim(&names::step(&stage.name))).collect();
    let none = vec![None; design.stages.len()];
    let mut sequence = Sequence {
        flow,
        design,
        names,
        within: none.clone(),
        start_of: none,
        counters: HashMap::new(),
    };
    let Some(order) = flow_order(design, |link| !is_return(link)) else {
        return sequence
            .flow
            .gap("", Gap::new("activities that trigger each other in a circle", ""));
    };
    order.iter().for_each(|activity| sequence.place(*activity));
    order.iter().for_each(|activity| sequence.add(*activity, &mut taken));
}

impl<'a> Sequence<'a, '_, '_> {
    fn inputs(&self, activity: usize) -> Vec<&'a Link> {
        let links =
            self.design.stages[activity].inputs.iter().map(|link| &self.design.links[*link]);
        links.filter(|link| !is_return(link)).collect()
    }

    fn outputs(&self, activity: usize) -> impl Iterator<Item = &'a Link> + use<'a> {
        let design = self.design;
        design.stages[activity].outputs.iter().map(|link| &design.links[*link])
    }

    /// Finds the loop that an activity is in, from those of the activities before it.
    fn place(&mut self, activity: usize) {
        let stage = &self.design.stages[activity];
        let leads_into = |link: &&Link| match self.design.stages[link.from].kind.as_str() {
            START_LOOP => Some(link.from),
            END_LOOP => self.start_of[link.from].and_then(|start| self.within[start]),
            _ => self.within[link.from],
        };
        let loops: Vec<_> = self.inputs(activity).iter().map(leads_into).collect();
        self.within[activity] = loops.first().copied().flatten();
        if stage.kind == END_LOOP {
            self.start_of[activity] =
                self.outputs(activity).find(|link| is_return(link)).map(|link| link.to);
        }
        let is_astray = stage.kind == END_LOOP
            && (self.start_of[activity].is_none()
                || self.start_of[activity] != self.within[activity]);
        if is_astray || loops.iter().any(|other| *other != loops[0]) {
            self.flow.gap(&stage.name, Gap::new("a link into or out of the middle of a loop", ""));
        }
    }

    /// A pass that does not get to its End Loop is the last, and then nothing follows the loop.
    fn may_be_missed(&self, end: usize) -> bool {
        let is_in_body = |activity: &usize| {
            self.start_of[end].is_some() && self.within[*activity] == self.start_of[end]
        };
        let mut body =
            (0..self.design.stages.len()).filter(is_in_body).filter(|activity| *activity != end);
        !self.design.stages[end].properties.is_on("aftereverypass")
            && body.any(|activity| self.outputs(activity).any(triggers::is_conditional))
    }

    fn end_of(&self, start: usize) -> Option<usize> {
        self.start_of.iter().position(|own| *own == Some(start))
    }

    /// Whether a loop's latest pass got to its end, where one might not.
    fn has_reached_end(&self, start: usize) -> Option<String> {
        let (counter, end) = (self.counters.get(&start)?, &self.names[self.end_of(start)?]);
        Some(format!("NullToZero({end}.{PASS}) = NullToZero({counter}.{PASS})"))
    }

    fn add(&mut self, activity: usize, taken: &mut names::Taken) {
        let (stage, name) = (&self.design.stages[activity], self.names[activity].clone());
        if stage.kind == END_LOOP && !self.may_be_missed(activity) {
            return;
        }
        if self.end_of(activity).is_some_and(|end| self.may_be_missed(end)) {
            self.counters.insert(activity, taken.claim(&format!("{name}_pass")));
        }
        let settings = self.activity(activity).unwrap_or_else(|gap| {
            self.flow.gap(&name, gap);
            typed(&stage.kind)
        });
        let mut table = self.framed(activity, &settings);
        table.extend(settings);
        if stage.properties.is_on("checkpoint") {
            table.put("checkpoint", false);
        }
        self.flow.steps.push((name.clone(), table));
        if let Some(counter) = self.counters.get(&activity) {
            let set = InlineTable::new()
                .with(PASS, computed(&format!("NullToZero({counter}.{PASS}) + 1")));
            self.flow
                .steps
                .push((counter.clone(), typed("variables").with("in", &name).with("set", set)));
        }
        if self.flow.is_faithful() && self.fails_quietly(activity) {
            let mut gate = typed("gate")
                .with("description", "DataStage's sequence goes on past this failure.");
            gate.put_some("in", self.within[activity].map(|start| &self.names[start]));
            gate.put("after", triggers::on(&name, "failed"));
            self.flow.steps.push((taken.claim(&format!("{name}_failed")), gate));
        }
    }

    /// The keys that any activity has.
    fn framed(&self, activity: usize, settings: &Table) -> Table {
        let mut table = typed(settings["type"].as_str().unwrap_or_default());
        table.put_text("description", &self.design.stages[activity].description);
        table.put_some("in", self.within[activity].map(|start| &self.names[start]));
        let mut after: Vec<_> =
            self.inputs(activity).into_iter().filter_map(|link| self.trigger(link)).collect();
        match after.len() {
            0 => {}
            1 => table.put("after", after.remove(0)),
            _ => {
                table.put("after", list(after));
                table.put_some(
                    "wait",
                    self.design.stages[activity].properties.is_on("sequencertype").then_some("any"),
                );
            }
        }
        table
    }
}

fn no_counterpart(what: String, stage: &Stage) -> Gap {
    let arguments = stage.arguments.iter().map(|(name, value)| format!("{name} = {value}\n"));
    Gap::new(what, original(&stage.properties) + &arguments.collect::<String>())
}

/// Whether it leads from an End Loop back to its start.
fn is_return(link: &Link) -> bool {
    link.entering.text("linktype") == "4"
}

/// In DataStage a command's output ends in a field mark, which an expression that counts its
/// characters or fields allows for.
fn basic(written: &str) -> String {
    let counts = ["Len", "Right", "Count", "DCount"].iter().any(|name| mentions(written, name));
    rename(written, |name| {
        let is_output = counts && name.ends_with(".$CommandOutput");
        is_output.then(|| format!("(If {name} = '' Then '' Else {name} : @FM)"))
    })
}
