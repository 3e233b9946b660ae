//! Turns a command with references into a script that reads their values from shell variables.
//!
//! A value is never part of the script, so the shell never takes it for code. The quoting around
//! each reference is followed only to spell the variable so that it expands to one exact word.

use restage_sdk::{Reference, ReferenceKind, Result, Segment, Template};

#[derive(Default)]
pub struct Script {
    pub text: String,
    /// The value of `$restage_1`, and so on.
    pub values: Vec<String>,
}

impl Script {
    pub fn new(command: &Template) -> Result<Script> {
        let (mut script, mut quoting) = (Script::default(), Quoting::default());
        for segment in &command.0 {
            match segment {
                Segment::Literal(text)
                | Segment::Reference(Reference {
                    kind: ReferenceKind::Code,
                    text: Some(text),
                    ..
                }) => script.text.push_str(text),
                Segment::Reference(reference) => {
                    quoting.follow(&script.text);
                    script.add(reference, &quoting)?;
                    quoting.skip_to(script.text.len());
                }
            }
        }
        Ok(script)
    }

    fn add(&mut self, Reference { name, text, .. }: &Reference, quoting: &Quoting) -> Result<()> {
        if text.as_ref().is_some_and(|text| text.contains('\0')) {
            return Err(format!("`{name}` holds a NUL character, which no command can be given"));
        }
        self.values.push(text.clone().unwrap_or_default());
        let variable = format!("${{restage_{}}}", self.values.len());
        let within = quoting.open.last();
        // A backslash or a dollar just before the value must not act on the variable's own spelling.
        match quoting.dangling {
            Some('\\') if matches!(within, Some(Within::Double | Within::Document { .. })) => {
                self.text.push('\\')
            }
            Some('\\') => drop(self.text.pop()),
            Some(_) => self.text.insert(self.text.len() - 1, '\\'),
            None => {}
        }
        self.text += &match within {
            Some(Within::Single) => format!("'\"{variable}\"'"),
            Some(Within::Document { literal: true, .. }) => {
                return Err(format!(
                    "`{name}` cannot be filled in within a here-document whose delimiter is quoted"
                ));
            }
            // Some shells run commands that they find in the variables of a sum.
            Some(Within::Sum) if text.as_ref().is_some_and(|text| text.parse::<i64>().is_err()) => {
                return Err(format!("`{name}` stands within $((…)), so it must be a whole number"));
            }
            Some(Within::Double | Within::Document { .. } | Within::Sum) => variable,
            _ => format!("\"{variable}\""),
        };
        Ok(())
    }
}

#[derive(Clone, PartialEq)]
enum Within {
    Single,
    Double,
    Backticks,
    Brackets,
    /// One level of brackets in `$((…))`.
    Sum,
    /// From `case` to `esac`, where a `)` ends a pattern and closes nothing.
    Case,
    Comment,
    Document {
        delimiter: String,
        literal: bool,
    },
}

/// What is open at a point of a script.
#[derive(Default)]
struct Quoting {
    position: usize,
    open: Vec<Within>,
    /// Here-documents that start after the current line.
    announced: Vec<Within>,
    /// A `\` or `$` that ends the text, with nothing yet to act on.
    dangling: Option<char>,
}

impl Quoting {
    fn skip_to(&mut self, position: usize) {
        (self.position, self.dangling) = (position, None);
    }

    fn follow(&mut self, script: &str) {
        while self.position < script.len() {
            let (before, rest) = script.split_at(self.position);
            self.position = script.ceil_char_boundary(self.position + self.step(before, rest));
        }
    }

    /// Takes in the start of `rest`, and returns how many bytes that was.
    fn step(&mut self, before: &str, rest: &str) -> usize {
        let within = self.open.last().cloned();
        if let Some(Within::Document { delimiter, .. }) = &within
            && before.ends_with('\n')
            && rest
                .split_once('\n')
                .is_some_and(|(line, _)| line.trim_start_matches('\t') == delimiter)
        {
            return self.close(rest.find('\n').unwrap_or_default());
        }
        match (&within, rest.as_bytes()) {
            (Some(Within::Single), [b'\'', ..])
            | (Some(Within::Double), [b'"', ..])
            | (Some(Within::Backticks), [b'`', ..]) => self.close(1),
            (Some(Within::Comment), [b'\n', ..]) => self.close(0),
            (
                Some(Within::Single | Within::Comment | Within::Document { literal: true, .. }),
                _,
            ) => 1,
            (_, [last @ (b'\\' | b'$')]) => {
                self.dangling = Some(char::from(*last));
                1
            }
            (_, [b'\\', ..] | [b'$', b'$' | b'#', ..]) => 2,
            (_, [b'$', b'(', b'(', ..]) => self.enter(Within::Sum, 1) + self.enter(Within::Sum, 2),
            (_, [b'$', b'(', ..]) => self.enter(Within::Brackets, 2),
            (_, [b'`', ..]) => self.enter(Within::Backticks, 1),
            (Some(Within::Brackets | Within::Sum), [b')', ..]) => self.close(1),
            (Some(Within::Sum), [b'(', ..]) => self.enter(Within::Sum, 1),
            (Some(Within::Double | Within::Document { .. } | Within::Sum), _) => 1,
            (_, [b'\'', ..]) => self.enter(Within::Single, 1),
            (_, [b'"', ..]) => self.enter(Within::Double, 1),
            (_, [b'(', ..]) => self.enter(Within::Brackets, 1),
            (_, [b'#', ..]) if before.is_empty() || before.ends_with([' ', '\t', '\n', ';']) => {
                self.enter(Within::Comment, 1)
            }
            (_, [b'c', b'a', b's', b'e', b' ' | b'\t', ..]) if starts_command(before) => {
                self.enter(Within::Case, 4)
            }
            (Some(Within::Case), [b'e', b's', b'a', b'c', ..]) if starts_command(before) => {
                self.close(4)
            }
            (_, [b'<', b'<', b'<', ..]) => 3,
            (_, [b'<', b'<', ..]) => self.announce_document(rest),
            (_, [b'\n', ..]) if !self.announced.is_empty() => {
                let document = self.announced.remove(0);
                self.enter(document, 1)
            }
            _ => 1,
        }
    }

    fn enter(&mut self, within: Within, length: usize) -> usize {
        self.open.push(within);
        length
    }

    fn close(&mut self, length: usize) -> usize {
        self.open.pop();
        length
    }

    fn announce_document(&mut self, rest: &str) -> usize {
        let from = rest[2..].trim_start_matches(['-', ' ', '\t']);
        let word = from
            .split(|c: char| c.is_whitespace() || ";|&<>()".contains(c))
            .next()
            .unwrap_or_default();
        let delimiter = word.replace(['\'', '"', '\\'], "");
        self.announced.push(Within::Document { literal: delimiter != word, delimiter });
        rest.len() - from.len() + word.len()
    }
}

/// Whether the word after this text stands where the shell looks for its keywords.
fn starts_command(before: &str) -> bool {
    const SEPARATORS: [char; 8] = ['\n', ';', '&', '|', '(', ')', '{', '`'];
    let words = before.rsplit(SEPARATORS).next().unwrap_or_default();
    words
        .split_whitespace()
        .all(|word| ["if", "then", "elif", "else", "while", "until", "do", "!"].contains(&word))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the command with `value` for each `@`.
    fn output(command: &str, value: &str) -> Result<String> {
        let reference = Reference {
            name: "V".into(),
            kind: ReferenceKind::Parameter,
            text: Some(value.into()),
        };
        let mut segments: Vec<_> = command
            .split('@')
            .flat_map(|text| [Segment::Literal(text.into()), Segment::Reference(reference.clone())])
            .collect();
        segments.pop();
        let script = Script::new(&Template(segments))?;
        let values = script
            .values
            .iter()
            .enumerate()
            .map(|(index, value)| (format!("restage_{}", index + 1), value));
        let done = std::process::Command::new("sh")
            .args(["-c", &script.text])
            .envs(values)
            .output()
            .unwrap();
        Ok(String::from_utf8(done.stdout).unwrap())
    }

    #[test]
    fn a_value_arrives_exactly_wherever_it_stands() {
        let value = "it's  \"$(echo no)\" `echo no` * \\n; é";
        for (command, expected) in [
            (r#"printf '[%s]' @ "@" '@' a@'b@'"#, "[@][@][@][a@b@]"),
            (r#"printf '[%s]' "$(printf %s @ '@')@" "`printf %s @`""#, "[@@@][@]"),
            (
                r#"printf '[%s]' "it's @" 'say "@"' \'@ "C:\@" "$@" $@"#,
                r#"[it's @][say "@"]['@][C:\@][$@][$@]"#,
            ),
            ("# don't @\nprintf %s @ # it's\nprintf %s ${x:-@}", "@@"),
            (
                "cat <<END; cat <<-'TWO'\n'@' \"@\"\nEND\n\tit's\n\tTWO\nprintf %s @",
                "'@' \"@\"\nit's\n@",
            ),
        ] {
            assert_eq!(output(command, value).unwrap(), expected.replace('@', value), "{command}");
        }
    }

    #[test]
    fn a_value_that_cannot_arrive_is_refused() {
        assert_eq!(output("echo $(( (@ + 1) * 2 )) @", "20").unwrap(), "42 20\n");
        assert!(output("echo $((@ + 1))", "a[$(true)]").unwrap_err().contains("whole number"));
        assert!(output("cat <<'END'\n@\nEND", "x").unwrap_err().contains("here-document"));
    }
}
