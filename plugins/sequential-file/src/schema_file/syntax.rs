//! The grammar of a schema file: `record {properties} (name: type[arguments] {properties}; …)`.

use restage_sdk::Result;
use restage_sdk::data::quoted;

pub struct Record {
    pub properties: Vec<Property>,
    pub fields: Vec<Field>,
}

pub struct Field {
    pub line: usize,
    pub name: String,
    pub nullable: bool,
    pub ty: String,
    pub arguments: Vec<Property>,
    pub properties: Vec<Property>,
}

/// `key`, `key=word` or `key='text'`. A type's arguments have the same form.
#[derive(Clone)]
pub struct Property {
    pub line: usize,
    pub key: String,
    pub value: String,
    pub quoted: bool,
}

pub fn parse(text: &str) -> Result<Record> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut parser = Parser { rest: text.trim_start_matches('\u{feff}'), line: 1 };
    parser.record().map_err(|expected| {
        let found = parser.rest.lines().next().map_or("the end".into(), quoted);
        format!("line {}: expected {expected}, found {found}", parser.line)
    })
}

/// Its errors say what was expected.
struct Parser<'a> {
    rest: &'a str,
    line: usize,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn skip_blanks(&mut self) {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            match self.rest.get(..2) {
                Some("//") => self.take(self.rest.find('\n').unwrap_or(self.rest.len())),
                Some("/*") => {
                    self.take(self.rest.find("*/").map_or(self.rest.len(), |end| end + 2))
                }
                _ => return,
            };
        }
    }

    fn accept(&mut self, mark: char) -> bool {
        self.skip_blanks();
        self.rest.starts_with(mark) && !self.take(1).is_empty()
    }

    fn expect(&mut self, mark: char) -> Result<()> {
        if self.accept(mark) { Ok(()) } else { Err(format!("`{mark}`")) }
    }

    fn word(&mut self, what: &str) -> Result<String> {
        self.skip_blanks();
        let is_part = |c: char| c.is_alphanumeric() || "_-.$#".contains(c);
        match self.rest.find(|c| !is_part(c)).unwrap_or(self.rest.len()) {
            0 => Err(what.into()),
            length => Ok(self.take(length).into()),
        }
    }

    fn keyword(&mut self, keyword: &str) -> bool {
        let mut ahead = Parser { ..*self };
        let found = ahead.word("").is_ok_and(|word| word.eq_ignore_ascii_case(keyword));
        if found {
            *self = ahead;
        }
        found
    }

    fn text(&mut self) -> Result<Option<String>> {
        let Some(quote) = ['\'', '"'].into_iter().find(|quote| self.accept(*quote)) else {
            return Ok(None);
        };
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            text.push(match characters.next().ok_or("a closing quote")? {
                '\\' => escape(&mut characters).ok_or("an escape such as \\t, \\x7c or \\001")?,
                character if character == quote => break,
                character => character,
            });
        }
        self.take(self.rest.len() - characters.as_str().len());
        Ok(Some(text))
    }

    fn record(&mut self) -> Result<Record> {
        self.skip_blanks();
        if !self.keyword("record") {
            return Err("`record`".into());
        }
        let mut record = Record { properties: self.properties('{', '}')?, fields: Vec::new() };
        self.expect('(')?;
        while !self.accept(')') {
            record.fields.push(self.field()?);
            if !self.accept(';') && !self.rest.starts_with(')') {
                return Err("`;`".into());
            }
        }
        self.accept(';');
        self.skip_blanks();
        if self.rest.is_empty() { Ok(record) } else { Err("the end".into()) }
    }

    fn field(&mut self) -> Result<Field> {
        let line = self.line;
        let name = self.text()?.map_or_else(|| self.word("a column's name"), Ok)?;
        self.expect(':').map_err(|colon| colon + " (vectors are not read)")?;
        let not = self.keyword("not") || self.keyword("not_nullable");
        let nullable = self.keyword("nullable") && !not;
        let ty = self.word("a type")?.to_ascii_lowercase();
        Ok(Field {
            line,
            name,
            nullable,
            ty,
            arguments: self.properties('[', ']')?,
            properties: self.properties('{', '}')?,
        })
    }

    fn properties(&mut self, open: char, close: char) -> Result<Vec<Property>> {
        let mut properties = Vec::new();
        let mut is_open = self.accept(open);
        while is_open && !self.accept(close) {
            let (line, key) = (self.line, self.word("a property")?.to_ascii_lowercase());
            let mut property = Property { line, key, value: String::new(), quoted: false };
            if self.accept('=') {
                let text = self.text()?;
                property.quoted = text.is_some();
                property.value = text.map_or_else(|| self.word("a value"), Ok)?;
            }
            properties.push(property);
            if !self.accept(',') {
                self.expect(close)?;
                is_open = false;
            }
        }
        Ok(properties)
    }
}

/// The character that follows a backslash, as in C.
fn escape(characters: &mut std::str::Chars) -> Option<char> {
    let rest = characters.as_str();
    let (figures, radix, most) =
        rest.strip_prefix('x').map_or((rest, 8, 3), |figures| (figures, 16, 2));
    let count = figures.chars().take(most).take_while(|c| c.is_digit(radix)).count();
    if count > 0 {
        *characters = figures[count..].chars();
        return u8::from_str_radix(&figures[..count], radix).ok().map(char::from);
    }
    match characters.next()? {
        'n' => Some('\n'),
        'r' => Some('\r'),
        't' => Some('\t'),
        other => other.is_ascii_punctuation().then_some(other),
    }
}
