//! Mistakes in settings, which the host shows at their place in the user's file.

use std::ops::Range;

pub use crate::bindings::exports::restage::plugin::catalog::Problem;

impl Problem {
    pub const FOR_READING: &str = "is for reading, and a stage with an `input` writes";
    pub const FOR_WRITING: &str = "is for writing, and a stage without an `input` reads";

    /// `setting` is a JSON Pointer, such as `/columns/2`, or empty for the whole stage.
    pub fn new(setting: impl Into<String>, message: impl Into<String>) -> Problem {
        Problem { setting: setting.into(), span: None, message: message.into(), help: None }
    }

    /// A key that would have no effect.
    pub fn idle_key(key: &str, why: &str) -> Problem {
        Problem::new(format!("/{key}"), format!("`{key}` {why}"))
    }

    /// Marks these bytes of the setting's text.
    pub fn at(self, span: Range<usize>) -> Problem {
        Problem { span: Some((span.start as u32, span.end as u32)), ..self }
    }

    pub fn help(self, help: impl Into<String>) -> Problem {
        Problem { help: Some(help.into()), ..self }
    }
}

/// Gathers mistakes, so that the user sees all of them at once.
#[derive(Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn add(&mut self, problem: Problem) {
        self.0.push(problem);
    }

    /// The value, if there is one; else the problem is kept.
    pub fn keep<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.add(problem)).ok()
    }

    pub fn into_result(self) -> Result<(), Problems> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Problems {
        Problems(vec![problem])
    }
}
