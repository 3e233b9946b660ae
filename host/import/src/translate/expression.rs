//! Expressions stay as they were written, so this knows only their tokens.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    /// With its quotes.
    Text(&'a str),
    /// A number, blanks, or one other character.
    Other(&'a str),
}

impl<'a> Token<'a> {
    pub fn text(self) -> &'a str {
        let (Token::Name(text) | Token::Text(text) | Token::Other(text)) = self;
        text
    }

    pub fn is(self, word: &str) -> bool {
        self.text().eq_ignore_ascii_case(word)
    }
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || "_$.@".contains(letter)
}

pub fn tokens(mut rest: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let run =
            |part: fn(char) -> bool| &rest[..rest.len() - rest.trim_start_matches(part).len()];
        let token = match first {
            '"' | '\'' => {
                Token::Text(rest[1..].find(first).map_or(rest, |close| &rest[..close + 2]))
            }
            '0'..='9' | '.' => Token::Other(run(is_in_name)),
            _ if is_in_name(first) => Token::Name(run(is_in_name)),
            _ if first.is_whitespace() => Token::Other(run(char::is_whitespace)),
            _ => Token::Other(&rest[..first.len_utf8()]),
        };
        rest = &rest[token.text().len()..];
        Some(token)
    })
}

/// The tokens that are not blanks.
pub fn words(text: &str) -> Vec<Token<'_>> {
    tokens(text).filter(|token| !token.text().trim().is_empty()).collect()
}

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    tokens(text).filter_map(|token| matches!(token, Token::Name(_)).then_some(token.text()))
}

pub fn mentions(text: &str, name: &str) -> bool {
    names(text).any(|own| own.eq_ignore_ascii_case(name))
}

pub fn rename(text: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let (mut renamed, mut all) = (String::new(), tokens(text.trim()).peekable());
    while let Some(token) = all.next() {
        let is_reference = renamed.ends_with('#') && all.peek().is_some_and(|next| next.is("#"));
        match (token, new_name(token.text())) {
            (Token::Name(_), Some(new)) if is_reference => {
                renamed.pop();
                all.next();
                renamed += &new;
            }
            (Token::Name(_), Some(new)) => renamed += &new,
            _ => renamed += token.text(),
        }
    }
    renamed.replace("\r\n", "\n")
}

/// The name, if that is all that the expression is.
pub fn as_name(text: &str) -> Option<&str> {
    match words(text)[..] {
        [Token::Name(name)] => Some(name),
        _ => None,
    }
}

/// The value, if the expression is one text or number.
pub fn as_constant(text: &str) -> Option<&str> {
    match words(text)[..] {
        [Token::Text(quoted)] => quoted[1..].strip_suffix(&quoted[..1]),
        _ => Some(text.trim())
            .filter(|number| number.parse::<i64>().is_ok_and(|whole| whole.to_string() == *number)),
    }
}

/// `NAME` and `ARGUMENTS` of `NAME(ARGUMENTS)`.
pub fn as_call(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_once('(')?;
    Some((name.trim(), rest.trim_end().strip_suffix(')')?.trim()))
}

/// The expression that gives a text. The language has no escapes.
pub fn literal(text: &str) -> String {
    match (text.contains('"'), text.contains('\'')) {
        (false, _) => format!("\"{text}\""),
        (true, false) => format!("'{text}'"),
        (true, true) => format!("(\"{}\")", text.replace('"', "\" : '\"' : \"")),
    }
}

/// Each `#NAME#` of a property, with the place of its first `#`.
pub fn references(text: &str) -> Vec<(usize, &str)> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(open) = text[at..].find('#').map(|offset| at + offset) {
        let name = text[open + 1..].split_once('#').map(|(name, _)| name);
        at = open + 1;
        if let Some(name) = name.filter(|name| as_name(name) == Some(name)) {
            found.push((open, name));
            at += name.len() + 1;
        }
    }
    found
}

/// The expression that gives a property's text, with its references filled in.
pub fn of_property(text: &str) -> String {
    let (mut parts, mut at) = (Vec::new(), 0);
    for (open, name) in references(text) {
        parts.extend((open > at).then(|| literal(&text[at..open])));
        parts.push(format!("#{name}#"));
        at = open + name.len() + 2;
    }
    parts.extend((at < text.len() || at == 0).then(|| literal(&text[at..])));
    if parts.len() == 1 { parts.remove(0) } else { format!("({})", parts.join(" : ")) }
}

/// True where a condition is false or NULL.
pub fn negated(condition: &str) -> String {
    format!("(If {condition} Then 0 Else 1)")
}

/// A column's name, as an expression or a list of columns spells it.
pub fn column(name: &str) -> String {
    const RESERVED: [&str; 6] = ["if", "then", "else", "and", "or", "not"];
    let is_plain = as_name(name) == Some(name)
        && !name.contains(['.', '@'])
        && !RESERVED.contains(&&*name.to_lowercase());
    if is_plain { name.into() } else { format!("`{name}`") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_names_are_renamed() {
        let renamed =
            rename("If a = 'a' Then 1.5a Else a.b", |name| (name == "a").then(|| "#a#".into()));
        assert_eq!(renamed, "If #a# = 'a' Then 1.5a Else a.b");
    }

    #[test]
    fn a_property_becomes_an_expression() {
        assert_eq!(of_property("#A#/# x #S.B#"), "(#A# : \"/# x \" : #S.B#)");
        assert_eq!(of_property(""), "\"\"");
        assert_eq!(literal("it's \"x"), "(\"it's \" : '\"' : \"x\")");
    }
}
