//! Works out which columns anything needs, so that sources can leave the others unconverted.

use super::stages::Stages;
use crate::graph::Port;
use crate::node::Node;
use crate::planning;

/// For each of a stage's links and each of its columns, whether it is needed. The first answer
/// stands, since the stage is opened with it.
pub fn settle<'a>(stages: &Stages, node: &'a Node) -> &'a [Vec<bool>] {
    node.wanted.get_or_init(|| {
        // Where a bad row does not stop the job, which rows are bad must not depend on their readers.
        let checks_all = node.is_tolerant() && (node.plan.inputs.is_empty() || node.is_live());
        let links = node.links.iter().zip(node.schemas.get().into_iter().flatten());
        let wanted = links.map(|(link, schema)| {
            let mut wanted = vec![checks_all; schema.fields.len()];
            link.readers.iter().for_each(|port| mark_needs(stages, *port, &mut wanted));
            wanted
        });
        wanted.collect()
    })
}

fn mark_needs(stages: &Stages, port: Port, wanted: &mut [bool]) {
    let Some(reader) = stages.node(port.stage).filter(|reader| !reader.is_live()) else {
        return wanted.fill(true);
    };
    for column in &reader.plan.inputs[port.input].reads {
        wanted[*column as usize] = true;
    }
    for (output, wanted_there) in planning::outputs(&reader.plan).zip(settle(stages, reader)) {
        let passed = output
            .passes
            .iter()
            .zip(wanted_there)
            .filter(|(_, wanted)| **wanted)
            .flat_map(|(sources, _)| sources);
        for source in passed.filter(|source| source.input as usize == port.input) {
            wanted[source.column as usize] = true;
        }
    }
}
