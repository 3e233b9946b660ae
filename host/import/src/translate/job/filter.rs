//! Filter and Switch, as transformers.

use super::transformer::Output;
use super::{Job, reading};
use crate::Gap;
use crate::translate::Outcome;
use crate::translate::expression::{self, Token, column, literal, negated, of_property};
use crate::translate::table::{Put, list};

impl Job<'_, '_, '_> {
    pub(super) fn filter(&mut self) -> Outcome {
        let properties = &self.stage.properties;
        let mut cases = Vec::new();
        for clause in properties.all("where") {
            let target = clause.children.text("target").trim().parse().unwrap_or(0);
            let condition = condition(&clause.value).ok_or_else(|| {
                Gap::new("a filter's clause that is not understood", &clause.value)
            })?;
            cases.push((condition, target));
        }
        if properties.is_on("first") {
            let conditions: Vec<_> =
                cases.iter().map(|(condition, _)| negated(condition)).collect();
            for (place, (condition, _)) in cases.iter_mut().enumerate().skip(1) {
                *condition = format!("({condition}) And {}", conditions[..place].join(" And "));
            }
        }
        self.route(&cases, properties.is_on("reject"), None)
    }

    pub(super) fn switch(&mut self) -> Outcome {
        let properties = &self.stage.properties;
        let key = properties
            .all("key")
            .next()
            .filter(|key| key.children.text("cics") != "ci" && properties.get("case").is_some());
        let key = column(
            &key.ok_or_else(|| self.unlike("a switch that lists no cases, or ignores case"))?.value,
        );
        let (mut cases, mut known) = (Vec::new(), Vec::new());
        for (place, case) in properties.all("case").enumerate() {
            let (value, label) = case
                .value
                .rsplit_once('=')
                .map_or((&*case.value, None), |(value, label)| (value, Some(label.trim())));
            let test = format!("{key} = {}", of_property(value.trim().trim_matches(['"', '\''])));
            known.push(test.clone());
            if label.is_none() || label != properties.get("discard") {
                let target = label
                    .map_or(Ok(place), str::parse)
                    .map_err(|_| self.unlike("a switch whose cases have labels"))?;
                cases.push((test, target));
            }
        }
        let fails =
            !matches!(properties.text("ifnotfound"), "ignore" | "drop" | "allow" | "output");
        let guard = format!(
            "known = If {} Then '' Else ForceError('no case for ' : NullToEmpty({key} : ''))",
            known.join(" Or ")
        );
        if known.len() > cases.len() && self.outputs().any(|(_, link)| link.is_reject()) {
            return Err(self.unlike("a switch that both discards and rejects"));
        }
        self.route(&cases, false, fails.then_some(guard))
    }

    /// Each case is a condition, and the number of the link that its rows take.
    fn route(
        &mut self,
        cases: &[(String, usize)],
        has_rejects: bool,
        variable: Option<String>,
    ) -> Outcome {
        let input = self.input()?;
        let marked = self.outputs().position(|(_, link)| link.is_reject());
        let rejects = marked.or(self.stage.outputs.len().checked_sub(1).filter(|_| has_rejects));
        let mut outputs: Vec<_> =
            self.outputs().map(|(place, link)| Output::mapped(place, link, &input)).collect();
        let rejects = rejects.map(|place| Output { otherwise: true, ..outputs.remove(place) });
        if cases.iter().any(|(_, target)| *target >= outputs.len()) {
            return Err(self.unlike("a condition for a link that is not there"));
        }
        for (number, output) in outputs.iter_mut().enumerate() {
            let own: Vec<_> = cases
                .iter()
                .filter(|(_, target)| *target == number)
                .map(|(condition, _)| condition.as_str())
                .collect();
            output.constraint =
                Some(if own.is_empty() { "@FALSE".into() } else { own.join(" Or ") });
        }
        outputs.extend(rejects);
        let mut table = reading("transformer", &input);
        table.put_some("variables", variable.map(|variable| list([variable])));
        self.add_transformer(table, &input, outputs);
        Ok(())
    }
}

/// A Filter's clause, which is like SQL's, as an expression.
fn condition(clause: &str) -> Option<String> {
    let (words, mut parts) = (operands(clause), Vec::<String>::new());
    let mut rest = &words[..];
    let is = |word: &String, keyword: &str| word.eq_ignore_ascii_case(keyword);
    while let [first, after @ ..] = rest {
        let is_negated = matches!(rest, [not, next, ..] if is(not, "not") && (is(next, "like") || is(next, "between")));
        let (test, length) = match &rest[usize::from(is_negated)..] {
            [a, b, ..] if is(a, "is") && is(b, "null") => (format!("IsNull({})", parts.pop()?), 2),
            [a, b, c, ..] if is(a, "is") && is(b, "not") && is(c, "null") => {
                (format!("IsNotNull({})", parts.pop()?), 3)
            }
            [a, pattern, ..] if is(a, "like") => (like(&parts.pop()?, pattern)?, 2),
            [a, low, and, high, ..] if is(a, "between") && is(and, "and") => {
                let value = parts.pop()?;
                (format!("({value} >= {low} And {value} <= {high})"), 4)
            }
            _ => {
                let truth = [("true", "@TRUE"), ("false", "@FALSE")]
                    .into_iter()
                    .find(|(word, _)| is(first, word));
                parts.push(truth.map_or(first.clone(), |(_, name)| name.into()));
                rest = after;
                continue;
            }
        };
        parts.push(if is_negated { format!("Not({test})") } else { test });
        rest = &rest[length + usize::from(is_negated)..];
    }
    // A parameter that is a whole clause is text here, and would be true whatever it says.
    let is_joint = |part: &String| ["and", "or", "not", "(", ")"].iter().any(|word| is(part, word));
    let is_pasted =
        parts.split(is_joint).any(|test| matches!(test, [only] if only.starts_with('#')));
    let join = |text: String, part: &String| {
        let blank = if text.is_empty() || text.ends_with('(') || part == ")" { "" } else { " " };
        text + blank + part
    };
    (!is_pasted).then(|| parts.iter().fold(String::new(), join))
}

/// The clause's words, with each operator, signed number and reference as one.
fn operands(clause: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    for token in expression::words(clause) {
        let last = words.last().map_or("", String::as_str);
        let is_open_reference = last.starts_with('#') && (last.len() == 1 || !last.ends_with('#'));
        let is_joined = is_open_reference
            || last == "-"
            || matches!(last, "<" | ">" | "!") && matches!(token.text(), "=" | ">");
        match (token, words.last_mut()) {
            (_, Some(last)) if is_joined => *last += token.text(),
            (Token::Text(quoted), _) if quoted.contains('#') => {
                words.push(of_property(quoted.trim_matches(['"', '\''])))
            }
            _ => words.push(token.text().into()),
        }
    }
    words
}

fn like(value: &str, pattern: &str) -> Option<String> {
    let text = expression::as_constant(pattern)?;
    let is_plain = |text: &str| !text.contains(['%', '_']);
    Some(match (text.strip_prefix('%'), text.strip_suffix('%')) {
        _ if is_plain(text) => format!("{value} = {pattern}"),
        (Some(end), _) if is_plain(end) => format!("EndsWith({value}, {})", literal(end)),
        (_, Some(start)) if is_plain(start) => format!("StartsWith({value}, {})", literal(start)),
        _ => {
            let spell = |c: char| match c {
                '%' => ".*".into(),
                '_' => ".".into(),
                _ if "\\.+*?()|[]{}^$".contains(c) => format!("\\{c}"),
                _ => c.to_string(),
            };
            format!(
                "RegexMatch({value}, {})",
                literal(&format!("(?s){}", text.chars().map(spell).collect::<String>()))
            )
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clause_becomes_an_expression() {
        for (clause, expected) in [
            ("a>=-1 and (b is not null or c IS NULL)", "a >= -1 and (IsNotNull(b) or IsNull(c))"),
            ("a not between 1 and #N# or true", "Not((a >= 1 And a <= #N#)) or @TRUE"),
            (
                "a like 'x%' and b like '_.%'",
                "StartsWith(a, \"x\") and RegexMatch(b, \"(?s).\\..*\")",
            ),
            ("a <> '( #P# )'", "a <> (\"( \" : #P# : \" )\")"),
        ] {
            assert_eq!(condition(clause).unwrap(), expected);
        }
        assert_eq!(condition("a = 1 and #MORE#"), None);
    }
}
