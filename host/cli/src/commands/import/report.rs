//! What an import has done, and what is left to do.

use std::collections::{BTreeMap, BTreeSet};

use restage_import::Imported;
use serde_json::{Value, json};

use crate::output::{counted, number, table};

const MOST_KINDS: usize = 25;
const MOST_NAMED: usize = 3;

/// Each text with the flows that have it, those of the most flows first.
fn ranked<'a, T>(
    flows: &'a [Imported],
    texts: impl Fn(&'a Imported) -> T,
) -> Vec<(&'a str, BTreeSet<&'a str>)>
where
    T: Iterator<Item = &'a String>,
{
    let mut all = BTreeMap::<&str, BTreeSet<&str>>::new();
    for flow in flows {
        texts(flow).for_each(|text| _ = all.entry(text).or_default().insert(&flow.name));
    }
    let mut all: Vec<_> = all.into_iter().collect();
    all.sort_by_key(|(_, flows)| std::cmp::Reverse(flows.len()));
    all
}

fn gaps(flows: &[Imported]) -> Vec<(&str, BTreeSet<&str>)> {
    ranked(flows, |flow| flow.gaps.iter().map(|gap| &gap.what))
}

fn complete(flows: &[Imported]) -> usize {
    flows.iter().filter(|flow| flow.gaps.is_empty()).count()
}

pub fn json(flows: &[Imported], refused: &[String]) -> Value {
    let flow = |flow: &Imported| {
        let Imported { name, kind, path, gaps, notes } = flow;
        json!({ "name": name, "kind": kind, "path": path, "complete": gaps.is_empty(), "gaps": gaps, "notes": notes })
    };
    let gaps: Vec<_> = gaps(flows)
        .into_iter()
        .map(|(what, flows)| json!({ "what": what, "flows": flows }))
        .collect();
    json!({
        "total": flows.len(),
        "complete": complete(flows),
        "flows": flows.iter().map(flow).collect::<Vec<_>>(),
        "gaps": gaps,
        "refused": refused,
    })
}

pub fn text(flows: &[Imported]) -> String {
    let (complete, total) = (complete(flows) as u64, flows.len() as u64);
    let mut parts = vec![match (100 * complete).checked_div(total) {
        Some(share) => {
            format!("{} of {} complete ({share}%)", number(complete), counted(total, "flow"))
        }
        None => "the exports hold no job or sequence".into(),
    }];
    for (heading, ranked) in
        [("Gap", gaps(flows)), ("Note", ranked(flows, |flow| flow.notes.iter()))]
    {
        let rows = ranked.iter().take(MOST_KINDS).map(|(text, flows)| {
            let named: Vec<_> = flows
                .iter()
                .take(MOST_NAMED)
                .copied()
                .chain((flows.len() > MOST_NAMED).then_some("…"))
                .collect();
            [
                number(flows.len() as u64),
                format!("{}\n  in {}", text.replace(char::is_control, " "), named.join(", ")),
            ]
        });
        parts.extend((!ranked.is_empty()).then(|| table(["Flows", heading], &[0], rows)));
        let more = ranked.len().saturating_sub(MOST_KINDS);
        parts.extend((more > 0).then(|| format!("and {more} more, which --json lists")));
    }
    parts.extend(
        (complete < total)
            .then(|| "`restage check NAME` shows each gap of a flow in its place.".into()),
    );
    parts.join("\n\n")
}
