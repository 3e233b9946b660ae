//! Which stage feeds which.

use std::collections::HashMap;

use restage_data::suggestion;
use restage_sandbox::Problem;

use crate::{Input, Job, StageProblem};

/// The most stages in one job. Rows pass down a chain of stages on one thread's stack.
const MOST_STAGES: usize = 2_000;

/// One input of one stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Port {
    pub stage: usize,
    pub input: usize,
}

impl Port {
    /// An input of no stage, at which a rehearsal gathers a link's rows.
    pub fn tap(number: usize) -> Port {
        Port { stage: usize::MAX, input: number }
    }
}

/// An output, by its stage and its name; the main one's is empty.
#[derive(Clone, Copy)]
pub struct Feed<'a> {
    pub stage: usize,
    pub output: &'a str,
}

pub struct Graph<'a> {
    /// For each stage's each input, what feeds it, unless there is no such stage.
    pub feeds: Vec<Vec<Option<Feed<'a>>>>,
    /// For each stage, the outputs that are read, and by whom.
    pub readers: Vec<Vec<(&'a str, Port)>>,
    /// Every stage after those that feed it. Stages on or below a cycle are left out.
    pub order: Vec<usize>,
    pub problems: Vec<StageProblem>,
}

impl<'a> Graph<'a> {
    pub fn new(job: &'a Job) -> Graph<'a> {
        let count = job.stages.len();
        let mut graph = Graph {
            feeds: vec![Vec::new(); count],
            readers: vec![Vec::new(); count],
            order: Vec::new(),
            problems: Vec::new(),
        };
        if count > MOST_STAGES {
            let problem = Problem::new("", format!("a job has at most {MOST_STAGES} stages"));
            graph.problems.push(StageProblem { stage: MOST_STAGES, problem });
            return graph;
        }
        let positions: HashMap<_, _> = job
            .stages
            .iter()
            .enumerate()
            .map(|(position, stage)| (stage.name.as_str(), position))
            .collect();
        for (stage, spec) in job.stages.iter().enumerate() {
            for (input, Input { link, pointer, .. }) in spec.inputs.iter().enumerate() {
                let (name, output) = link
                    .split_once('.')
                    .filter(|_| !positions.contains_key(link.as_str()))
                    .unwrap_or((link, ""));
                let feed = positions.get(name).map(|stage| Feed { stage: *stage, output });
                match feed {
                    Some(feed) => graph.readers[feed.stage].push((output, Port { stage, input })),
                    None => {
                        let others = job
                            .stages
                            .iter()
                            .map(|other| other.name.as_str())
                            .filter(|other| *other != spec.name);
                        let problem = Problem::new(pointer, format!("there is no stage `{name}`"));
                        graph.problems.push(StageProblem {
                            stage,
                            problem: Problem { help: Some(suggestion(name, others)), ..problem },
                        });
                    }
                }
                graph.feeds[stage].push(feed);
            }
        }
        graph.sort(job);
        graph
    }

    /// Leaves only the stages that lead to these outputs, each of which gets a tap. A stage whose
    /// rejects were read still goes on past bad rows. Returns the number of taps.
    pub fn tap(&mut self, outputs: &[Feed<'a>]) -> usize {
        let mut needed = vec![false; self.feeds.len()];
        outputs.iter().for_each(|feed| needed[feed.stage] = true);
        for &stage in self.order.iter().rev() {
            if needed[stage] {
                self.feeds[stage].iter().flatten().for_each(|feed| needed[feed.stage] = true);
            }
        }
        self.order.retain(|stage| needed[*stage]);
        let mut tapped = outputs.to_vec();
        for &stage in &self.order {
            let gone = self.readers[stage].extract_if(.., |(_, port)| !needed[port.stage]);
            let rejects = gone.filter(|(output, _)| *output == "rejects").last();
            tapped.extend(rejects.map(|(output, _)| Feed { stage, output }));
        }
        for (number, feed) in tapped.iter().enumerate() {
            self.readers[feed.stage].push((feed.output, Port::tap(number)));
        }
        tapped.len()
    }

    fn sort(&mut self, job: &Job) {
        let mut unmet: Vec<usize> =
            self.feeds.iter().map(|feeds| feeds.iter().flatten().count()).collect();
        self.order = (0..unmet.len()).filter(|stage| unmet[*stage] == 0).collect();
        let mut next = 0;
        while let Some(stage) = self.order.get(next) {
            for (_, port) in &self.readers[*stage] {
                unmet[port.stage] -= 1;
                if unmet[port.stage] == 0 {
                    self.order.push(port.stage);
                }
            }
            next += 1;
        }
        // Walking upstream from any stage that is left must come round to a cycle.
        let mut path: Vec<usize> = unmet.iter().position(|unmet| *unmet > 0).into_iter().collect();
        while let Some(feed) = path.last().and_then(|stage| {
            self.feeds[*stage].iter().flatten().find(|feed| unmet[feed.stage] > 0)
        }) {
            let seen = path.iter().position(|stage| *stage == feed.stage);
            path.push(feed.stage);
            if let Some(start) = seen {
                let names: Vec<_> = path[start..]
                    .iter()
                    .rev()
                    .map(|stage| job.stages[*stage].name.as_str())
                    .collect();
                let problem = Problem::new(
                    "/input",
                    format!("rows would go round in a circle: {}", names.join(" → ")),
                );
                return self.problems.push(StageProblem { stage: feed.stage, problem });
            }
        }
    }
}
