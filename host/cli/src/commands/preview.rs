mod suggest;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use restage_runner::Rows;
use serde_json::json;

use super::call::Call;
use crate::{BUILTIN, Place, output, rows, signals};

const WIDEST_CELL: usize = 40;
const MOST_COMPLAINTS: usize = 5;

/// Show the first rows of a file, or of a link of a job
///
/// No target is written. Exits 0, or 1 if the rows cannot all be had, or 2 for an invalid call.
#[derive(clap::Args)]
#[command(mut_arg("name", |name| name.index(1).value_name("FILE|JOB").help("A data file, or a job")))]
pub struct Preview {
    #[command(flatten)]
    call: Call,
    /// The job's link, or a target for the rows that it would be sent [default: the last stage]
    #[arg(index = 2)]
    link: Option<String>,
    /// How many rows to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    rows: u64,
    /// Show long values whole
    #[arg(long)]
    wide: bool,
    #[command(flatten)]
    file: TextFile,
}

#[derive(clap::Args, PartialEq, Default)]
#[command(next_help_heading = "For a text file")]
struct TextFile {
    /// What stands between fields [default: what cuts the header]
    #[arg(long, value_name = "TEXT")]
    delimiter: Option<String>,
    /// Such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// How many lines at the top to pass over
    #[arg(long, value_name = "N")]
    skip_lines: Option<u32>,
    /// The first line is a row like the others
    #[arg(long)]
    no_header: bool,
    /// How many rows to read for suggesting types [default: 100000]
    #[arg(long, value_name = "N")]
    scan: Option<u64>,
}

impl Preview {
    pub fn run(self, place: &Place) -> Result<ExitCode> {
        let name = &self.call.name;
        let is_path = name.contains(['.', '/', '*']) || Path::new(name).is_file();
        if is_path && self.link.is_none() {
            return self.file();
        }
        ensure!(self.file == TextFile::default(), "a job's own stages say how its files are read");
        let (runner, request) = (place.open()?, self.call.request()?);
        match runner.preview(&request, self.link.as_deref(), self.rows, &signals::control()?)? {
            Ok(rows) => show(&rows, self.rows, self.wide).map(|()| complain(&rows, 0)),
            Err(error) => Ok(failed(error)),
        }
    }

    fn file(self) -> Result<ExitCode> {
        let (path, text) = (&self.call.name, &self.file);
        let (type_name, mut settings) = rows::source_for(path);
        let is_text = type_name == "sequential_file";
        if is_text {
            settings["delimiter"] = json!(text.delimiter);
            settings["encoding"] = json!(text.encoding);
            settings["skip_lines"] = json!(text.skip_lines);
            settings["header"] = json!(text.no_header.then_some(false));
        }
        ensure!(is_text || *text == TextFile::default(), "{path} is not a text file");
        let scan = if is_text { text.scan.unwrap_or(100_000) } else { 0 };
        let rows =
            match restage_runner::preview_file(BUILTIN, type_name, settings, scan.max(self.rows)) {
                Ok(rows) => rows,
                Err(error) => return Ok(failed(error)),
            };
        show(&rows, self.rows, self.wide)?;
        output::print(format!("\n{}", suggest::columns(&rows, is_text)))?;
        Ok(complain(&rows, 1))
    }
}

fn show(rows: &Rows, most: u64, wide: bool) -> Result<()> {
    let (fields, width) = (&rows.schema.fields, if wide { usize::MAX } else { WIDEST_CELL });
    let types = [String::new()].into_iter().chain(fields.iter().map(|field| field.ty.to_string()));
    let lines = (1..=most).zip(&rows.cells).map(|(number, row)| {
        let cells = row.iter().map(|value| rows::shortened(&rows::cell(value), width));
        [number.to_string()].into_iter().chain(cells).collect()
    });
    let lines: Vec<_> = [types.collect()].into_iter().chain(lines).collect();
    let (shown, read) = (lines.len() as u64 - 1, rows.cells.len() as u64);
    let count = match rows.are_all {
        true if shown == read => output::counted(shown, "row"),
        true => format!("{} of {}", output::number(shown), output::counted(read, "row")),
        false => format!("the first {}", output::counted(shown, "row")),
    };
    output::print(format!("{}\n\n{count}", rows::table("", fields, &lines)))
}

/// Notes what was logged, and gives `code` if anything was.
fn complain(rows: &Rows, code: u8) -> ExitCode {
    let complaints = &rows.complaints;
    for complaint in complaints.iter().take(MOST_COMPLAINTS) {
        output::note(&format!("warning: {complaint}"));
    }
    if complaints.len() > MOST_COMPLAINTS {
        output::note(&format!("and {} more", complaints.len() - MOST_COMPLAINTS));
    }
    ExitCode::from(if complaints.is_empty() { 0 } else { code })
}

fn failed(error: anyhow::Error) -> ExitCode {
    output::report(error);
    ExitCode::FAILURE
}
