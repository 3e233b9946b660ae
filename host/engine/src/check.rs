//! Finds a job's mistakes without running it.

use restage_data::Schema;
use restage_sandbox::{Context, Instance, Plan, Problem, Site, Work};

use crate::graph::Graph;
use crate::{Job, Stage, StageProblem, planning};

/// Every mistake that shows before the sources are opened. Past a stage that has one, columns are
/// unknown, and later stages are checked as far as that allows.
pub fn check(context: &Context, job: &Job) -> Vec<StageProblem> {
    plan_all(context, job, false).1
}

/// The same, but the stages that name a connection are started, and so find their tables.
pub fn check_connected(context: &Context, job: &Job) -> Vec<StageProblem> {
    plan_all(context, job, true).1
}

/// What a stage's plan says of it before anything is opened.
#[derive(Default)]
pub struct Outline {
    /// Each output's name, such as `priced.large`, and its columns, which may be open.
    pub links: Vec<(String, Schema)>,
    pub writes: bool,
}

/// An outline of each stage, which is empty if the stage has a mistake.
pub fn outline(context: &Context, job: &Job) -> Vec<Outline> {
    let outline = |(planned, stage): (Option<Planned>, &Stage)| {
        let (plan, schemas) = planned?;
        let names = planning::outputs(&plan).map(|out| planning::link_name(&stage.name, &out.name));
        Some(Outline { links: names.zip(schemas).collect(), writes: plan.writes })
    };
    let plans = plan_all(context, job, false).0.into_iter().zip(&job.stages);
    plans.map(|planned| outline(planned).unwrap_or_default()).collect()
}

type Planned = (Plan, Vec<Schema>);

fn plan_all(
    context: &Context,
    job: &Job,
    connects: bool,
) -> (Vec<Option<Planned>>, Vec<StageProblem>) {
    let Graph { feeds, readers, order, mut problems, .. } = Graph::new(job);
    let work = Work::for_checking(context.clone());
    let mut plans: Vec<Option<Planned>> = vec![None; job.stages.len()];
    for stage in order {
        let spec = &job.stages[stage];
        let mut report = |problem| problems.push(StageProblem { stage, problem });
        let schemas = spec.inputs.iter().zip(&feeds[stage]).map(|(input, feed)| {
            let feed = (*feed)?;
            let (plan, schemas) = plans[feed.stage].as_ref()?;
            let output =
                planning::find_output(&job.stages[feed.stage].name, plan, feed.output, input);
            output.map(|output| schemas[output].clone()).map_err(&mut report).ok()
        });
        let schemas = schemas.map(|schema| schema.unwrap_or_else(Schema::unknown)).collect();
        let is_read = !readers[stage].is_empty();
        match planning::plan(spec, schemas, is_read, &Site::new(&spec.name, work.clone(), None)) {
            Ok(planning::Planned { plan, mut instance, .. }) => {
                let mut schemas = planning::planned_schemas(&plan);
                if connects && !spec.connections.is_empty() {
                    match find_schemas(&plan, &mut instance) {
                        Ok(found) => schemas = found,
                        Err(error) => report(Problem::new("", format!("{error:#}"))),
                    }
                }
                plans[stage] = Some((plan, schemas));
            }
            Err(found) => found.into_iter().for_each(report),
        }
    }
    problems.sort_by_key(|problem| problem.stage);
    (plans, problems)
}

fn find_schemas(plan: &Plan, instance: &mut Instance) -> anyhow::Result<Vec<Schema>> {
    instance.start()?;
    if plan.outputs.iter().all(|output| !output.schema.open) {
        return Ok(planning::planned_schemas(plan));
    }
    let own = instance.announce()?;
    anyhow::ensure!(own.len() == plan.outputs.len(), "its plugin did not find its columns");
    Ok(planning::link_schemas(plan, own))
}
