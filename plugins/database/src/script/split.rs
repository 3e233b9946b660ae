//! Cuts a script into statements.

use super::lexer::Token;

/// Each statement's tokens, from its first word to its last, without the semicolon.
pub fn statements<'t, 's>(tokens: &'t [Token<'s>]) -> Vec<&'t [Token<'s>]> {
    let (mut statements, mut start, mut last) = (Vec::new(), None, 0);
    let (mut brackets, mut blocks) = (0_u32, 0_u32);
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.is_code()) {
        if token.text == ";" && brackets == 0 && blocks == 0 {
            statements.extend(start.take().map(|start| &tokens[start..=last]));
            continue;
        }
        let first = *start.get_or_insert(at);
        match token.text {
            "(" => brackets += 1,
            ")" => brackets = brackets.saturating_sub(1),
            // `NEW.end` is a column.
            _ if brackets > 0 || tokens[last].text == "." => {}
            _ if token.is_word("BEGIN") && is_routine(&tokens[first..at]) => blocks += 1,
            _ if token.is_word("CASE") && blocks > 0 && !tokens[last].is_word("END") => blocks += 1,
            _ if token.is_word("END") && !ends_control_flow(&tokens[at + 1..]) => {
                blocks = blocks.saturating_sub(1);
            }
            _ => {}
        }
        last = at;
    }
    statements.extend(start.map(|start| &tokens[start..=last]));
    statements
}

fn ends_control_flow(after: &[Token]) -> bool {
    let next = after.iter().find(|token| token.is_code());
    next.is_some_and(|next| ["IF", "LOOP", "WHILE", "REPEAT"].iter().any(|word| next.is_word(word)))
}

/// Whether the statement defines something whose body has statements of its own.
pub fn is_routine(statement: &[Token]) -> bool {
    let mut start = statement.iter().filter(|token| token.is_code()).take(8);
    start.next().is_some_and(|first| first.is_word("CREATE"))
        && start.take_while(|token| !token.is_word("TABLE") && !token.is_word("VIEW")).any(
            |token| {
                ["TRIGGER", "FUNCTION", "PROCEDURE", "EVENT"].iter().any(|word| token.is_word(word))
            },
        )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialect::Dialect;

    #[test]
    fn only_a_semicolon_between_statements_cuts() {
        for (dialect, parts) in [
            ("sqlite", ["SELECT ';', [a;b] /* ; */ FROM t", "BEGIN"]),
            (
                "sqlite",
                [
                    "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT CASE WHEN NEW.end THEN 1 END; SELECT 2; END",
                    "END",
                ],
            ),
            (
                "postgres",
                [
                    "DO $x$ BEGIN PERFORM 1; END $x$",
                    "CREATE RULE r AS ON INSERT TO t DO (SELECT 1; SELECT 2)",
                ],
            ),
            (
                "postgres",
                ["CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; END", "SELECT $1"],
            ),
        ] {
            let script = format!("-- first;\n;{};\n\n{} ; -- done", parts[0], parts[1]);
            let tokens = Dialect::named(dialect).unwrap().syntax.tokens(&script);
            let text = |tokens: &[Token]| tokens.iter().map(|token| token.text).collect::<String>();
            assert_eq!(statements(&tokens).into_iter().map(text).collect::<Vec<_>>(), parts);
        }
    }
}
