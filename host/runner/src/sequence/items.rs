//! Finds what a loop goes through.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Error, Result, ensure};
use restage_project::{Action, Activity, Items as Written, Settings, read_text};
use restage_sequencer::{Items, Passes};

use crate::scope::StepScope;

pub fn find(scope: &Arc<StepScope>, written: &Written) -> Result<Items> {
    let (names, root) = (&**scope, scope.run.session.root());
    let trimmed = |items: &mut dyn Iterator<Item = &str>| {
        items.map(str::trim).filter(|item| !item.is_empty()).map(|item| Some(item.into())).collect()
    };
    Ok(Items::List(match written {
        Written::Range { from, to, step } => {
            let [from, to, step] = [from, to, step].map(|number| number.get(names));
            return Ok(Items::Range {
                from: from?.unwrap_or(1),
                to: to?.unwrap_or(0),
                step: step?.unwrap_or(1),
            });
        }
        Written::List(items) => {
            items.iter().map(|item| item.text(names).map(Some)).collect::<Result<_>>()?
        }
        Written::Text { text, delimiter } => {
            let (text, delimiter) = (text.text(names)?, delimiter.get(names)?);
            let delimiter = delimiter.as_deref().unwrap_or(",");
            // The pieces of a secret would not be known as secret, and so be logged and stored.
            let masked = scope.run.secrets().mask(&text);
            ensure!(
                masked.matches(delimiter).count() >= text.matches(delimiter).count(),
                "`list` would be cut inside a secret; write it as an array, or set `delimiter`"
            );
            trimmed(&mut text.split(delimiter))
        }
        Written::File(path) => {
            trimmed(&mut read_text(root, Path::new(&path.text(names)?))?.split(['\n', '\r']))
        }
        Written::Glob(pattern) => restage_sandbox::matching_files(root, &pattern.text(names)?)?
            .into_iter()
            .map(Some)
            .collect(),
        Written::Sql(settings) => first_column(scope, settings)?,
    }))
}

/// Runs the query that a `sql` activity's settings give.
pub fn first_column(scope: &Arc<StepScope>, settings: &Settings) -> Result<Vec<Option<String>>> {
    let mut settings = settings.fill(&**scope)?;
    settings["all_rows"] = true.into();
    let ended = restage_sandbox::run_activity(&scope.context(), &scope.name, "sql", &settings);
    ended.failure.map_or(Ok(ended.items), |message| Err(Error::msg(message)))
}

pub fn passes(activity: &Activity, scope: &StepScope, items: Items) -> Result<Passes> {
    let mut passes = Passes { items, parallel: 1, keep_going: false };
    if let Action::Loop(looping) = &activity.action {
        passes.parallel = looping.parallel.get(scope)?.unwrap_or(1);
        passes.keep_going = looping.keep_going.get(scope)?.unwrap_or(false);
    }
    Ok(passes)
}
