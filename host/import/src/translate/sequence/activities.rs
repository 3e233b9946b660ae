//! Each kind of activity's own keys.

use toml_edit::{InlineTable, Item, Table, Value};

use super::{END_LOOP, PASS, START_LOOP, Sequence, basic, no_counterpart};
use crate::Gap;
use crate::model::{Stage, is_encrypted};
use crate::translate::expression::{self, as_constant, as_name};
use crate::translate::table::{Put, computed, list, number, typed};
use crate::translate::{Outcome, identifier};

impl Sequence<'_, '_, '_> {
    pub(super) fn activity(&mut self, activity: usize) -> Outcome<Table> {
        let stage = &self.design.stages[activity];
        let properties = &stage.properties;
        Ok(match stage.kind.as_str() {
            "CJobActivity" => self.job(stage)?,
            "CExecCommandActivity" => self.command(stage)?,
            "CUserVarsActivity" => self.variables(stage)?,
            "CRoutineActivity" => self.routine(stage)?,
            "CSequencer" | "CCondition" => typed("gate"),
            "CExceptionHandler" => {
                self.flow.top.put("on_failure", &self.names[activity]);
                typed("gate")
            }
            "CTerminatorActivity" => {
                let mut table = typed("stop");
                table.put_text("message", properties.text("finalmessage"));
                table
            }
            "CWaitForFileActivity" => wait(stage),
            "CNotificationActivity" => self.notify(stage),
            START_LOOP => self.looping(activity),
            END_LOOP => {
                let counter = self.start_of[activity].and_then(|start| self.counters.get(&start));
                let count =
                    counter.map(|counter| format!("#{counter}.{PASS}#")).unwrap_or_default();
                typed("variables").with("set", InlineTable::new().with(PASS, count))
            }
            other => return Err(no_counterpart(format!("the activity type {other}"), stage)),
        })
    }

    /// An expression in its plainest form.
    fn value(&mut self, written: &str) -> Value {
        self.flow.note_counters(written);
        match (as_constant(written), as_name(written)) {
            (Some(text), _) if text == written.trim() => number(text),
            (Some(text), _) if !text.contains('#') => text.into(),
            (_, Some(name))
                if self.flow.parameter(name).is_some() || name.ends_with(".$Counter") =>
            {
                format!("#{name}#").into()
            }
            _ if written.trim().is_empty() => "".into(),
            _ => computed(&basic(written)),
        }
    }

    fn job(&mut self, stage: &Stage) -> Outcome<Table> {
        let properties = &stage.properties;
        if matches!(properties.text("executiontype"), "2" | "3") {
            self.flow.note(format!(
                "{} only validates or resets its job, which no job needs here.",
                stage.name
            ));
            return Ok(typed("gate"));
        }
        let job = properties
            .get("jobname")
            .ok_or_else(|| Gap::new("a job activity that names no job", ""))?;
        let (job, invocation) = job
            .split_once('.')
            .filter(|_| !self.flow.project.designs.contains_key(job))
            .unwrap_or((job, ""));
        let mut table = typed("job").with("job", identifier(job));
        table.put_text(
            "invocation",
            properties
                .any(&["invocationid", "jobinvocationid", "invocationexpression"])
                .unwrap_or(invocation),
        );
        let callee = self.flow.project.designs.get(job).copied();
        let mut given = Table::new();
        for (name, written) in
            stage.arguments.iter().filter(|(_, written)| !written.trim().is_empty())
        {
            let own =
                callee.and_then(|callee| callee.parameters.iter().find(|own| own.name == *name));
            let is_secret = own.is_some_and(|own| own.kind == "secret");
            let has_set = self.flow.sets.contains(name);
            let is_predefined = written.contains("(As pre-defined)");
            match as_name(written) {
                Some(same) if has_set && same == name => {}
                // A job inherits the environment, whether or not it has a parameter for a variable.
                Some(same)
                    if same == name
                        && name.starts_with('$')
                        && own.is_none()
                        && callee.is_some() => {}
                _ if is_predefined && !has_set => {}
                _ if is_predefined => given.put(name, "(As pre-defined)"),
                Some(own) if is_secret && self.flow.parameter(own).is_some() => {
                    given.put(name, self.flow.secret(&format!("#{own}#"), name))
                }
                _ if is_encrypted(written.trim_matches('"'))
                    || is_secret && !written.contains(['.', '(']) =>
                {
                    self.flow
                        .note(format!("A password is left out: give it as RESTAGE_SECRET_{name}."));
                }
                _ => given.put(name, self.value(written)),
            }
        }
        table.extend((!given.is_empty()).then_some(("parameters", Item::Table(given))));
        Ok(table)
    }

    fn command(&mut self, stage: &Stage) -> Outcome<Table> {
        let properties = &stage.properties;
        let script = match properties.get("bash") {
            Some(script) if is_encrypted(script) => {
                return Err(Gap::new("an encrypted script", ""));
            }
            Some(script) => {
                let export =
                    |(name, value): &(String, String)| match (as_constant(value), as_name(value)) {
                        (Some(text), _) => Ok(format!(
                            "export {}={}\n",
                            name.trim_start_matches('$'),
                            quoted(text)
                        )),
                        (_, Some(own)) => {
                            Ok(format!("export {}=#{own}#\n", name.trim_start_matches('$')))
                        }
                        _ => Err(Gap::new("a pipeline's expression", value)),
                    };
                let exports: String = stage.arguments.iter().map(export).collect::<Outcome<_>>()?;
                let is_computed = matches!(expression::references(script)[..], [(0, name)] if name.len() + 2 == script.len());
                let word = if is_computed { script.into() } else { quoted(script.trim()) };
                format!("{exports}bash -c {word}")
            }
            None => self.flow.shell(&format!(
                "{} {}",
                properties.text("path"),
                properties.text("parameters")
            )),
        };
        if script.is_empty() {
            return Err(Gap::new("a command activity that has no command", ""));
        }
        Ok(typed("command").with("command", script))
    }

    fn variables(&mut self, stage: &Stage) -> Outcome<Table> {
        let mut set = Table::new();
        for (name, written) in &stage.arguments {
            if name.contains('.') {
                return Err(no_counterpart(
                    "a user variable that a later activity assigns again".into(),
                    stage,
                ));
            }
            // Here it would assign the parameter.
            if self.design.parameters.iter().any(|own| own.name == *name)
                && as_name(written) != Some(name)
            {
                return Err(no_counterpart(
                    "a user variable that has a parameter's name".into(),
                    stage,
                ));
            }
            set.put(name, self.value(written));
        }
        let mut table = typed(if set.is_empty() { "gate" } else { "variables" });
        table.extend((!set.is_empty()).then_some(("set", Item::Table(set))));
        Ok(table)
    }

    fn routine(&mut self, stage: &Stage) -> Outcome<Table> {
        let name = stage.properties.any(&["cataloguename", "routinename"]).unwrap_or_default();
        let name = name.trim_start_matches("DSU.").trim_start_matches("DSX.");
        let argument = stage.arguments.first().map_or("", |(_, written)| written.trim());
        let returning = |expression: String| {
            typed("variables")
                .with("set", InlineTable::new().with("$ReturnValue", computed(&expression)))
        };
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        Ok(match () {
            () if is("UtilityAbortToLog") => typed("stop").with("message", self.value(argument)),
            () if is("UtilityMessageToLog") => {
                returning(format!("0 * Len(PrintMessage({argument}))"))
            }
            () if is("UtilityWarningToLog") => {
                returning(format!("0 * Len(PrintWarning({argument}))"))
            }
            () if is("ExecSH") || is("ExecSHSilent") => {
                match as_name(argument).filter(|name| !name.contains(".$")) {
                    Some(name) => {
                        typed("command").with("command", self.flow.shell(&format!("#{name}#")))
                    }
                    None => typed("command").with("command", self.value(argument)),
                }
            }
            () if is("KeyMgtGetNextValue") || is("KeyMgtGetNextValueConcurrent") => {
                let call = format!("KeyMgtGetNextValue({argument})");
                self.flow.note_counters(&call);
                returning(call)
            }
            () => return Err(no_counterpart(format!("the routine {name}"), stage)),
        })
    }

    fn notify(&mut self, stage: &Stage) -> Table {
        let properties = &stage.properties;
        let to = match properties.text("recipientaddress") {
            hidden if is_encrypted(hidden) => {
                self.flow.secret(hidden, &format!("{}_TO", identifier(&stage.name)))
            }
            to => to
                .split([' ', ',', ';'])
                .filter(|address| !address.is_empty())
                .collect::<Vec<_>>()
                .join(", "),
        };
        let mut table = typed("notify").with("to", to).with("subject", properties.text("subject"));
        table.put_text("body", properties.text("body"));
        let attached = properties
            .any(&["attachments", "attachment"])
            .map(|files| files.split([',', ';']).map(|file| file.trim().trim_matches('"')));
        table.put_some("attachments", attached.map(list));
        let server = properties
            .get("servername")
            .map(|server| format!(", which was {server}"))
            .unwrap_or_default();
        self.flow.note(format!("Give restage.toml a [mail] server{server}."));
        if properties.is_on("includejobreports") {
            self.flow
                .note(format!("{} no longer adds the jobs' statuses to its message.", stage.name));
        }
        table
    }

    fn looping(&self, activity: usize) -> Table {
        let properties = &self.design.stages[activity].properties;
        let mut table = typed("loop");
        if properties.is_on("looptype") {
            table.put("list", properties.text("delimitedloopvalues"));
            table.put_some(
                "delimiter",
                properties.exact("delimiter").filter(|delimiter| *delimiter != ","),
            );
        } else {
            table.put("from", number(properties.text("numericloopstart").trim()));
            table.put("to", number(properties.text("numericloopend").trim()));
            table.put_some(
                "step",
                properties.get("numericloopincrement").filter(|step| *step != "1").map(number),
            );
        }
        table.put_some("parallel", properties.get("parallelism").map(number));
        table.put_some("until", self.has_reached_end(activity).map(|test| format!("Not({test})")));
        table
    }
}

fn wait(stage: &Stage) -> Table {
    let properties = &stage.properties;
    let mut table = typed("wait_for_file").with("path", properties.text("path"));
    table.put_some("until", (!properties.is_on("waittoappear")).then_some("disappears"));
    if let Some(period) = properties.get("waitperiod").filter(|_| !properties.is_on("donttimeout"))
    {
        let seconds = period.split(':').try_fold(0u64, |sum, part| {
            sum.checked_mul(60)?.checked_add(part.trim().parse().ok()?)
        });
        table.put(
            "timeout",
            seconds.map_or(format!("{period}s"), |seconds| format!("{}s", seconds.max(1))),
        );
    }
    table
}

/// One word of shell, in which nothing is a reference.
fn quoted(text: &str) -> String {
    let text = if expression::references(text).is_empty() {
        text.into()
    } else {
        text.replace('#', "#@HASH#")
    };
    format!("'{}'", text.replace('\'', "'\\''").replace("\r\n", "\n"))
}
