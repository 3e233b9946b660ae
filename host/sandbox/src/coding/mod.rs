//! What lies between a plugin's bytes and a file's: an encoding, and then compression.

mod charset;
mod ebcdic;
mod transcoder;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use charset::Charset;
use transcoder::Transcoder;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    fn of(path: &Path) -> Option<Compression> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "gz" => Some(Compression::Gzip),
            "zst" => Some(Compression::Zstd),
            _ => None,
        }
    }

    pub fn expand<'a>(self, from: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        let from = BufReader::with_capacity(128 << 10, from);
        Ok(match self {
            Compression::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(from)),
            Compression::Zstd => Box::new(zstd::Decoder::with_buffer(from)?),
        })
    }

    /// Both formats can be joined end to end, so each worker compresses its own rows.
    fn compress(self, bytes: &[u8]) -> io::Result<Vec<u8>> {
        match self {
            Compression::Gzip => {
                // Level 6 took twice as long on order lines, to save a twentieth.
                let mut member =
                    flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(3));
                member.write_all(bytes)?;
                member.finish()
            }
            Compression::Zstd => {
                let mut frame = zstd::bulk::Compressor::new(zstd::DEFAULT_COMPRESSION_LEVEL)?;
                frame.include_checksum(true)?;
                frame.compress(bytes)
            }
        }
    }
}

/// The default leaves bytes as they are.
#[derive(Clone, Default)]
pub struct Coding {
    charset: Option<Charset>,
    pub compression: Option<Compression>,
}

impl Coding {
    pub fn new(path: &Path, encoding: Option<&str>) -> Result<Coding> {
        Ok(Coding {
            charset: encoding.map(Charset::named).transpose()?,
            compression: Compression::of(path),
        })
    }

    /// Whether the file can be read at any place, just as it is.
    pub fn is_plain(&self, file: &File) -> bool {
        let mut start = [0; 4];
        let is_utf8 = |charset: &Charset| {
            let length = file.read_at(&mut start, 0);
            length.is_ok_and(|length| {
                charset.for_text(&start[..length]).is_ok_and(|found| found.is_utf8())
            })
        };
        self.compression.is_none() && self.charset.as_ref().is_none_or(is_utf8)
    }

    /// The plugin's bytes, and the encoding that the file turned out to have.
    fn open(
        &self,
        file: impl Read + Send + 'static,
    ) -> Result<(Box<dyn Read + Send>, Option<Charset>)> {
        let mut stream = match self.compression {
            Some(compression) => compression.expand(file)?,
            None => Box::new(file),
        };
        let mut start = Vec::new();
        stream.by_ref().take(4).read_to_end(&mut start)?;
        let charset = self.charset.as_ref().map(|charset| charset.for_text(&start)).transpose()?;
        let stream = Box::new(io::Cursor::new(start).chain(stream));
        Ok(match charset.clone().filter(|charset| !charset.is_utf8()) {
            Some(other) => (Box::new(Transcoder::new(stream, other)), charset),
            None => (stream, charset),
        })
    }

    pub fn decode(&self, file: impl Read + Send + 'static) -> Result<Box<dyn Read + Send>> {
        Ok(self.open(file)?.0)
    }

    /// The coding in which to go on with a file, whose byte-order mark may name another.
    pub fn continuing(self, path: &Path) -> Result<Coding> {
        if !path.metadata().is_ok_and(|about| about.is_file() && about.len() > 0) {
            return Ok(self);
        }
        Ok(Coding { charset: self.open(File::open(path)?)?.1, ..self })
    }

    pub fn transcode(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        match &self.charset {
            Some(charset) if !charset.is_utf8() => charset.encode(str::from_utf8(&bytes)?),
            _ => Ok(bytes),
        }
    }

    /// A piece of the file.
    pub fn encode(&self, bytes: Vec<u8>) -> Result<Vec<u8>> {
        let bytes = self.transcode(bytes)?;
        Ok(match self.compression {
            Some(compression) => compression.compress(&bytes)?,
            None => bytes,
        })
    }

    /// The first piece of the file, with any byte-order mark.
    pub fn encode_first(&self, bytes: &[u8]) -> Result<Vec<u8>> {
        let marked = self.charset.as_ref().is_some_and(|charset| charset.marked);
        self.encode([if marked { "\u{feff}" } else { "" }.as_bytes(), bytes].concat())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(coding: &Coding, bytes: &[u8]) -> Result<String> {
        Ok(io::read_to_string(coding.decode(io::Cursor::new(bytes.to_vec()))?)?)
    }

    #[test]
    fn what_is_written_in_pieces_reads_back() {
        for (encoding, piece) in [
            ("utf-16be", "Zoë 😀\n"),
            ("Shift_JIS", "東京,x\n"),
            ("latin-1", "Zoë\n"),
            ("IBM-1141", "Größe [€]\n"),
            ("cp1047", "a[0]^\n"),
        ] {
            for name in ["a.csv", "a.csv.gz", "a.csv.ZST"] {
                let coding = Coding::new(Path::new(name), Some(encoding)).unwrap();
                let piece = piece.repeat(9_001);
                let bytes = coding.encode(piece.clone().into()).unwrap().repeat(2);
                assert!(decoded(&coding, &bytes).unwrap() == piece.repeat(2), "{encoding} {name}");
                assert!(
                    coding.compression.is_none()
                        || decoded(&coding, &bytes[..bytes.len() - 1]).is_err()
                );
            }
        }
    }

    #[test]
    fn ebcdic_pages_differ_as_published() {
        let encoded = |name, text| Charset::named(name).unwrap().encode(text).unwrap();
        assert_eq!(encoded("ebcdic", "Az9 [!\n"), [0xc1, 0xa9, 0xf9, 0x40, 0xba, 0x5a, 0x25]);
        assert_eq!(encoded("ibm500", "[!"), [0x4a, 0x4f]);
        assert_eq!(encoded("ibm1047", "[\n"), [0xad, 0x15]);
        assert_eq!(encoded("ibm1141", "Ä€"), [0x4a, 0x9f]);
    }

    #[test]
    fn nothing_is_replaced() {
        let coding = |name| Coding::new(Path::new("a"), Some(name)).unwrap();
        for (name, bytes) in [
            ("utf-16le", &b"a\0\n\0\x00\xd8"[..]),
            ("shift_jis", b"a\n\x81"),
            ("ascii", b"a\n\xe9"),
        ] {
            assert!(
                decoded(&coding(name), bytes).unwrap_err().to_string().contains("line 2"),
                "{name}"
            );
        }
        for name in ["ascii", "windows-1252", "ibm037", "euc-jp"] {
            assert!(
                coding(name).encode("a😀".into()).unwrap_err().to_string().contains('😀'),
                "{name}"
            );
        }
    }
}
