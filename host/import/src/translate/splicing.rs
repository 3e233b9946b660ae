//! DataStage pastes a parameter into SQL or a command, and Restage passes it as a value. One that
//! holds a piece of the statement or script needs the type `code`.

use super::expression::{self, Token, references};
use super::flow::Flow;
use super::table::Put;
use crate::model::Parameter;

fn is_quoted(before: &str) -> bool {
    let last = expression::tokens(before).last();
    matches!(last, Some(Token::Text(text)) if text.len() == 1 || !text.ends_with(&text[..1]))
}

fn has_shell_syntax(text: &str) -> bool {
    text.contains(|c: char| c.is_whitespace() || "*?|&;<>`$".contains(c))
        && !matches!(text, "$PROJDEF" | "$ENV" | "$UNSET")
}

impl Flow<'_, '_> {
    /// Whether a value that the export gives a parameter, by default or in a value file, passes a test.
    fn may_hold(&mut self, name: &str, test: impl Fn(&str) -> bool) -> bool {
        let (set, member) = name.split_once('.').unwrap_or(("", name));
        let files = self.project.sets.get(set).into_iter().flat_map(|set| &set.files);
        files.flat_map(|(_, values)| values).any(|(own, value)| own == member && test(value))
            || self.parameter(name).is_some_and(|parameter| {
                test(&parameter.default) || parameter.values.iter().any(|value| test(value))
            })
    }

    fn make_code(&mut self, name: &str, language: &str) {
        if let Some(parameter) = self.parameter(name).filter(|parameter| parameter.kind != "secret")
        {
            parameter.kind = "code";
            self.note(format!("{name} holds a piece of {language}, so it is `code`: whoever sets it can run anything."));
        }
    }

    pub fn sql(&mut self, text: &str) -> String {
        let is_value =
            |value: &str| value.chars().all(|c| c.is_alphanumeric() || "_.$#-".contains(c));
        for (at, name) in references(text).into_iter().filter(|(at, _)| !is_quoted(&text[..*at])) {
            let after = text[at + name.len() + 2..].trim_start();
            let word =
                text[..at].split_whitespace().next_back().unwrap_or(";").to_ascii_lowercase();
            let is_clause = matches!(&*word, ";" | "where" | "and" | "or")
                && !after.starts_with(['=', '<', '>', '.']);
            if is_clause || self.may_hold(name, |value| value.is_empty() || !is_value(value)) {
                self.make_code(name, "SQL");
            }
        }
        text.trim().replace("\r\n", "\n")
    }

    pub fn shell(&mut self, text: &str) -> String {
        let mut script = text.trim().replace("\r\n", "\n");
        for (at, name) in references(text).into_iter().filter(|(at, _)| !is_quoted(&text[..*at])) {
            let is_all = text.trim().len() == name.len() + 2 && text[..at].trim().is_empty();
            if self.parameter(name).is_some() {
                if is_all || self.may_hold(name, has_shell_syntax) {
                    self.make_code(name, "shell");
                }
            } else if is_all || self.builds_shell(name, 0) {
                let Some(variable) = self.variable_as_code(name) else { continue };
                script = script.replace(&format!("#{name}#"), &format!("#{variable}#"));
            }
        }
        script
    }

    fn user_variable(&self, name: &str) -> Option<&str> {
        let (activity, variable) = name.split_once('.')?;
        let activity = self
            .design
            .stages
            .iter()
            .find(|stage| stage.name == activity && stage.kind == "CUserVarsActivity")?;
        activity
            .arguments
            .iter()
            .find(|(own, _)| own == variable)
            .map(|(_, expression)| expression.as_str())
    }

    /// Whether a user variable joins texts of which one is a piece of shell.
    fn builds_shell(&self, name: &str, depth: usize) -> bool {
        const DEEPEST: usize = 4;
        let words = expression::words(
            self.user_variable(name).filter(|_| depth < DEEPEST).unwrap_or_default(),
        );
        let mut brackets = 0;
        words.into_iter().any(|word| {
            brackets += i32::from(word.is("(")) - i32::from(word.is(")"));
            match word {
                Token::Text(text) => brackets == 0 && has_shell_syntax(text),
                Token::Name(other) => brackets == 0 && self.builds_shell(other, depth + 1),
                Token::Other(_) => false,
            }
        })
    }

    /// Has the activity assign a `code` parameter too, and returns its name.
    fn variable_as_code(&mut self, name: &str) -> Option<String> {
        self.user_variable(name)?;
        let ((activity, _), own) = (name.split_once('.')?, name.replace('.', "_"));
        let (_, table) = self.steps.iter_mut().find(|(step, _)| step == activity)?;
        table.get_mut("set")?.as_table_mut()?.put(&own, format!("#{name}#"));
        if self.parameter(&own).is_none() {
            self.parameters.push(Parameter { name: own.clone(), ..Parameter::default() });
        }
        self.make_code(&own, "shell");
        Some(own)
    }
}
