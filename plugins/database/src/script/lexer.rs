//! Finds the strings, quoted names and comments in SQL, by each database's rules.

use std::ops::Range;

/// Where a database departs from standard SQL in what it quotes.
#[derive(Clone, Copy)]
pub struct Syntax {
    /// `\` escapes in every string, and `"…"` is a string, as in MySQL.
    pub backslashes: bool,
    /// `\` escapes in `E'…'` and `U&'…'`.
    pub escape_strings: bool,
    /// `$tag$…$tag$` is a string.
    pub dollar_quotes: bool,
    /// `q'[…]'` is a string, as in Oracle.
    pub q_quotes: bool,
    /// `` `…` `` is a name.
    pub backticks: bool,
    /// `[…]` is a name.
    pub brackets: bool,
    pub nested_comments: bool,
    /// `#` starts a comment, and `--` does only before a blank, as in MySQL.
    pub hash_comments: bool,
    /// A carriage return ends a comment, as a line feed does.
    pub return_ends_comment: bool,
    /// A script that starts with `BEGIN` or `DECLARE` is one block, as in PL/SQL.
    pub blocks: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    Blank,
    Comment,
    /// A name without quotes, a keyword or a number.
    Word,
    /// A string or a name, in which the closing character is doubled.
    Quoted {
        close: char,
        is_name: bool,
        backslashes: bool,
    },
    /// A string in which nothing can be escaped. Its text starts `opening` bytes in.
    Raw {
        close: String,
        opening: usize,
    },
    Symbol,
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub range: Range<usize>,
    /// The SQL ends before the token does.
    pub is_open: bool,
}

impl Token<'_> {
    pub fn is_word(&self, word: &str) -> bool {
        self.kind == Kind::Word && self.text.eq_ignore_ascii_case(word)
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.kind, Kind::Blank | Kind::Comment)
    }
}

pub fn is_word_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

impl Syntax {
    pub const STANDARD: Syntax = Syntax {
        backslashes: false,
        escape_strings: false,
        dollar_quotes: false,
        q_quotes: false,
        backticks: false,
        brackets: false,
        nested_comments: false,
        hash_comments: false,
        return_ends_comment: false,
        blocks: false,
    };

    /// The text as a string literal.
    pub fn literal(&self, text: &str) -> String {
        format!("'{}'", escaped(text, '\'', self.backslashes))
    }

    pub fn tokens<'a>(&self, sql: &'a str) -> Vec<Token<'a>> {
        let (mut tokens, mut start) = (Vec::<Token>::new(), 0);
        while start < sql.len() {
            let (kind, length) = self.token(&sql[start..], &tokens);
            let end = length.map_or(sql.len(), |length| start + length);
            tokens.push(Token {
                kind,
                text: &sql[start..end],
                range: start..end,
                is_open: length.is_none(),
            });
            start = end;
        }
        tokens
    }

    /// The kind of the first token, and its length unless it is left open.
    fn token(&self, rest: &str, before: &[Token]) -> (Kind, Option<usize>) {
        let run = |holds: fn(char) -> bool| Some(rest.find(|c| !holds(c)).unwrap_or(rest.len()));
        let first = rest.chars().next().unwrap_or_default();
        if let Some(found) = self.comment(rest).or_else(|| self.raw(rest)) {
            return found;
        }
        let (close, is_name) = match first {
            '\'' => ('\'', false),
            '"' => ('"', !self.backslashes),
            '`' if self.backticks => ('`', true),
            '[' if self.brackets => (']', true),
            _ if first.is_ascii_whitespace() => {
                return (Kind::Blank, run(|c| c.is_ascii_whitespace()));
            }
            _ if is_word_character(first) => return (Kind::Word, run(is_word_character)),
            _ => return (Kind::Symbol, Some(1)),
        };
        let backslashes =
            self.backslashes && !is_name || self.escape_strings && escapes(before, is_name);
        (Kind::Quoted { close, is_name, backslashes }, quoted_length(rest, close, backslashes))
    }

    fn comment(&self, rest: &str) -> Option<(Kind, Option<usize>)> {
        let dashes = rest.strip_prefix("--").is_some_and(|after| {
            !self.hash_comments || after.starts_with(|c: char| c.is_ascii_whitespace())
        });
        if dashes || self.hash_comments && rest.starts_with('#') {
            let end = rest.find(|c| c == '\n' || c == '\r' && self.return_ends_comment);
            return Some((Kind::Comment, end));
        }
        let (mut at, mut depth) = (rest.starts_with("/*").then_some(2)?, 1);
        while depth > 0 && at < rest.len() {
            match rest.as_bytes()[at..] {
                [b'*', b'/', ..] => (at, depth) = (at + 2, depth - 1),
                [b'/', b'*', ..] if self.nested_comments => (at, depth) = (at + 2, depth + 1),
                _ => at += 1,
            }
        }
        Some((Kind::Comment, (depth == 0).then_some(at)))
    }

    fn raw(&self, rest: &str) -> Option<(Kind, Option<usize>)> {
        let (opening, close) = if self.dollar_quotes && rest.starts_with('$') {
            let end = 1 + rest[1..].find(|c| c == '$' || !is_word_character(c))?;
            let is_tag = rest[end..].starts_with('$')
                && !rest[1..].starts_with(|c: char| c.is_ascii_digit());
            is_tag.then(|| (end + 1, rest[..=end].to_owned()))?
        } else if self.q_quotes {
            let inside = rest
                .strip_prefix(['n', 'N'])
                .unwrap_or(rest)
                .strip_prefix(['q', 'Q'])?
                .strip_prefix('\'')?;
            let open = inside.chars().next()?;
            let close = "[{(<".find(open).map_or(open, |at| char::from(b"]})>"[at]));
            (rest.len() - inside.len() + open.len_utf8(), format!("{close}'"))
        } else {
            return None;
        };
        let length = rest[opening..].find(&close).map(|at| opening + at + close.len());
        Some((Kind::Raw { close, opening }, length))
    }
}

/// Whether a quote after these tokens opens text in which `\` escapes, in PostgreSQL.
fn escapes(before: &[Token], is_name: bool) -> bool {
    match before {
        [.., prefix, and] if prefix.is_word("U") && and.text == "&" => true,
        _ if is_name => false,
        [.., prefix] if prefix.is_word("E") => true,
        // A string on the next line continues the one before.
        _ => before.iter().rfind(|token| token.is_code()).is_some_and(|token| {
            matches!(token.kind, Kind::Quoted { is_name: false, backslashes: true, .. })
        }),
    }
}

fn quoted_length(rest: &str, close: char, backslashes: bool) -> Option<usize> {
    let mut characters = rest.char_indices().skip(1).peekable();
    while let Some((at, character)) = characters.next() {
        if character == '\\' && backslashes {
            characters.next();
        } else if character == close && characters.next_if(|(_, next)| *next == close).is_none() {
            return Some(at + 1);
        }
    }
    None
}

pub fn escaped(text: &str, close: char, backslashes: bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character == close || character == '\\' && backslashes {
            escaped.push(character);
        }
        escaped.push(character);
    }
    escaped
}
