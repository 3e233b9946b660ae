//! Puts values into SQL so that each stays a value.

use std::ops::Range;

use restage_sdk::data::{DataType, quoted};
use restage_sdk::sql::Value;
use restage_sdk::{Reference, ReferenceKind, Result, Segment, Template};

use super::lexer::{Kind, Syntax, escaped, is_word_character};
use super::split;
use crate::names::is_plain;

/// How a run variable that stands outside any quotes gets there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunVariables {
    Bound,
    /// For a statement whose placeholders are taken.
    Literal,
}

pub struct Filled {
    pub sql: String,
    /// Each bound value, with the place of the `?` that stands for it.
    pub values: Vec<(usize, Value)>,
}

/// What the end of some SQL is within.
#[derive(Default)]
struct Spot {
    /// The innermost string, name or comment.
    token: Option<Kind>,
    /// What would end each raw string that is open. Such a string may hold code.
    raw_ends: Vec<String>,
}

/// `type_of` tells the type of a run variable.
pub fn fill(
    template: &Template,
    syntax: &Syntax,
    run_variables: RunVariables,
    type_of: impl Fn(&str) -> DataType,
) -> Result<Filled> {
    let (mut sql, mut values) = (String::new(), Vec::new());
    let mut within_raw: Vec<(&Reference, Range<usize>, String)> = Vec::new();
    for segment in &template.0 {
        let reference = match segment {
            Segment::Literal(text) => {
                sql.push_str(text);
                continue;
            }
            Segment::Reference(reference) => reference,
        };
        let (text, start) = (reference.text.as_deref().unwrap_or_default(), sql.len());
        let spot = spot(&sql, syntax);
        match (reference.kind, &spot.token) {
            (ReferenceKind::Code, _) => {
                sql.push_str(text);
                continue;
            }
            (_, Some(Kind::Comment)) => sql.push('?'),
            _ if text.contains('\0') => return Err(refusal(reference, "holds a NUL")),
            (_, Some(token)) => sql += &within(reference, token, &sql)?,
            (ReferenceKind::Parameter, None) => sql += &bare(reference, &sql)?,
            (ReferenceKind::RunVariable, None) => {
                let value = Value { ty: type_of(&reference.name), text: reference.text.clone() };
                if run_variables == RunVariables::Bound && spot.raw_ends.is_empty() {
                    values.push((start, value));
                    sql.push('?');
                } else {
                    sql += &literal(&value, syntax);
                }
            }
        }
        within_raw.extend(spot.raw_ends.into_iter().map(|end| (reference, start..sql.len(), end)));
    }
    for (reference, range, end) in within_raw {
        let mut starts = (range.start + 1).saturating_sub(end.len())..range.end;
        if starts.any(|at| sql.as_bytes()[at..].starts_with(end.as_bytes())) && !range.is_empty() {
            return Err(refusal(reference, &format!("would end the string that {end} closes")));
        }
    }
    Ok(Filled { sql, values })
}

fn refusal(reference: &Reference, why: &str) -> String {
    let text = reference.text.as_deref().map_or("NULL".into(), quoted);
    format!("`{}` is {text}, which {why}", reference.name)
}

fn spot(sql: &str, syntax: &Syntax) -> Spot {
    let tokens = syntax.tokens(sql);
    let Some(last) = tokens.last().filter(|token| token.is_open) else { return Spot::default() };
    let Kind::Raw { close, opening } = &last.kind else {
        return Spot { token: Some(last.kind.clone()), raw_ends: Vec::new() };
    };
    let holds_code = split::statements(&tokens).last().is_some_and(|statement| {
        statement.first().is_some_and(|first| first.is_word("DO")) || split::is_routine(statement)
    });
    let mut spot = match holds_code && close.starts_with('$') {
        true => spot(&last.text[*opening..], syntax),
        false => Spot { token: Some(last.kind.clone()), raw_ends: Vec::new() },
    };
    spot.raw_ends.push(close.clone());
    spot
}

/// A value as part of a string or a quoted name.
fn within(reference: &Reference, token: &Kind, before: &str) -> Result<String> {
    let text = reference.text.as_deref().unwrap_or_default();
    let Kind::Quoted { close, backslashes, .. } = *token else { return Ok(text.into()) };
    if backslashes && (before.len() - before.trim_end_matches('\\').len()) % 2 == 1 {
        return Err(refusal(reference, "cannot follow a backslash"));
    }
    if close == ']' && text.contains(']') {
        return Err(refusal(reference, "cannot go between [ and ]; use double quotes"));
    }
    Ok(escaped(text, close, backslashes))
}

/// A parameter outside any quotes.
fn bare(reference: &Reference, before: &str) -> Result<String> {
    let Some(text) = &reference.text else { return Ok(" NULL ".into()) };
    let figures = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_number = figures.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && text.parse::<f64>().is_ok();
    let ends_a_name = before.ends_with(is_word_character) && is_plain(&format!("_{text}"));
    if text.is_empty() || !(is_number || ends_a_name || text.split('.').all(is_plain)) {
        let why = "is neither a number nor a name; put it inside a string literal, \
                   or give the parameter the type `code`";
        return Err(refusal(reference, why));
    }
    // Two minus signs would start a comment.
    Ok(if figures.len() < text.len() && before.ends_with('-') {
        format!(" {text}")
    } else {
        text.clone()
    })
}

fn literal(value: &Value, syntax: &Syntax) -> String {
    match &value.text {
        None => " NULL ".into(),
        Some(text) if value.ty.is_integer() && text.parse::<i64>().is_ok() => format!(" {text} "),
        Some(text) => format!(" {} ", syntax.literal(text)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::Dialect;

    const MYSQL: Syntax =
        Syntax { backslashes: true, backticks: true, hash_comments: true, ..Syntax::STANDARD };
    const ORACLE: Syntax = Syntax { q_quotes: true, ..Syntax::STANDARD };

    fn syntax(dialect: &str) -> Syntax {
        Dialect::named(dialect).unwrap().syntax
    }

    /// Each `@` is the value.
    fn filled(syntax: Syntax, sql: &str, kind: ReferenceKind, value: &str) -> Result<String> {
        let reference = Reference { name: "X".into(), kind, text: Some(value.into()) };
        let pieces = sql.split('@').flat_map(|text| {
            [Segment::Reference(reference.clone()), Segment::Literal(text.into())]
        });
        let template = Template(pieces.skip(1).collect());
        fill(&template, &syntax, RunVariables::Bound, |_| DataType::TEXT).map(|filled| filled.sql)
    }

    #[test]
    fn a_parameter_is_escaped_for_where_it_stands() {
        let (postgres, sqlite) = (syntax("postgres"), syntax("sqlite"));
        for (syntax, sql, expected) in [
            (sqlite, r#"'it''s @' "@" `@`"#, r#"'it''s d''A\"' "d'A\""" `d'A\"`"#),
            (sqlite, "-- it's @\n'@' /* ' @ */", "-- it's ?\n'd''A\\\"' /* ' ? */"),
            (postgres, r"'\' || '@' || E'\'@'", r#"'\' || 'd''A\"' || E'\'d''A\\"'"#),
            (postgres, "e'a'\n'@'", "e'a'\n'd''A\\\\\"'"),
            (postgres, "/* /* */ @ */ $a$ ' @ $a$", r#"/* /* */ ? */ $a$ ' d'A\" $a$"#),
            (postgres, "DO $$ PERFORM '@' $$", r#"DO $$ PERFORM 'd''A\"' $$"#),
            (MYSQL, "'\\'@' \"@\" # @", r#"'\'d''A\\"' "d'A\\""" # ?"#),
            (ORACLE, "q'[it's @]' '@'", r#"q'[it's d'A\"]' 'd''A\"'"#),
        ] {
            assert_eq!(
                filled(syntax, sql, ReferenceKind::Parameter, r#"d'A\""#).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn outside_quotes_it_is_a_number_or_a_name() {
        let bare = |sql, value| filled(syntax("sqlite"), sql, ReferenceKind::Parameter, value);
        assert_eq!(bare("FROM @", "test.Table_1").unwrap(), "FROM test.Table_1");
        assert_eq!(bare("5-@", "-1.5e3").unwrap(), "5- -1.5e3");
        assert_eq!(bare("sales_@", "2024_01").unwrap(), "sales_2024_01");
        for value in ["people --", "", "1;2", "a..b", "2024-01-31", "a b", "-inf"] {
            assert!(bare("FROM @", value).unwrap_err().contains("`X`"), "{value}");
        }
        assert_eq!(filled(MYSQL, "@", ReferenceKind::Code, "a; 'b'").unwrap(), "a; 'b'");
        assert_eq!(filled(MYSQL, "= @", ReferenceKind::RunVariable, "a'").unwrap(), "= ?");
    }

    #[test]
    fn no_value_changes_the_shape_of_a_statement() {
        let (postgres, sqlite) = (syntax("postgres"), syntax("sqlite"));
        let places = [
            (
                postgres,
                ["'@'", "E'\\\\@'", "E'\\@'", "\"@\"", "$$@$$", "$a$$@a$ $a$", "/*@*/", "--@\n"]
                    .as_slice(),
            ),
            (sqlite, &["'@@'", "[a@]", "`@`"]),
            (MYSQL, &["'@'", "\"@\"", "`@`", "#@\n"]),
            (ORACLE, &["q'[@]'", "q'[@' ]'", "Nq'!@!'"]),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let pick = |_| char::from(*random.choice(b"'\"`\\$]!*/-\n;a").unwrap());
            let value: String = (0..5).map(pick).collect();
            for (syntax, place) in places
                .iter()
                .flat_map(|(syntax, all)| all.iter().map(move |place| (*syntax, place)))
            {
                let count = |value| {
                    let sql =
                        filled(syntax, &format!("a {place} b"), ReferenceKind::Parameter, value);
                    sql.ok().map(|sql| syntax.tokens(&sql).len())
                };
                assert!(count(&value).is_none() || count(&value) == count("x"), "{place} {value}");
            }
        }
    }
}
