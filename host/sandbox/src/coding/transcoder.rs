//! Reads text in another encoding as UTF-8.

use std::io::{self, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult};

use super::charset::{Charset, Kind};

const PIECE_BYTES: u64 = 64 << 10;

pub struct Transcoder {
    from: Box<dyn Read + Send>,
    charset: Charset,
    decoder: Option<Decoder>,
    ready: Cursor<String>,
    lines: usize,
    ended: bool,
}

impl Transcoder {
    pub fn new(from: Box<dyn Read + Send>, charset: Charset) -> Transcoder {
        Transcoder {
            from,
            charset,
            decoder: None,
            ready: Cursor::default(),
            lines: 1,
            ended: false,
        }
    }

    fn refill(&mut self) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(PIECE_BYTES as usize);
        self.ended = self.from.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes)? == 0;
        // No byte becomes more than three, and a few may be left from the piece before.
        let mut text = String::with_capacity(3 * bytes.len() + 32);
        let is_sound = match &self.charset.kind {
            Kind::Standard(encoding) => {
                let decoder =
                    self.decoder.get_or_insert_with(|| encoding.new_decoder_without_bom_handling());
                decoder.decode_to_string_without_replacement(&bytes, &mut text, self.ended).0
                    == DecoderResult::InputEmpty
            }
            Kind::Page(page) => bytes.iter().all(|byte| {
                page.characters[usize::from(*byte)].map(|character| text.push(character)).is_some()
            }),
        };
        self.lines += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        self.ready = Cursor::new(text);
        if is_sound {
            return Ok(());
        }
        let Transcoder { lines, charset, .. } = self;
        Err(io::Error::other(format!(
            "line {lines} has bytes that are not {}; is `encoding` right?",
            charset.name
        )))
    }
}

impl Read for Transcoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.ended && self.ready.position() == self.ready.get_ref().len() as u64 {
            self.refill()?;
        }
        self.ready.read(buffer)
    }
}
