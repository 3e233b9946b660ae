//! The model to a project's files.

mod connection;
mod expression;
mod flow;
mod job;
mod names;
mod parameters;
mod sequence;
mod splicing;
mod table;

use std::collections::{BTreeMap, HashMap, HashSet};

pub use connection::Connection;
pub use expression::literal;
pub use names::identifier;

use crate::model::{Design, Export, Kind, Link, ParameterSet};
use crate::write::File;
use crate::{Gap, Options, Translation};

/// What has no counterpart is a gap.
type Outcome<T = ()> = Result<T, Gap>;

/// What all flows read, and what they add to.
struct Project<'a> {
    export: &'a Export,
    options: &'a Options,
    /// Of designs with one name, the last that was read.
    designs: HashMap<&'a str, &'a Design>,
    sets: BTreeMap<String, ParameterSet>,
    /// The sets that flows name and the export lacks. Their members are those that flows use.
    missing_sets: HashSet<String>,
    connections: Vec<Connection>,
}

impl Export {
    pub fn translate(&self, options: &Options) -> Translation {
        let flows = || self.designs.iter().filter(|design| design.kind != Kind::Container);
        let mut project = Project {
            export: self,
            options,
            designs: flows().map(|design| (design.name.as_str(), design)).collect(),
            sets: self.sets.iter().map(|set| (set.name.clone(), set.clone())).collect(),
            missing_sets: HashSet::new(),
            connections: Vec::new(),
        };
        let mut counts = HashMap::<&str, usize>::new();
        flows().for_each(|design| *counts.entry(&design.name).or_default() += 1);
        let (mut imported, mut files, mut taken) =
            (Vec::new(), Vec::new(), names::Taken::default());
        for design in flows() {
            if !std::ptr::eq(design, project.designs[design.name.as_str()]) {
                continue;
            }
            let mut flow = flow::Flow::new(design, &mut project);
            if let count @ 2.. = counts[design.name.as_str()] {
                flow.note(format!(
                    "The exports have {count} designs of this name, and this is the last."
                ));
            }
            let (report, body) = flow.translate(taken.claim(&identifier(&design.name)));
            files.push(File { path: report.path.clone(), body, is_stand_in: false });
            imported.push(report);
        }
        for set in project.sets.values() {
            files.extend(parameters::files(set, project.missing_sets.contains(&set.name)));
        }
        Translation { flows: imported, files, connections: project.connections }
    }
}

/// Each stage after those whose links it follows, and close to them. `None` if they make a circle.
fn flow_order(design: &Design, is_followed: impl Fn(&Link) -> bool) -> Option<Vec<usize>> {
    let followed = |links: &[usize]| -> Vec<&Link> {
        links.iter().map(|link| &design.links[*link]).filter(|link| is_followed(link)).collect()
    };
    let mut waiting: Vec<_> =
        design.stages.iter().map(|stage| followed(&stage.inputs).len()).collect();
    let mut ready: Vec<_> = (0..waiting.len()).rev().filter(|stage| waiting[*stage] == 0).collect();
    let mut order = Vec::new();
    while let Some(stage) = ready.pop() {
        order.push(stage);
        for link in followed(&design.stages[stage].outputs).into_iter().rev() {
            waiting[link.to] -= 1;
            ready.extend((waiting[link.to] == 0).then_some(link.to));
        }
    }
    (order.len() == waiting.len()).then_some(order)
}
