//! Writes each row as an object.

use restage_delimited::Listed;
use restage_delimited::spelling::shown;
use restage_delimited::write::{Encoder, Texts, interleave};
use restage_sdk::Result;
use restage_sdk::data::{BadValue, DataType, Varlen, copy};

pub struct ObjectWriter {
    pub line_end: Vec<u8>,
}

impl Encoder for ObjectWriter {
    fn encode(&self, listed: &[Listed], texts: Vec<Texts>, _: &mut Vec<BadValue>) -> Vec<u8> {
        let rows = texts.first().map_or(0, Texts::rows);
        let key = |(place, listed): (usize, &Listed)| {
            format!("{}{}:", if place == 0 { '{' } else { ',' }, string(&listed.field.name))
                .into_bytes()
        };
        let between: Vec<_> = listed
            .iter()
            .enumerate()
            .map(key)
            .chain([[b"}", &self.line_end[..]].concat()])
            .collect();
        // The first key follows a column of nothing.
        let nothing = Varlen { offsets: vec![0; rows + 1], bytes: vec![0; copy::BLOCK] };
        let cells = [nothing]
            .into_iter()
            .chain(listed.iter().zip(texts).map(|(listed, texts)| values(listed, texts)));
        interleave(&cells.zip(between.iter().map(Vec::as_slice)).collect::<Vec<_>>(), rows)
    }

    fn line_end(&self) -> &[u8] {
        &self.line_end
    }

    fn header(&self, _: &[Listed]) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn needs_escapes(text: &[u8]) -> bool {
    text.iter().fold(false, |any, byte| any | (*byte < b' ') | (*byte == b'"') | (*byte == b'\\'))
}

fn values(listed: &Listed, texts: Texts) -> Varlen {
    let ty = listed.field.ty;
    let is_bare = listed.format.is_none() && (ty.is_number() || ty == DataType::Boolean);
    if is_bare && !ty.is_float() && texts.nulls.is_empty() {
        return texts.cells;
    }
    let escapes = needs_escapes(texts.bytes());
    let mut json = Varlen::with_capacity(texts.rows(), texts.bytes().len() + 4 * texts.rows());
    for row in 0..texts.rows() {
        let (range, text) = (texts.cells.range(row), texts.cells.get(row));
        if texts.is_null(row) {
            json.push(b"null");
        } else if is_bare && !matches!(text, [b'N', ..] | [.., b'y']) {
            // JSON has no number for NaN or Infinity.
            json.push_from(&texts.cells.bytes, range);
        } else if escapes && needs_escapes(text) {
            json.push(string(&shown(text)).as_bytes());
        } else {
            json.bytes.push(b'"');
            copy::append(&mut json.bytes, &texts.cells.bytes, range.start, range.len());
            json.bytes.push(b'"');
            json.end_value();
        }
    }
    json
}
