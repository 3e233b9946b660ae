//! The settings that give a script's text.

use restage_sdk::{Problem, Result, Verbatim, files};

const SOURCE_BYTES: u32 = 16 << 20;
const DEFAULT_MEMORY_MB: u32 = 256;
/// Leaves room, within the instance's own limit, for the rows on their way in and out.
const MOST_MEMORY_MB: u32 = 1536;

pub struct Program {
    /// What stands before a line number in messages.
    pub name: String,
    pub source: String,
    /// The setting at which a mistake in the source is shown.
    pub setting: &'static str,
    pub memory_mb: u32,
}

impl Program {
    pub fn new(
        code: Option<&Verbatim>,
        file: Option<&str>,
        memory_mb: Option<u32>,
    ) -> Result<Program, Problem> {
        let memory_mb = memory_mb.unwrap_or(DEFAULT_MEMORY_MB);
        if !(4..=MOST_MEMORY_MB).contains(&memory_mb) {
            let message = format!("a script can have from 4 to {MOST_MEMORY_MB} MB");
            return Err(Problem::new("/memory_mb", message));
        }
        let (name, source, setting) = match (code, file) {
            (Some(code), None) => ("code", code.0.clone(), "/code"),
            (None, Some(file)) => {
                (file, read(file).map_err(|why| Problem::new("/file", why))?, "/file")
            }
            _ => return Err(Problem::new("", "a script needs either `code` or `file`")),
        };
        Ok(Program { name: name.into(), source, setting, memory_mb })
    }

    pub fn problem(&self, message: String) -> Problem {
        Problem::new(self.setting, message)
    }
}

fn read(file: &str) -> Result<String> {
    let block = files::read(file)?.cut(SOURCE_BYTES + 1)?;
    let bytes = block.map(|block| block.bytes()).transpose()?.unwrap_or_default();
    if bytes.len() > SOURCE_BYTES as usize {
        return Err(format!("{file} is larger than {} MiB", SOURCE_BYTES >> 20));
    }
    let text = String::from_utf8(bytes).map_err(|_| format!("{file} is not saved as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
