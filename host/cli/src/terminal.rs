//! A run as a terminal shows it: its log, what is going on below that, and a closing table.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use console::{Term, style};
use restage_history::{Entry, Run, RunId};
use restage_project::values::{Parameter, ParameterType};
use restage_runner::{Observer, Progress};
use restage_sandbox::lock;

use crate::output::{self, counted, duration, number};

const REDRAW: Duration = Duration::from_millis(100);
const MOST_LINES: usize = 12;
const BAR_WIDTH: usize = 20;

/// Asks for a parameter's value until it is given one of the right type.
pub fn ask(parameter: &Parameter) -> Result<String> {
    let term = Term::stderr();
    let hint = match parameter.ty {
        ParameterType::List => parameter.values.join(", "),
        ty => ty.name().into(),
    };
    loop {
        term.write_str(&format!(
            "{} ({hint}): ",
            style(parameter.prompt.as_ref().unwrap_or(&parameter.name)).for_stderr().bold()
        ))?;
        let mut text = String::new();
        if parameter.ty == ParameterType::Secret {
            text = term.read_secure_line()?;
        } else {
            anyhow::ensure!(std::io::stdin().read_line(&mut text)? > 0, parameter.is_missing());
        }
        match parameter.accept(text.trim_end_matches(['\r', '\n'])) {
            Ok(text) => return Ok(text),
            Err(reason) => term.write_line(&reason)?,
        }
    }
}

pub fn show(run: impl FnOnce(Arc<dyn Observer>) -> Result<Run>) -> Result<Run> {
    let display = Arc::new(Display::default());
    let run = std::thread::scope(|threads| {
        let ((_running, ended), drawn) = (channel::<()>(), &display);
        threads.spawn(move || {
            while ended.recv_timeout(REDRAW) == Err(RecvTimeoutError::Timeout) {
                drawn.draw(None, Some(drawn.lines()));
            }
        });
        run(display.clone())
    });
    display.draw(None, Some(Vec::new()));
    if let Some(table) = run.as_ref().ok().and_then(|run| display.closing_table(run)) {
        output::note(&format!("\n{table}"));
    }
    if let Some(run) = run
        .as_ref()
        .ok()
        .filter(|run| !run.ending.result.reached_its_end() && run.ending.links.is_none())
    {
        output::note(&format!(
            "\nTo go on from where it ended: restage run {} --resume",
            run.full_name()
        ));
    }
    run
}

#[derive(Default)]
struct Display {
    /// The lines under the log.
    below: Mutex<Vec<String>>,
    /// By run and place. A job's stages have an empty place.
    going: Mutex<BTreeMap<(RunId, String), Going>>,
    /// For each job that ended, by its name.
    ran: Mutex<BTreeMap<String, Tally>>,
}

struct Going {
    name: String,
    began: Instant,
    progress: Option<Arc<Progress>>,
}

#[derive(Default)]
struct Tally {
    runs: u64,
    failed: u64,
    rows: u64,
}

impl Observer for Display {
    fn log(&self, entry: &Entry) {
        self.draw(Some(output::line(entry, console::colors_enabled_stderr())), None);
    }

    fn counting(&self, run: &Run, progress: &Arc<Progress>) {
        let going = Going {
            name: run.full_name(),
            began: Instant::now(),
            progress: Some(progress.clone()),
        };
        lock(&self.going).insert((run.id, String::new()), going);
    }

    fn step(&self, run: &Run, place: &str, is_going: bool) {
        let (mut going, key) = (lock(&self.going), (run.id, place.into()));
        if is_going {
            going.insert(
                key,
                Going {
                    name: format!("{}.{place}", run.full_name()),
                    began: Instant::now(),
                    progress: None,
                },
            );
        } else {
            going.remove(&key);
        }
    }

    fn ended(&self, run: &Run) {
        lock(&self.going).retain(|(id, _), _| *id != run.id);
        if run.ending.links.is_some() {
            let mut ran = lock(&self.ran);
            let tally = ran.entry(run.name.clone()).or_default();
            tally.runs += 1;
            tally.failed += u64::from(!run.ending.result.reached_its_end());
            tally.rows += run.ending.rows;
        }
    }
}

impl Display {
    /// Adds a line to the log, or changes those under it. The cursor rests on an empty line, so
    /// that the terminal's echo of Ctrl-C moves nothing.
    fn draw(&self, logged: Option<String>, lines: Option<Vec<String>>) {
        let (mut below, term) = (lock(&self.below), Term::buffered_stderr());
        let cleared = term.clear_line().and_then(|()| term.clear_last_lines(below.len()));
        if let Some(lines) = lines {
            *below = lines;
        }
        let drawn = logged.iter().chain(&*below).try_for_each(|line| term.write_line(line));
        // A terminal that has gone does not stop the run.
        cleared.and(drawn).and_then(|()| term.flush()).ok();
    }

    fn lines(&self) -> Vec<String> {
        let (going, width) = (lock(&self.going), usize::from(Term::stderr().size().1));
        let mut all: Vec<_> = going.values().collect();
        all.sort_by_key(|going| going.progress.is_none());
        let fitted = |going: &&Going| {
            console::truncate_str(&going.line(), width.saturating_sub(1), "…").into_owned()
        };
        let more =
            (all.len() > MOST_LINES).then(|| format!("  and {} more", all.len() - MOST_LINES));
        all.iter().take(MOST_LINES).map(fitted).chain(more).collect()
    }

    /// A job's links, or a sequence's jobs.
    fn closing_table(&self, run: &Run) -> Option<String> {
        if let Some(links) = &run.ending.links {
            let rows = links.iter().map(|(link, rows)| [link.clone(), number(*rows)]);
            return (!links.is_empty()).then(|| output::table(["link", "rows"], &[1], rows));
        }
        let ran = lock(&self.ran);
        let rows = ran.iter().map(|(name, job)| {
            [name.clone(), number(job.runs), number(job.failed), number(job.rows)]
        });
        (!ran.is_empty())
            .then(|| output::table(["job", "runs", "failed", "rows written"], &[1, 2, 3], rows))
    }
}

impl Going {
    fn line(&self) -> String {
        let (name, seconds) =
            (style(&self.name).for_stderr().cyan().bold(), self.began.elapsed().as_secs_f64());
        let Some(progress) = &self.progress else {
            return format!("  {name}  {}", duration(seconds));
        };
        let rows = progress.links().into_iter().map(|(_, rows)| rows).max().unwrap_or(0);
        let pace = format!(
            "{}  {} a second",
            counted(rows, "row"),
            number((rows as f64 / seconds) as u64)
        );
        match progress.fraction().filter(|done| *done > 0.0) {
            Some(done) => {
                let filled = ((done * BAR_WIDTH as f64) as usize).min(BAR_WIDTH);
                let bar = format!(
                    "{}{}",
                    style("━".repeat(filled)).for_stderr().cyan(),
                    style("─".repeat(BAR_WIDTH - filled)).for_stderr().dim()
                );
                format!(
                    "  {name}  {bar} {:3.0}%  {pace}  {} left",
                    done * 100.0,
                    duration(seconds * (1.0 - done) / done)
                )
            }
            None => format!("  {name}  {pace}  {}", duration(seconds)),
        }
    }
}
