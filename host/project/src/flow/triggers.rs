//! How a sequence's activities are joined.

use restage_sequencer::{Graph, On, Trigger};

use crate::Formula;
use crate::settings::parse;
use crate::source::{Entry, Fields, Node, Reader};

const TRIGGERS: [(&str, On); 6] = [
    ("succeeded", On::Succeeded),
    ("ok", On::Ok),
    ("warning", On::Warning),
    ("failed", On::Failed),
    ("always", On::Always),
    ("otherwise", On::Otherwise),
];

/// An activity's node, and the `when` of each of its triggers.
pub(super) fn read(
    name: &str,
    activities: &[Entry],
    fields: &mut Fields,
    reader: &mut Reader,
) -> (restage_sequencer::Node, Vec<Option<Formula>>) {
    let triggers =
        fields.items("after").iter().filter_map(|node| trigger(activities, node, reader));
    let (after, conditions) = triggers.unzip();
    let waits = |text: &str| parse::choice(text, &[("all", false), ("any", true)]);
    let node = restage_sequencer::Node {
        name: name.into(),
        within: fields.get("in").and_then(|node| find(activities, node, reader)),
        after,
        wait_for_any: fields.parse("wait", reader, waits).unwrap_or(false),
    };
    (node, conditions)
}

pub(super) fn find(activities: &[Entry], node: &Node, reader: &mut Reader) -> Option<usize> {
    let name = reader.text(node)?;
    let found = activities.iter().position(|entry| entry.key == name);
    if found.is_none() {
        reader.unknown(&node.span, "activity", name, activities.iter().map(|entry| &*entry.key));
    }
    found
}

fn trigger(
    activities: &[Entry],
    node: &Node,
    reader: &mut Reader,
) -> Option<(Trigger, Option<Formula>)> {
    if node.scalar().is_some() {
        return Some((Trigger { from: find(activities, node, reader)?, on: On::Succeeded }, None));
    }
    let mut fields = reader.fields(node);
    let from = fields.need("activity", reader).and_then(|node| find(activities, node, reader));
    let on = fields.parse("on", reader, |text| parse::choice(text, &TRIGGERS));
    let when =
        fields.get("when").and_then(|node| reader.expression(node.expression().unwrap_or(node)));
    fields.finish(reader);
    if on.is_some() && when.is_some() {
        reader.error(&node.span, "a trigger has `on` or `when`, not both");
    }
    let on = if when.is_some() { On::When } else { on.unwrap_or(On::Succeeded) };
    Some((Trigger { from: from?, on }, when))
}

/// Checks what [`Graph`] promises.
pub(super) fn check(graph: &Graph, entries: &[Entry], reader: &mut Reader) {
    let is_loop =
        |activity: usize| entries[activity].node.get("type").and_then(Node::scalar) == Some("loop");
    for (activity, (node, entry)) in graph.nodes.iter().zip(entries).enumerate() {
        let span = |key| entry.node.get(key).map_or(&entry.span, |node| &node.span);
        let name = &node.name;
        if let Some(outer) = node.within.filter(|&outer| !is_loop(outer)) {
            reader.error(span("in"), format!("`{}` is not a loop", entries[outer].key));
        }
        if node.within.is_some() && graph.on_failure == Some(activity) {
            reader.error(
                span("in"),
                format!("`{name}` is the failure handler, so it cannot be in a loop"),
            );
        }
        if is_loop(activity) && !graph.nodes.iter().any(|inner| inner.within == Some(activity)) {
            reader
                .error(&entry.span, format!("the loop `{name}` has nothing in it"))
                .help(format!("give each activity of its body `in = \"{name}\"`"));
        }
        for other in node.after.iter().map(|trigger| &graph.nodes[trigger.from]) {
            if other.within != node.within {
                reader
                    .error(span("after"), format!("`{name}` and `{}` are not in the same loop", other.name))
                    .help("a body starts with each pass; to order it against what is outside, use the loop's own name and `after`");
            }
        }
    }
    if let Some(circle) = circle(graph) {
        let names: Vec<_> = circle.iter().map(|&activity| &*entries[activity].key).collect();
        let message = format!("these activities wait for each other: {}", names.join(" → "));
        reader.error(&entries[circle[0]].span, message);
    }
}

/// Activities of which each waits for the next, or is inside it, with the first again at the end.
fn circle(graph: &Graph) -> Option<Vec<usize>> {
    let earlier = |activity: usize| {
        let node = &graph.nodes[activity];
        node.after.iter().map(|trigger| trigger.from).chain(node.within)
    };
    let mut can_start = vec![false; graph.nodes.len()];
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for activity in 0..graph.nodes.len() {
            if !can_start[activity] && earlier(activity).all(|other| can_start[other]) {
                (can_start[activity], has_grown) = (true, true);
            }
        }
    }
    let mut path = vec![can_start.iter().position(|can| !can)?];
    loop {
        let next = earlier(*path.last()?).find(|&other| !can_start[other])?;
        let start = path.iter().position(|&seen| seen == next);
        path.push(next);
        if let Some(start) = start {
            return Some(path.split_off(start));
        }
    }
}
