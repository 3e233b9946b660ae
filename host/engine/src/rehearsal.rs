//! Runs as much of a job as leads to some of its links, and keeps their rows. No target is started,
//! nothing is published or committed, and no counter moves.

use anyhow::{Context as _, Result, ensure};
use restage_data::{Schema, suggestion};
use restage_sandbox::{Batch, Context, lock};

use crate::graph::{Feed, Graph, Port};
use crate::schedule::Schedule;
use crate::step::Waiting;
use crate::{Job, Mistakes, Outline, Progress};

/// The rows of one link.
pub struct Sample {
    pub schema: Schema,
    pub batches: Vec<Batch>,
}

/// A sample of each link. A target's name stands for its input. The job stops as soon as one link
/// has more rows than `enough`. The outer error refuses the links, and the inner one is the job's.
pub fn rehearse(
    context: &Context,
    job: &Job,
    links: &[&str],
    enough: Option<u64>,
) -> Result<Result<Vec<Sample>>> {
    let (outlines, mut graph) = (crate::outline(context, job), Graph::new(job));
    let feeds = links.iter().map(|link| find(context, job, &outlines, link));
    let (feeds, outputs): (Vec<_>, Vec<_>) = feeds.collect::<Result<_>>()?;
    let taps = graph.tap(&feeds);
    if let Some(stage) = graph.order.iter().find(|stage| outlines[**stage].writes) {
        let name = &job.stages[*stage].name;
        anyhow::bail!("those rows come only from writing to the target `{name}`");
    }
    let (work, progress) = (crate::work(context, job, ""), Progress::default());
    work.counters.rehearse();
    let mut schedule = Schedule::new(&work, job, graph, &progress)?;
    for tap in 0..taps {
        let enough = enough.filter(|_| tap < links.len());
        schedule.spools.insert(Port::tap(tap), Waiting::new(&work.context, enough));
    }
    let ran = schedule.run();
    if let Err(error) = ran
        && !schedule.spools.values().any(|waiting| waiting.has_enough())
    {
        return Ok(Err(error));
    }
    let sample = |(tap, (feed, output)): (usize, (&Feed, usize))| {
        let schemas = schedule.stages.node(feed.stage).and_then(|node| node.schemas.get());
        let schema = schemas.context("its columns were never found")?[output].clone();
        let mut spool = lock(&schedule.spools[&Port::tap(tap)].spool);
        let batches = std::iter::from_fn(|| spool.pop().transpose()).collect::<Result<_>>()?;
        Ok(Sample { schema, batches })
    };
    Ok(feeds.iter().zip(outputs).enumerate().map(sample).collect())
}

/// The output of this name, and its position among its stage's.
fn find<'a>(
    context: &Context,
    job: &Job,
    outlines: &'a [Outline],
    name: &str,
) -> Result<(Feed<'a>, usize)> {
    let stages = || job.stages.iter().zip(outlines);
    let target = stages().find(|(stage, outline)| outline.writes && stage.name == name);
    let link = target.and_then(|(stage, _)| stage.inputs.first()).map_or(name, |input| &input.link);
    // Of two with one name, the later stands in for the earlier.
    for (stage, outline) in outlines.iter().enumerate().rev() {
        if let Some(position) = outline.links.iter().position(|(known, _)| known == link) {
            let suffix = &outline.links[position].0[job.stages[stage].name.len()..];
            return Ok((Feed { stage, output: suffix.trim_start_matches('.') }, position));
        }
    }
    let problems = crate::check(context, job);
    ensure!(problems.is_empty(), Mistakes::new(job, problems));
    let known = stages().flat_map(|(stage, outline)| match outline.writes {
        true => vec![stage.name.as_str()],
        false => outline.links.iter().map(|(link, _)| link.as_str()).collect(),
    });
    anyhow::bail!("there is no link `{name}`; {}", suggestion(name, known))
}
