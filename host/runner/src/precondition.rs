//! What must hold before a flow runs.

use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use restage_project::Precondition;

use crate::checkpoint::{Event, PRECONDITIONS};
use crate::flow_run::FlowRun;
use crate::scope::StepScope;
use crate::sequence::first_column;

/// Says which do not hold. A run that once got past them is not asked again, as its own work may
/// have undone them.
pub fn unmet(run: &Arc<FlowRun>) -> Result<Option<String>> {
    if run.flow.preconditions.is_empty() || run.recall(PRECONDITIONS)?.is_some() {
        return Ok(None);
    }
    let began = Timestamp::now();
    let scope = Arc::new(StepScope::new(run, "preconditions", Arc::default(), run.cancel.clone()));
    let mut unmet = Vec::new();
    for precondition in &run.flow.preconditions {
        unmet.extend(test(&scope, precondition).context("a precondition cannot be tested")?);
    }
    if unmet.is_empty() {
        return run.record(PRECONDITIONS, began, &Event::default(), true).map(|()| None);
    }
    Ok(Some(format!("a precondition does not hold: {}", unmet.join("; "))))
}

fn test(scope: &Arc<StepScope>, precondition: &Precondition) -> Result<Option<String>> {
    match precondition {
        Precondition::File(path) => {
            let (root, path) = (scope.run.session.root(), path.text(&**scope)?);
            let matches = || {
                restage_sandbox::matching_files(root, &path).is_ok_and(|files| !files.is_empty())
            };
            let exists = !path.is_empty() && (root.join(&path).exists() || matches());
            Ok((!exists).then(|| format!("there is no file {path}")))
        }
        Precondition::Sql(settings, written) => {
            let gave = match first_column(scope, settings)?.into_iter().next() {
                None => "no row".into(),
                Some(None) => "NULL".into(),
                Some(Some(text))
                    if text.trim().parse() == Ok(0.0) || text.eq_ignore_ascii_case("false") =>
                {
                    text
                }
                Some(Some(_)) => return Ok(None),
            };
            Ok(Some(format!("`{written}` gave {gave}")))
        }
    }
}
