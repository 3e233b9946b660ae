//! Checks that each name a flow reads is one that it has.

use restage_data::suggestion;

use super::{Action, Flow};
use crate::source::{Reader, Use};
use crate::values::{self, Environment};
use crate::{Diagnostic, Mistakes, Project};

impl Flow {
    /// The names that it can read, but for environment variables.
    pub fn names(&self) -> Vec<String> {
        let of_activities = self.activities().flat_map(|activity| {
            let named = activity.variables.iter().filter(|variable| *variable != "*");
            named.map(|variable| format!("{}.{variable}", activity.name))
        });
        let parameters = self.parameters.iter().map(|parameter| parameter.name.clone());
        parameters.chain(of_activities).chain(values::names()).collect()
    }

    /// A connection's references count as those of the flow that uses it.
    pub(super) fn check_connections(&self, project: &Project, reader: &mut Reader) {
        let of_stages = self.stages().iter().map(|stage| &stage.settings);
        let settings = of_stages.chain(self.activity_settings().map(|(_, settings)| settings));
        for formula in settings.flat_map(|settings| &settings.connections) {
            let Some(name) = formula.literal() else { continue };
            match project.config.connection(name) {
                Some(connection) => reader.uses.extend(connection.uses.iter().cloned()),
                None => reader.unknown(
                    &formula.span,
                    "connection",
                    name,
                    project.config.connection_names(),
                ),
            }
        }
    }

    pub(super) fn check_names(&self, reader: &mut Reader) {
        for used in self.uses.iter().filter(|used| self.type_of(&used.name).is_none()) {
            let mut mistake = unknown(used, "name", &self.names());
            if used.source.path != self.source.path {
                mistake.message += &format!(" in {}, which uses this connection", self.name);
            }
            if values::is_private(used.name.trim_start_matches('$')) {
                mistake
                    .help("no reference reads this variable; declare a parameter of type `secret`");
            }
            reader.mistakes.0.push(mistake);
        }
        for activity in self.activities() {
            let is_named = |other: &&super::Activity| other.name == activity.name;
            if self.parameter_sets.contains(&activity.name)
                || self.activities().filter(is_named).count() > 1
            {
                let message = format!(
                    "`{}` names an activity, and also a parameter set or a pre- or post-process",
                    activity.name
                );
                reader.error(&(0..0), message).help("rename the activity");
            }
            let Action::Variables(set) = &activity.action else { continue };
            for (name, value) in set {
                if let Some((parameter, text)) = self.parameter(name).zip(value.literal())
                    && let Err(message) = parameter.accept(text)
                {
                    reader.error(&value.span, message);
                }
            }
        }
    }

    /// Whether any reference reads an environment variable.
    pub fn reads_environment(&self) -> bool {
        self.uses.iter().any(|used| values::environment_name(&used.name).is_some())
    }

    /// Checks, once a run's environment is known, that it has each variable that a reference reads.
    pub fn check_environment(&self, environment: &Environment) -> Result<(), Mistakes> {
        let is_missing = |used: &&Use| {
            let name = values::environment_name(&used.name);
            self.parameter(&used.name).is_none()
                && name.is_some_and(|name| environment.get(name).is_none())
        };
        let mistakes = self.uses.iter().filter(is_missing).map(|used| {
            let known: Vec<_> = environment.iter().map(|(name, ..)| format!("${name}")).collect();
            let mistake = unknown(used, "environment variable", &known);
            match restage_data::nearest(&used.name, known.iter().map(String::as_str)) {
                Some(_) => mistake,
                None => mistake
                    .with_help("set it with `--env`, under `[env]`, or in a runtime environment"),
            }
        });
        Mistakes(mistakes.collect()).or(())
    }

    /// Whether a sequence needs a set only in order to hand it on.
    pub(crate) fn only_hands_on(&self, set: &str) -> bool {
        let is_member = |name: &str| name.split_once('.').is_some_and(|(owner, _)| owner == set);
        let sets_environment = |parameter: &values::Parameter| {
            is_member(&parameter.name) && parameter.environment_name().is_some()
        };
        self.kind() == super::FlowKind::Sequence
            && self.calls().next().is_some()
            && !self.uses.iter().any(|used| is_member(&used.name))
            && !self.parameters.iter().any(sets_environment)
    }
}

fn unknown(used: &Use, what: &str, known: &[String]) -> Diagnostic {
    Diagnostic::at(&used.source, &used.span, format!("unknown {what} `{}`", used.name))
        .with_help(suggestion(&used.name, known.iter().map(String::as_str)))
}
