//! A loop's passes. Only those that are running take any memory.

use std::sync::Arc;

use super::{Action, Condition, Frame, Judge, Sequencer, Step};
use crate::{Failure, Outcome, Passes};

pub(super) struct Looping {
    passes: Passes,
    begun: u64,
    running: usize,
    outcome: Outcome,
    /// `until` held.
    satisfied: bool,
    cut_short: bool,
    pub(super) interrupted: bool,
}

impl Sequencer<'_> {
    /// Begins the passes of a loop that was started.
    pub fn open(&mut self, step: Step, passes: Passes) {
        let looping = Looping {
            passes,
            begun: 0,
            running: 0,
            outcome: Outcome::default(),
            satisfied: false,
            cut_short: false,
            interrupted: false,
        };
        self.loops.insert(step, looping);
        self.go_on(step);
    }

    /// Nothing more starts in this loop.
    pub fn interrupt(&mut self, step: Step) {
        self.loops.entry(step).and_modify(|looping| looping.interrupted = true);
    }

    fn looping(&mut self, step: Step) -> &mut Looping {
        self.loops.get_mut(&step).expect("a loop outlives its passes")
    }

    fn go_on(&mut self, step: Step) {
        let held_back = self.is_held_back(step);
        while let Some(frame) = self.next_pass(step, held_back) {
            self.begin(frame);
        }
        if self.looping(step).running > 0 {
            return;
        }
        let Some(Looping { mut outcome, cut_short, .. }) = self.loops.remove(&step) else { return };
        if cut_short {
            self.frame(step.frame).cut_short = true;
            let source = self.graph.nodes[step.activity].name.clone();
            let message = "it was stopped before its end".into();
            outcome.failure.get_or_insert(Failure { source, ran: true, message });
        }
        self.actions.push_back(Action::Looped(step, outcome));
    }

    fn next_pass(&mut self, step: Step, held_back: bool) -> Option<Frame> {
        let looping = self.looping(step);
        let gave_up = looping.outcome.failure.is_some() && !looping.passes.keep_going;
        if looping.satisfied || gave_up || looping.running >= looping.passes.parallel {
            return None;
        }
        let counter = looping.passes.items.get(looping.begun)?;
        if held_back {
            looping.cut_short = true;
            return None;
        }
        looping.begun += 1;
        looping.running += 1;
        let number = looping.begun;
        let mut variables = self.variables(step);
        let name = format!("{}.$Counter", self.graph.nodes[step.activity].name);
        Arc::make_mut(&mut variables).insert(name, counter);
        let path = format!("{}[{number}]/", self.place(step));
        Some(Frame { owner: Some(step), path, variables, ..Frame::default() })
    }

    pub(super) fn end_pass(&mut self, frame: u64, owner: Step, judge: Judge) {
        let is_complete = |pass: &Frame| pass.failure.is_none() && !pass.cut_short;
        let satisfied = is_complete(self.frame(frame))
            && self.decide(frame, Condition::Until { activity: owner.activity }, judge);
        let Some(pass) = self.frames.remove(&frame) else { return };
        if is_complete(&pass) && !self.cancelled {
            self.actions.extend(pass.handled.iter().cloned().map(Action::Settle));
        }
        self.hand_up_variables(&pass, owner);
        let looping = self.looping(owner);
        looping.running -= 1;
        looping.satisfied |= satisfied;
        looping.cut_short |= pass.cut_short;
        looping.outcome.totals += pass.totals;
        looping.outcome.failure = looping.outcome.failure.take().or(pass.failure);
        self.go_on(owner);
    }

    /// What the body set stays readable in later passes, and after the loop.
    fn hand_up_variables(&mut self, pass: &Frame, owner: Step) {
        let nodes = &self.graph.nodes;
        let is_inside = |activity: &usize| {
            std::iter::successors(Some(*activity), |&inner| nodes[inner].within)
                .any(|outer| outer == owner.activity)
        };
        let inside: Vec<&str> =
            (0..nodes.len()).filter(is_inside).map(|n| &*nodes[n].name).collect();
        let is_own = |name: &str| name.split_once('.').is_some_and(|(of, _)| inside.contains(&of));
        let variables = Arc::make_mut(&mut self.frame(owner.frame).variables);
        variables.retain(|name, _| !is_own(name));
        let own = pass.variables.iter().filter(|(name, _)| is_own(name));
        variables.extend(own.map(|(name, value)| (name.clone(), value.clone())));
    }
}
