//! The activities of a sequence, or of `[[pre]]` or `[[post]]`.

use std::time::Duration;

use restage_data::DataType;
use restage_sequencer::{Graph, On, Trigger};

use super::{Action, Items, Logging, Loop, triggers};
use crate::settings::parse;
use crate::source::{Fields, Reader};
use crate::{Formula, Project, Property};

#[derive(Debug, Default)]
pub struct Activities {
    /// In the order of the file, which is that of the graph's nodes.
    pub list: Vec<Activity>,
    pub graph: Graph,
}

#[derive(Debug)]
pub struct Activity {
    pub name: String,
    pub label: Option<String>,
    pub description: Option<String>,
    pub action: Action,
    /// For each of its triggers, the `when`.
    pub conditions: Vec<Option<Formula>>,
    pub skip: Property<bool>,
    pub retries: Property<u64>,
    pub retry_delay: Property<Duration>,
    pub timeout: Property<Duration>,
    /// False if a resumed run runs it again although it had finished.
    pub checkpoint: bool,
    pub logging: Logging,
    /// The variables that it sets; `*` stands for any.
    pub variables: Vec<String>,
}

impl Activities {
    pub(super) fn read(project: &Project, fields: &mut Fields, reader: &mut Reader) -> Activities {
        let entries = reader.entries(fields.get("activities"));
        if entries.is_empty() {
            reader
                .error(&(0..0), "this sequence has no activities")
                .help("each is a table, as `[activities.load]`; a file of stages belongs in jobs/");
        }
        let mut activities = Activities::default();
        for entry in entries {
            reader.check_step_name(entry);
            let mut fields = reader.fields(&entry.node);
            let (node, conditions) = triggers::read(&entry.key, entries, &mut fields, reader);
            activities.graph.nodes.push(node);
            activities.list.push(Activity {
                conditions,
                ..Activity::read(project, &entry.key, fields, reader)
            });
        }
        let handler = fields.get("on_failure");
        activities.graph.on_failure =
            handler.and_then(|node| triggers::find(entries, node, reader));
        if let Some(handler) = activities.graph.on_failure {
            let told = ["$ErrSource", "$ErrNumber", "$ErrMessage"];
            activities.list[handler].variables.extend(told.map(String::from));
        }
        triggers::check(&activities.graph, entries, reader);
        activities
    }

    /// `[[pre]]` ends at its first failure, and `[[post]]` goes on.
    pub(super) fn read_in_order(
        project: &Project,
        key: &'static str,
        fields: &mut Fields,
        reader: &mut Reader,
    ) -> Activities {
        let on = if key == "pre" { On::Succeeded } else { On::Always };
        let mut activities = Activities::default();
        for (index, node) in fields.items(key).iter().enumerate() {
            let name = format!("{key}_{}", index + 1);
            let activity = Activity::read(project, &name, reader.fields(node), reader);
            if matches!(activity.action, Action::Loop(_)) {
                reader
                    .error(&node.span, format!("`[[{key}]]` cannot hold a loop"))
                    .help("put the loop in a sequence, and run that with a `job` activity");
            }
            let after = index.checked_sub(1).map(|from| Trigger { from, on }).into_iter().collect();
            activities.graph.nodes.push(restage_sequencer::Node {
                name,
                after,
                ..Default::default()
            });
            activities.list.push(activity);
        }
        activities
    }
}

impl Activity {
    fn read(project: &Project, name: &str, mut fields: Fields, reader: &mut Reader) -> Activity {
        let mut activity = Activity {
            name: name.into(),
            label: fields.text("label", reader),
            description: fields.text("description", reader),
            action: Action::Gate,
            conditions: Vec::new(),
            skip: fields.property("skip", reader, parse::boolean),
            retries: fields.property("retries", reader, parse::count),
            retry_delay: fields.property("retry_delay", reader, parse::duration),
            timeout: fields.property("timeout", reader, parse::duration),
            checkpoint: fields.parse("checkpoint", reader, parse::boolean).unwrap_or(true),
            logging: Logging::read(&mut fields, reader),
            // If its action cannot be read, references to it are not mistakes of their own.
            variables: vec!["*".into()],
        };
        if let Some((action, variables)) = Action::read(project, fields, reader) {
            (activity.action, activity.variables) = (action, variables);
        }
        activity
    }

    /// The type of one of its variables, as far as that is known before it runs.
    pub fn type_of(&self, variable: &str) -> Option<DataType> {
        let counts = matches!(self.action, Action::Loop(Loop { items: Items::Range { .. }, .. }));
        let is_number = matches!(variable, "$JobStatus" | "$ReturnValue" | "$ErrNumber") || counts;
        let is_set = self.variables.iter().any(|known| known == variable || known == "*");
        is_set.then_some(if is_number { DataType::Bigint } else { DataType::TEXT })
    }
}
