use std::process::ExitCode;

use anyhow::{Result, ensure};
use console::{measure_text_width, style};
use restage_project::Mistakes;
use restage_project::testing::Test as Case;
use restage_runner::{Difference, Verdict};

use crate::output::{self, counted};
use crate::{Place, rows, signals};

/// How many rows of each side of a difference are shown.
const MOST_ROWS: usize = 10;

/// Run the tests under tests/, touching no target
///
/// Exits 0 if all pass, 1 if one fails, and 2 if a test or its job has a mistake.
#[derive(clap::Args)]
pub struct Test {
    /// Only tests with this in their name, their job's or their file's [default: all]
    filter: Option<String>,
}

impl Test {
    pub fn run(self, place: &Place) -> Result<ExitCode> {
        let (runner, control) = (place.open()?, signals::control()?);
        let (mut passed, mut failed, mut mistakes) = (0, 0, Mistakes::default());
        for file in runner.project.test_files() {
            let tests = runner.project.tests(&file).map_err(|found| mistakes.0.extend(found.0));
            for test in tests.iter().flatten().filter(|test| self.chooses(test)) {
                let title = format!("{}: {}", test.job.text, test.name.text);
                let why = match runner.test(test, &control) {
                    Ok(Verdict::Passed) => {
                        passed += 1;
                        output::print(format!("{}    {title}", style("ok").green()))?;
                        continue;
                    }
                    Ok(Verdict::Failed(why)) => why,
                    Ok(Verdict::Differs(links)) => {
                        links.iter().map(describe).collect::<Vec<_>>().join("\n\n")
                    }
                    Err(found) => {
                        mistakes.0.extend(found.0);
                        continue;
                    }
                };
                failed += 1;
                let (word, why) = (style("FAIL").red().bold(), indented(&why));
                output::print(format!("{word}  {title} ({})\n{why}\n", test.source.path))?;
            }
        }
        if passed + failed > 0 {
            output::print(format!("{passed} passed, {failed} failed"))?;
        }
        mistakes.or(())?;
        let matching = self.filter.map(|filter| format!(" that match `{filter}`"));
        ensure!(
            passed + failed > 0,
            "there are no tests under tests/{}",
            matching.unwrap_or_default()
        );
        Ok(ExitCode::from(u8::from(failed > 0)))
    }

    fn chooses(&self, test: &Case) -> bool {
        let names = [&test.name.text, &test.job.text, &test.source.path];
        self.filter.as_ref().is_none_or(|filter| names.iter().any(|name| name.contains(filter)))
    }
}

fn indented(text: &str) -> String {
    let indent = |line: &str| format!("      {line}").trim_end().to_string();
    text.lines().map(indent).collect::<Vec<_>>().join("\n")
}

fn describe(difference: &Difference) -> String {
    let Difference { link, fields, expected, got, missing, surplus, is_order } = difference;
    let summary = if *is_order {
        "the same rows came in another order; if that does not matter, set any_order = true".into()
    } else {
        format!("{} expected and {} came", counted(expected.len() as u64, "row"), got.len())
    };
    let side = |rows: &[usize], came| rows.iter().take(MOST_ROWS).map(|row| (*row, came)).collect();
    let mut shown = [side(missing, false), side(surplus, true)].map(|rows: Vec<_>| rows).concat();
    shown.sort_unstable();
    let mut lines = Vec::new();
    for &(row, came) in &shown {
        let (word, cells) = if came { ("got", &got[row]) } else { ("expected", &expected[row]) };
        let label = format!("row {} {word}", row + 1);
        lines.push([label].into_iter().chain(cells.iter().map(rows::cell)).collect());
        if came && shown.contains(&(row, false)) {
            let marks = cells.iter().zip(&expected[row]).map(|(got, expected)| {
                "^".repeat(if got == expected { 0 } else { measure_text_width(&rows::cell(got)) })
            });
            lines.push([String::new()].into_iter().chain(marks).collect());
        }
    }
    let rest = match missing.len() + surplus.len() - shown.len() {
        0 => String::new(),
        rest => format!("\nand {rest} more"),
    };
    format!("{link}: {summary}\n{}{rest}", rows::table("", fields, &lines))
}
