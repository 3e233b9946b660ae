mod report;

use std::io::{IsTerminal, stderr, stdin};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::thread;

use anyhow::{Result, bail};
use restage_import::{Export, Gap, Imported, Options};
use restage_project::Diagnostic;
use restage_runner::Runner;

use crate::{BUILTIN, INVALID, output};

/// Turn DataStage exports into a project
///
/// Nothing is run. Exits 0 once the project is written, whatever gaps it has, and 2 if a file was
/// refused.
#[derive(clap::Args)]
pub struct Import {
    /// DSX, XML or ISX files, or Cloud Pak for Data's JSON, loose or zipped
    #[arg(required = true, value_name = "FILE")]
    exports: Vec<PathBuf>,
    /// The project to make, or to add to
    #[arg(long, value_name = "DIR")]
    into: PathBuf,
    /// Point each file stage at its base name in this folder
    #[arg(long, value_name = "FOLDER")]
    files: Option<PathBuf>,
    /// Drop bad rows and cut values as DataStage does, with a warning for each
    #[arg(long)]
    faithful: bool,
    /// Replace files that were edited since they were imported
    #[arg(long, conflicts_with = "keep")]
    overwrite: bool,
    /// Leave those files as they are
    #[arg(long)]
    keep: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

impl Import {
    pub fn run(self) -> Result<ExitCode> {
        let (mut export, mut refused) = (Export::default(), Vec::new());
        for path in &self.exports {
            if let Err(error) = export.read(path) {
                refused.push(format!("{}: {error:#}", path.display()));
                output::note(&format!("error: {}", refused[refused.len() - 1]));
            }
        }
        if refused.len() == self.exports.len() {
            return Ok(ExitCode::from(INVALID));
        }
        let files = self.files.as_ref().map(std::path::absolute).transpose()?;
        let mut translation = export.translate(&Options { files, faithful: self.faithful });
        let kept = self.files_to_keep(translation.edited(&self.into))?;
        translation.write(&self.into, &kept)?;
        check(&self.into, &mut translation.flows, &kept)?;
        output::print(match self.json {
            true => report::json(&translation.flows, &refused).to_string(),
            false => report::text(&translation.flows),
        })?;
        Ok(ExitCode::from(if refused.is_empty() { 0 } else { INVALID }))
    }

    fn files_to_keep(&self, edited: Vec<String>) -> Result<Vec<String>> {
        if edited.is_empty() || self.keep {
            return Ok(edited);
        }
        if self.overwrite {
            return Ok(Vec::new());
        }
        let listed =
            format!("these files were edited, or never imported:\n  {}", edited.join("\n  "));
        if !(stdin().is_terminal() && stderr().is_terminal()) {
            bail!(
                "{listed}\nNothing was written. Add --keep to leave them, or --overwrite to replace them"
            );
        }
        output::note(&format!("{listed}\nReplace them? [y/N]"));
        let mut answer = String::new();
        stdin().read_line(&mut answer)?;
        Ok(if matches!(&*answer.trim().to_lowercase(), "y" | "yes") { Vec::new() } else { edited })
    }
}

/// Makes each flow's gaps empty exactly when `restage check` accepts it.
fn check(root: &Path, flows: &mut [Imported], kept: &[String]) -> Result<()> {
    let runner = Runner::open(root, BUILTIN)?;
    let check = |flow: &mut Imported| {
        if flow.gaps.is_empty() || kept.contains(&flow.path) {
            let mistakes = runner.check(&flow.name).err().unwrap_or_default().0;
            flow.gaps = mistakes.iter().map(|mistake| gap(&flow.path, mistake)).collect();
            flow.gaps.dedup();
        }
    };
    let share = flows.len().div_ceil(thread::available_parallelism()?.get()).max(1);
    thread::scope(|scope| {
        for some in flows.chunks_mut(share) {
            scope.spawn(|| some.iter_mut().for_each(check));
        }
    });
    Ok(())
}

fn gap(path: &str, mistake: &Diagnostic) -> Gap {
    let what = mistake.message.clone();
    match &mistake.place {
        Some((source, _))
            if source.path != path
                && !source.path.starts_with("ParameterSets/")
                && source.path != "restage.toml" =>
        {
            Gap::new("it runs a flow that has gaps", &source.path)
        }
        Some((source, span)) => {
            let before = source.text.get(..span.start).unwrap_or_default();
            let line = before.matches('\n').count();
            let original = source.text.lines().nth(line).unwrap_or_default().trim().into();
            Gap { what, at: format!("{}:{}", source.path, line + 1), original }
        }
        None => Gap::new(what, ""),
    }
}
