//! Macros and run variables.

use std::collections::HashSet;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use restage_history::{Ending, Run};
use restage_project::{Flow, FlowKind, Stage};
use restage_sequencer::Variable;

use super::Values;

const DATE: &str = "%Y-%m-%d";
const TIME: &str = "%H:%M:%S";
const TIMESTAMP: &str = "%Y-%m-%d %H:%M:%S";

/// What a run knows of itself.
#[derive(Default)]
pub struct Facts {
    key: String,
    number: u64,
    invocation: String,
    controller: String,
    began: Timestamp,
    last_began: Option<Timestamp>,
    last_ended: Option<Timestamp>,
    pub is_scheduled: bool,
    pub ending: Option<Ending>,
}

impl Facts {
    pub(super) fn rehearsal() -> Facts {
        Facts { began: Timestamp::now(), ..Facts::default() }
    }

    pub(super) fn of(run: &Run) -> Facts {
        Facts {
            key: run.key.clone(),
            number: run.number,
            invocation: run.invocation.clone().unwrap_or_default(),
            controller: run.controller.clone().unwrap_or_default(),
            began: run.began,
            last_began: run.last_began,
            last_ended: run.last_ended,
            ..Facts::default()
        }
    }
}

fn local(time: Timestamp, format: &str) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string()
}

impl Values {
    pub(super) fn macro_value(&self, name: &str) -> Option<Variable> {
        let (project, facts) = (&self.runner.project, &self.facts);
        let text = match name {
            "@PATH" => project.root.to_string_lossy().into(),
            "@WHO" | "DSProjectName" => project.config.name.clone(),
            "@LOGNAME" => ["LOGNAME", "USER"]
                .iter()
                .find_map(|name| std::env::var(name).ok())
                .unwrap_or_default(),
            "@DATE" | "DSJobStartDate" => local(facts.began, DATE),
            "@TIME" | "DSJobStartTime" => local(facts.began, TIME),
            "@YEAR" => local(facts.began, "%y"),
            "@YEAR4" => local(facts.began, "%Y"),
            "@MONTH" => local(facts.began, "%m"),
            "@DAY" => local(facts.began, "%d"),
            "DSJobStartTimestamp" => local(facts.began, TIMESTAMP),
            "DSHostName" => rustix::system::uname().nodename().to_string_lossy().into(),
            "DSJobName" | "DSFlowName" => self.flow.name.clone(),
            "DSJobController" => facts.controller.clone(),
            "DSJobInvocationId" => facts.invocation.clone(),
            "DSJobWaveNo" => facts.number.to_string(),
            "DSJobRunId" => facts.key.clone(),
            _ => return None,
        };
        Some(Variable::new(self.flow.type_of(name)?, Some(&text)))
    }

    pub(super) fn run_variable(&self, name: &str) -> Option<Variable> {
        let (flow, facts, ending) = (&self.flow, &self.facts, self.facts.ending.as_ref());
        let time = |time: Option<Timestamp>| time.map(|time| local(time, TIMESTAMP));
        let either =
            |condition, yes: &str, no: &str| Some(if condition { yes } else { no }.to_string());
        let text = match name {
            "GJ NAME" => Some(flow.name.clone()),
            "GJ TYPE GJ" => either(flow.kind() == FlowKind::Job, "Job", "Group"),
            "GJ TYPE EL" => either(self.loads(flow, &mut HashSet::new()), "Load", "Export"),
            "GROUP TYPE" => flow.group_type.map(String::from),
            "DATAFILE NAME" => self.data_file().and_then(|stage| self.setting(stage, "path")),
            "DATAFILE TYPE" => self.data_file().map(|stage| {
                self.setting(stage, "format")
                    .or(stage.default_format.clone())
                    .unwrap_or(stage.type_name.clone())
            }),
            "RUN CONTEXT" => either(facts.is_scheduled, "Scheduler", "UI"),
            "RUN NUMBER" => Some(facts.number.to_string()),
            "RUN BEGIN DT" => time(Some(facts.began)),
            "RUN END DT" => time(ending.and_then(|ending| ending.ended)),
            "LAST RUN BEGIN DT" => time(facts.last_began),
            "LAST RUN END DT" => time(facts.last_ended),
            "RUN RESULT" => ending.map(|ending| ending.result.name().into()),
            "NUM ROWS" => ending.map(|ending| ending.rows.to_string()),
            "NUM ERRORS" => ending.map(|ending| ending.errors.to_string()),
            "NUM WARNINGS" => ending.map(|ending| ending.warnings.to_string()),
            _ => None,
        };
        Some(Variable::new(flow.type_of(&format!("$RV_[{name}]"))?, text.as_deref()))
    }

    /// Whether the flow, or one that it is known to run, writes to a database.
    fn loads(&self, flow: &Flow, seen: &mut HashSet<String>) -> bool {
        let writes =
            |stage: &Stage| !stage.settings.connections.is_empty() && is_target(flow, stage);
        let own_calls = flow.calls().filter(|call| call.project.is_none());
        let mut callees =
            own_calls.filter_map(|call| self.runner.project.flow(call.job.literal()?).ok());
        seen.insert(flow.name.clone())
            && (flow.stages().iter().any(writes) || callees.any(|callee| self.loads(&callee, seen)))
    }

    /// The first stage that reads a file in a Load, or writes one in an Export.
    fn data_file(&self) -> Option<&Stage> {
        let loads = self.loads(&self.flow, &mut HashSet::new());
        let mut files = self.flow.stages().iter().filter(|stage| stage.settings.has("path"));
        files.find(|stage| stage.settings.links.is_empty() == loads)
    }

    /// The data file's own settings cannot read its name.
    fn setting(&self, stage: &Stage, key: &str) -> Option<String> {
        use restage_project::Names;
        stage
            .settings
            .text(key, &|name: &str| if name.contains("[DATAFILE") { None } else { self.get(name) })
    }
}

fn is_target(flow: &Flow, stage: &Stage) -> bool {
    let mut links = flow.stages().iter().flat_map(|other| &other.settings.links);
    !stage.settings.links.is_empty() && !links.any(|link| link.link == stage.name)
}
