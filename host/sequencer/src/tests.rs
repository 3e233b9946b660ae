//! Sequences written in a line, and the order in which their steps start.

use crate::*;

/// Each activity is `NAME [in LOOP] [any] [ON:FROM]...`; `handler` is the failure handler.
fn graph(activities: &str) -> Graph {
    let lines: Vec<Vec<&str>> =
        activities.split(',').map(|line| line.split_whitespace().collect()).collect();
    let find = |name: &str| lines.iter().position(|words| words[0] == name);
    let trigger = |word: &&str| {
        let (on, from) = word.split_once(':')?;
        let on = match on {
            "after" => On::Succeeded,
            "ok" => On::Ok,
            "warning" => On::Warning,
            "failed" => On::Failed,
            "always" => On::Always,
            _ => On::Otherwise,
        };
        Some(Trigger { from: find(from)?, on })
    };
    let node = |words: &Vec<&str>| Node {
        name: words[0].into(),
        within: words.windows(2).find(|pair| pair[0] == "in").and_then(|pair| find(pair[1])),
        after: words.iter().filter_map(trigger).collect(),
        wait_for_any: words.contains(&"any"),
    };
    Graph { nodes: lines.iter().map(node).collect(), on_failure: find("handler") }
}

/// Loops go from 1 to 3, and the places in `failing` fail. A `!` marks a step that cleans up, and
/// a `=` a failure that was settled.
#[track_caller]
fn check(activities: &str, failing: &[&str], expected: &str, status: Status) {
    let graph = graph(activities);
    let mut sequencer = Sequencer::new(&graph, Variables::new());
    let (mut seen, judge) = (Vec::new(), |_, _: &_| Ok(false));
    while let Some(action) = sequencer.next_action() {
        match action {
            Action::Start(Start { step, place, .. }) if place.ends_with("loop") => {
                let items = Items::Range { from: 1, to: 3, step: 1 };
                let keep_going = place == "patient_loop";
                sequencer.open(step, Passes { items, parallel: 1, keep_going });
            }
            Action::Start(Start { step, place, cleans_up, .. }) => {
                let mut outcome = Outcome::default();
                outcome.totals.warnings = u64::from(place == "warns");
                if failing.contains(&place.as_str()) {
                    outcome =
                        Failure { source: place.clone(), ran: true, message: "".into() }.into();
                    outcome.totals.errors = 1;
                }
                seen.push(place + if cleans_up { "!" } else { "" });
                sequencer.finish(step, outcome, &judge);
            }
            Action::Looped(step, outcome) => sequencer.finish(step, outcome, &judge),
            Action::Settle(place) => seen.push(format!("={place}")),
        }
    }
    assert!(sequencer.is_over());
    assert_eq!((seen.join(" ").as_str(), sequencer.into_outcome().status()), (expected, status));
}

#[test]
fn an_activity_waits_for_all_its_triggers_or_runs_once_for_any() {
    let both = "a, b after:a, all after:a after:b, first any after:a after:b";
    check(both, &[], "a b first all", Status::Success);
}

#[test]
fn triggers_tell_a_warning_from_success() {
    let branches = "warns, a after:warns, b ok:warns, c warning:warns, d otherwise:warns";
    check(branches, &[], "warns a c", Status::Warning);
}

#[test]
fn a_failure_is_handled_by_failed_or_otherwise() {
    check("a, b after:a, c failed:a, handler", &["a"], "a c", Status::Errors);
    check("a, b after:a, c otherwise:a", &["a"], "a c", Status::Errors);
}

#[test]
fn after_an_unhandled_failure_only_always_and_the_handler_start() {
    let sequence = "a, b, c after:b, tidy always:a, d after:tidy, handler, mail after:handler";
    check(sequence, &["a"], "a b tidy! handler! mail!", Status::Failed);
}

#[test]
fn a_failed_pass_ends_its_loop_unless_it_keeps_going() {
    check("loop, a in loop", &["loop[2]/a"], "loop[1]/a loop[2]/a", Status::Failed);
    let all = "patient_loop[1]/a patient_loop[2]/a patient_loop[3]/a";
    check("patient_loop, a in patient_loop", &["patient_loop[1]/a"], all, Status::Failed);
}

#[test]
fn a_failure_elsewhere_ends_a_loop() {
    check("loop, a in loop, b, c always:loop", &["b"], "b loop[1]/a c!", Status::Failed);
}

#[test]
fn a_handled_failure_is_settled_when_its_pass_ends() {
    let order = "loop[1]/a loop[1]/b =loop[1]/a loop[2]/a loop[3]/a";
    check("loop, a in loop, b in loop failed:a", &["loop[1]/a"], order, Status::Errors);
}

#[test]
fn ranges_reach_the_ends_of_the_integers() {
    let items = Items::Range { from: i64::MAX - 1, to: i64::MAX, step: 1 };
    assert_eq!(items.get(1), Some(Variable::integer(i64::MAX)));
    assert_eq!(items.get(2), None);
    assert_eq!(Items::Range { from: 1, to: 2, step: -1 }.get(0), None);
}
