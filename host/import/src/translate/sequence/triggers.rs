//! When each link of a sequence fires, failures included.

use toml_edit::{InlineTable, Value};

use super::{END_LOOP, START_LOOP, Sequence, basic};
use crate::model::Link;
use crate::translate::expression::{self, Token, negated};
use crate::translate::table::Put;

#[derive(Clone, Copy, PartialEq)]
enum Fires {
    Always,
    Otherwise,
    Ok,
    Failed,
    Warning,
    UserStatus,
    Custom,
    ReturnValue,
}

fn fires(link: &Link) -> Fires {
    match link.leaving.text("conditiontype") {
        "1" => Fires::Otherwise,
        "2" => Fires::Ok,
        "3" => Fires::Failed,
        "4" => Fires::Warning,
        "5" => Fires::UserStatus,
        "6" => Fires::Custom,
        "7" => Fires::ReturnValue,
        _ => Fires::Always,
    }
}

pub fn is_conditional(link: &Link) -> bool {
    fires(link) != Fires::Always
}

pub fn on(activity: &str, end: &str) -> Value {
    InlineTable::new().with("activity", activity).with("on", end).into()
}

fn when(activity: &str, condition: &str) -> Value {
    InlineTable::new().with("activity", activity).with("when", condition).into()
}

impl Sequence<'_, '_, '_> {
    fn is_job(&self, activity: usize) -> bool {
        self.design.stages[activity].kind == "CJobActivity"
    }

    fn can_fail(&self, activity: usize) -> bool {
        matches!(
            &*self.design.stages[activity].kind,
            "CJobActivity" | "CExecCommandActivity" | "CWaitForFileActivity"
        )
    }

    fn has(&self, activity: usize, kind: Fires) -> bool {
        self.outputs(activity).any(|link| fires(link) == kind)
    }

    /// Whether its failure raises an exception, before any of its triggers is looked at.
    fn aborts(&self, activity: usize) -> bool {
        let (stage, root) = (&self.design.stages[activity], &self.design.properties);
        match (stage.properties.get("errorpolicy"), root.get("jobcontrolcode")) {
            _ if !self.can_fail(activity) => false,
            (Some(policy), _) => policy != "continue_on_error",
            // The BASIC that DataStage generated says so itself.
            (_, Some(code)) if code.contains(&format!("err$source = \"{}\"", stage.name)) => {
                code.contains(&format!("err$source = \"{}\"; err$number = 1", stage.name))
            }
            _ => {
                let is_handled = self.has(activity, Fires::Failed)
                    || self.has(activity, Fires::Ok) && self.has(activity, Fires::Otherwise);
                root.text("jobseqcodegenopts").contains("handleaborts") && !is_handled
            }
        }
    }

    /// Whether DataStage goes on past a failure on which perhaps no trigger fires.
    pub(super) fn fails_quietly(&self, activity: usize) -> bool {
        let is_handled = [Fires::Always, Fires::Otherwise, Fires::Failed]
            .iter()
            .any(|kind| self.has(activity, *kind));
        self.can_fail(activity) && !self.aborts(activity) && !is_handled
    }

    /// `None` for a link that only starts a loop's body.
    pub(super) fn trigger(&self, link: &Link) -> Option<Value> {
        let (from, name) = (link.from, &self.names[link.from]);
        let (aborts, is_routine) =
            (self.aborts(from), self.design.stages[from].kind == "CRoutineActivity");
        Some(match (&*self.design.stages[from].kind, fires(link)) {
            (START_LOOP, _) => self.counters.get(&from)?.into(),
            (END_LOOP, _) => {
                let start = self.start_of[from]?;
                let name = &self.names[start];
                self.has_reached_end(start).map_or(name.into(), |test| when(name, &test))
            }
            (_, Fires::Always) if self.can_fail(from) && !aborts => when(name, "@TRUE"),
            (_, Fires::Always) => name.into(),
            (_, Fires::Ok) if self.is_job(from) => on(name, "ok"),
            (_, Fires::Ok) if !is_routine => name.into(),
            (_, Fires::Failed) if !is_routine => on(name, "failed"),
            (_, Fires::Warning) => on(name, "warning"),
            (_, Fires::Otherwise) if !aborts && !self.has(from, Fires::Always) => {
                on(name, "otherwise")
            }
            _ => match self.condition(link) {
                condition if aborts && !self.implies_success(from, &condition) => {
                    when(name, &format!("{} And ({condition})", self.succeeded(from)))
                }
                condition => when(name, &condition),
            },
        })
    }

    fn succeeded(&self, activity: usize) -> String {
        let test =
            if self.is_job(activity) { "$JobStatus < DSJS.RUNFAILED" } else { "$ReturnValue = 0" };
        format!("{}.{test}", self.names[activity])
    }

    /// Whether each alternative of a condition asks for a status of success, and for nothing else.
    fn implies_success(&self, activity: usize, condition: &str) -> bool {
        let words: Vec<_> = expression::words(condition)
            .into_iter()
            .filter(|word| !word.is("(") && !word.is(")"))
            .collect();
        words.split(|word| word.is("or")).all(|test| match test {
            [Token::Name(name), Token::Other("="), value] => {
                match name.strip_prefix(&self.names[activity]) {
                    Some(".$JobStatus") => ["1", "2", "DSJS.RUNOK", "DSJS.RUNWARN"]
                        .iter()
                        .any(|status| value.is(status)),
                    Some(".$ReturnValue") => value.is("0"),
                    _ => false,
                }
            }
            _ => false,
        })
    }

    fn condition(&self, link: &Link) -> String {
        let (name, written) =
            (&self.names[link.from], link.leaving.text("triggerexpression").trim());
        match fires(link) {
            Fires::Always => "@TRUE".into(),
            Fires::Ok if self.is_job(link.from) => format!("{name}.$JobStatus = DSJS.RUNOK"),
            Fires::Ok => self.succeeded(link.from),
            Fires::Failed => format!("Not({})", self.succeeded(link.from)),
            Fires::Warning => format!("{name}.$JobStatus = DSJS.RUNWARN"),
            Fires::UserStatus if written.starts_with(['=', '<', '>', '#']) => {
                format!("{name}.$UserStatus {written}")
            }
            Fires::UserStatus => format!("{name}.$UserStatus = {written}"),
            Fires::ReturnValue => format!("{name}.$ReturnValue {written}"),
            Fires::Custom => basic(written),
            Fires::Otherwise => {
                let others = self
                    .outputs(link.from)
                    .filter(|other| !matches!(fires(other), Fires::Always | Fires::Otherwise));
                let others: Vec<_> = others.map(|other| negated(&self.condition(other))).collect();
                if others.is_empty() { "@TRUE".into() } else { others.join(" And ") }
            }
        }
    }
}
