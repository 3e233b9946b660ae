//! The `dsjob` commands that only tell, in the words that scripts look for.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use restage_history::{Entry, EntryKind, Run};
use restage_project::Flow;

use super::dsjob::{Code, Job, Words};
use super::projects;
use super::status::Status;
use crate::{Place, output};

const UNKNOWN: &str = "not available";
const PAGE: u32 = 1000;

/// The lines to print; nothing, if there is no such command.
pub fn answer(command: &str, words: &mut Words, place: &Place) -> Result<Option<Vec<String>>> {
    let about_job = |tell: fn(&Job, &mut Words) -> Result<Vec<String>>, words: &mut Words| {
        tell(&Job::read(words, place)?, words)
    };
    let lines = match command {
        "-lprojects" => projects::all(place).into_iter().map(|(name, _)| name).collect(),
        "-ljobs" => {
            let runner =
                projects::open(place, &words.next("the project")?).context(Code::UnknownProject)?;
            runner.project.names().map(String::from).collect()
        }
        "-logsum" => log_summary(words, place)?,
        "-logdetail" => {
            while words.option().is_some_and(|option| option == "-full") {}
            about_job(log_detail, words)?
        }
        "-lognewest" => about_job(log_newest, words)?,
        "-jobinfo" => about_job(job_info, words)?,
        "-report" => about_job(report, words)?,
        "-lstages" => about_job(stages, words)?,
        "-llinks" => about_job(
            |job, words| Ok(job.links(&words.next("the stage")?)?.into_iter().collect()),
            words,
        )?,
        "-lparams" => about_job(
            |job, _| {
                Ok(job.flow()?.parameters.iter().map(|parameter| parameter.name.clone()).collect())
            },
            words,
        )?,
        "-linvocations" => about_job(|job, _| job.invocations(), words)?,
        "-paraminfo" => about_job(parameter_info, words)?,
        "-linkinfo" => about_job(link_info, words)?,
        _ => return Ok(None),
    };
    let is_empty_list = lines.is_empty() && !command.starts_with("-log");
    Ok(Some(if is_empty_list { vec!["<none>".into()] } else { lines }))
}

impl Job {
    fn flow(&self) -> Result<Arc<Flow>> {
        self.runner.project.flow(&self.name).context(Code::WrongState)
    }

    fn latest(&self) -> Result<Option<Run>> {
        self.runner.history()?.latest(&self.name, self.invocation.as_deref())
    }

    /// Goes through the latest run's log.
    fn read_log(&self, mut each: impl FnMut(Entry)) -> Result<()> {
        let (history, Some(run)) = (self.runner.history()?, self.latest()?) else { return Ok(()) };
        let mut after = 0;
        loop {
            let entries = history.log(&run, after, PAGE)?;
            let Some(last) = entries.last() else { return Ok(()) };
            after = last.id;
            entries.into_iter().for_each(&mut each);
        }
    }

    fn invocations(&self) -> Result<Vec<String>> {
        let ids = self.runner.history()?.invocations(&self.name)?;
        Ok([self.name.clone()]
            .into_iter()
            .chain(ids.iter().map(|id| format!("{}.{id}", self.name)))
            .collect())
    }

    /// The links into and out of a stage.
    fn links(&self, stage: &str) -> Result<BTreeSet<String>> {
        let flow = self.flow()?;
        if flow.stages().iter().all(|known| known.name != stage) {
            return Err(
                anyhow::anyhow!("{} has no stage `{stage}`", self.name).context(Code::UnknownStage)
            );
        }
        let links = flow
            .stages()
            .iter()
            .flat_map(|reader| reader.settings.links.iter().map(move |link| (reader, &link.link)));
        Ok(links
            .filter(|(reader, link)| reader.name == stage || source_of(link) == stage)
            .map(|(_, link)| link.clone())
            .collect())
    }
}

fn source_of(link: &str) -> &str {
    link.split('.').next().unwrap_or(link)
}

/// As C's `ctime` writes it.
fn ctime(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%a %b %e %H:%M:%S %Y").to_string()
}

fn labelled<const N: usize>(lines: [(&str, Option<String>); N]) -> Vec<String> {
    lines
        .into_iter()
        .map(|(label, value)| format!("{label}\t: {}", value.as_deref().unwrap_or(UNKNOWN)))
        .collect()
}

fn stages(job: &Job, _: &mut Words) -> Result<Vec<String>> {
    let flow = job.flow()?;
    let stages = flow.stages().iter().map(|stage| &stage.name);
    Ok(stages.chain(flow.activities().map(|activity| &activity.name)).cloned().collect())
}

fn job_info(job: &Job, _: &mut Words) -> Result<Vec<String>> {
    let latest = job.latest()?;
    let (run, status) = (latest.as_ref(), Status::of(latest.as_ref()));
    let said = |status: Status| Some(format!("{} ({})", status.words().0, status as u8));
    Ok(labelled([
        ("Job Status", said(status)),
        ("Job Controller", run.and_then(|run| run.controller.clone())),
        ("Job Start Time", run.map(|run| ctime(run.began))),
        ("Job Wave Number", Some(run.map_or(0, |run| run.number).to_string())),
        ("User Status", run.and_then(|run| run.ending.user_status.clone())),
        ("Job Control", Some("0".into())),
        ("Interim Status", said(Status::NeverRun)),
        ("Invocation ID", run.and_then(|run| run.invocation.clone())),
        ("Last Run Time", run.and_then(|run| run.ending.ended).map(ctime)),
        (
            "Job Process ID",
            Some(run.filter(|_| status == Status::Running).map_or(0, |run| run.pid).to_string()),
        ),
        ("Invocation List", Some(job.invocations()?.join(","))),
        (
            "Job Restartable",
            Some(u8::from(matches!(status, Status::Failed | Status::Stopped)).to_string()),
        ),
    ]))
}

fn parameter_info(job: &Job, words: &mut Words) -> Result<Vec<String>> {
    let (flow, name) = (job.flow()?, words.next("the parameter")?);
    let parameter = flow
        .parameter(&name)
        .with_context(|| format!("{} has no parameter `{name}`", job.name))
        .context(Code::UnknownParameter)?;
    let types = ["String", "Encrypted", "Integer", "Float", "Pathname", "List", "Date", "Time"];
    let ours = ["string", "secret", "integer", "float", "path", "list", "date", "time"];
    let code = ours.iter().position(|name| *name == parameter.ty.name()).unwrap_or(0);
    Ok(labelled([
        ("Type", Some(format!("{} ({code})", types[code]))),
        ("Prompt", parameter.prompt.clone()),
        ("Default Value", parameter.default.clone().filter(|_| ours[code] != "secret")),
    ]))
}

fn link_info(job: &Job, words: &mut Words) -> Result<Vec<String>> {
    let (stage, link) = (words.next("the stage")?, words.next("the link")?);
    job.links(&stage)?
        .get(&link)
        .with_context(|| format!("`{stage}` has no link `{link}`"))
        .context(Code::UnknownLink)?;
    let counts = job.latest()?.and_then(|run| run.ending.links).unwrap_or_default();
    let rows = counts.iter().find(|(name, _)| *name == link).map_or(0, |(_, rows)| *rows);
    Ok(labelled([("Link Row Count", Some(rows.to_string()))]))
}

fn event_type(entry: &Entry) -> &'static str {
    match entry.kind {
        EntryKind::Started | EntryKind::Finished => "STARTED",
        EntryKind::Trace | EntryKind::Info => "INFO",
        EntryKind::Warning => "WARNING",
        EntryKind::Error => "FATAL",
    }
}

fn event_text(entry: &Entry) -> String {
    format!(
        "{}: {}",
        if entry.source.is_empty() { &entry.flow } else { &entry.source },
        entry.message
    )
}

fn log_summary(words: &mut Words, place: &Place) -> Result<Vec<String>> {
    let (mut wanted, mut most) = ("ANY".to_string(), usize::MAX);
    while let Some(option) = words.option() {
        match option.as_str() {
            "-type" => wanted = words.next("the type")?.to_uppercase(),
            "-max" => {
                most = (words.number("-max")? as usize)
                    .checked_sub(1)
                    .map_or(usize::MAX, |less| less + 1)
            }
            _ => bail!("-logsum has no option {option}; it has -type and -max"),
        }
    }
    let mut events = VecDeque::new();
    Job::read(words, place)?.read_log(|entry| {
        if wanted == "ANY" || wanted == event_type(&entry) {
            let text = event_text(&entry);
            events.push_back(format!(
                "{}\t{}\t{}\n\t{}",
                entry.id,
                event_type(&entry),
                ctime(entry.time),
                text.lines().next().unwrap_or_default()
            ));
            events.drain(..events.len().saturating_sub(most));
        }
    })?;
    Ok(events.into())
}

fn log_detail(job: &Job, words: &mut Words) -> Result<Vec<String>> {
    let mut id = || {
        words
            .optional()
            .map(|id| id.parse::<i64>().context("an event's id is a whole number"))
            .transpose()
    };
    let (first, last) = (id()?, id()?);
    let (wanted, mut events) =
        (first.unwrap_or(0)..=last.or(first).unwrap_or(i64::MAX), Vec::new());
    job.read_log(|entry| {
        if wanted.contains(&entry.id) {
            let text = event_text(&entry).replace('\n', "\n\t");
            events.push(format!(
                "Event Id: {}\nTime\t: {}\nType\t: {}\nMessage\t:\n\t{text}",
                entry.id,
                ctime(entry.time),
                event_type(&entry)
            ));
        }
    })?;
    Ok(events)
}

fn log_newest(job: &Job, words: &mut Words) -> Result<Vec<String>> {
    let (wanted, mut newest) = (words.optional().map(|name| name.to_uppercase()), 0);
    job.read_log(|entry| {
        if wanted.as_ref().is_none_or(|wanted| wanted == event_type(&entry)) {
            newest = entry.id;
        }
    })?;
    Ok(vec![format!("Newest id = {newest}")])
}

fn report(job: &Job, words: &mut Words) -> Result<Vec<String>> {
    let latest = job.latest()?;
    let (run, status, now) = (latest.as_ref(), Status::of(latest.as_ref()), Timestamp::now());
    let (began, ended) = (run.map(|run| run.began), run.and_then(|run| run.ending.ended));
    let seconds = began.map_or(0, |began| ended.unwrap_or(now).duration_since(began).as_secs());
    let elapsed = format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    let (name, code) = (run.map_or(job.name.clone(), Run::full_name), status as u8);
    let links = run.and_then(|run| run.ending.links.as_deref()).unwrap_or_default();
    let level = words.optional().unwrap_or("BASIC".into()).to_uppercase();
    if level == "XML" {
        // Names hold only letters, digits and `_-.`, so nothing here needs escaping.
        let [began, ended] =
            [began, ended].map(|time| time.map(output::time).unwrap_or_default().replace(' ', "T"));
        let head = format!(
            r#"<Job Name="{name}" Status="{code}" StartDateTime="{began}" EndDateTime="{ended}" ElapsedTime="{elapsed}" ElapsedSecs="{seconds}">"#
        );
        let links = links.iter().map(|(link, rows)| {
            format!(r#"  <Link Name="{link}" Stage="{}" RowCount="{rows}"/>"#, source_of(link))
        });
        return Ok([head].into_iter().chain(links).chain(["</Job>".into()]).collect());
    }
    let [began, ended] = [began, ended].map(|time| time.map_or(UNKNOWN.into(), output::time));
    let mut lines = vec![
        format!(
            "\n{}\nSTATUS REPORT FOR JOB: {name}\nGenerated: {}",
            "*".repeat(50),
            output::time(now)
        ),
        format!(
            "   Job start time={began}\n   Job end time={ended}\n   Job elapsed time={elapsed}"
        ),
        format!("   Job status={code} ({})", status.words().1),
    ];
    for stage in
        links.chunk_by(|(a, _), (b, _)| source_of(a) == source_of(b)).filter(|_| level == "DETAIL")
    {
        lines.push(format!("      Stage: {}", source_of(&stage[0].0)));
        lines
            .extend(stage.iter().map(|(link, rows)| format!("         Link: {link}, {rows} rows")));
    }
    Ok(lines)
}
