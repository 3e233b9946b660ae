//! The readers, one for each format. A file's content tells which, as its name often does not.

mod cloud;
mod isx;
mod records;
#[cfg(test)]
mod tests;
mod values;
mod xml;

use std::borrow::Cow;
use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Encoding, WINDOWS_1252};

use crate::model::Export;

const GIB: u64 = 1 << 30;
/// For a file, and for all that is unpacked from an archive.
const MOST_BYTES: u64 = 4 * GIB;
const MOST_MEMBER_BYTES: u64 = GIB / 4;
const MOST_MEMBERS: usize = 200_000;
/// Archives within archives.
const MOST_NESTING: usize = 2;
/// Blocks within blocks, and elements within elements.
const MOST_DEPTH: usize = 64;

const ARCHIVE: &[u8] = b"PK\x03\x04";

impl Export {
    /// Adds what a file holds, or, if it cannot be read whole, nothing.
    pub fn read(&mut self, path: &Path) -> Result<()> {
        ensure!(
            std::fs::metadata(path)?.len() <= MOST_BYTES,
            "it is larger than 4 GiB; export it in parts"
        );
        let found = Export::parse(&path.to_string_lossy(), &std::fs::read(path)?)?;
        self.designs.extend(found.designs);
        self.sets.extend(found.sets);
        self.connections.extend(found.connections);
        Ok(())
    }

    pub(crate) fn parse(path: &str, bytes: &[u8]) -> Result<Export> {
        let mut reader = Reader { export: Export::default(), room: MOST_BYTES };
        ensure!(
            reader.file(path, bytes, 0)?,
            "line 1: this is no DataStage export, which is DSX, XML, ISX or Cloud Pak's JSON"
        );
        Ok(reader.export)
    }
}

struct Reader {
    export: Export,
    /// The bytes that may still be unpacked.
    room: u64,
}

impl Reader {
    /// Returns whether it is an export.
    fn file(&mut self, path: &str, bytes: &[u8], nesting: usize) -> Result<bool> {
        if bytes.starts_with(ARCHIVE) {
            return self.archive(bytes, nesting);
        }
        let text = decode(bytes);
        match text.trim_start() {
            start if start.starts_with("BEGIN ") => {
                records::read_dsx(&text, &mut self.export).map(|()| true)
            }
            start if start.starts_with('{') => cloud::read(path, &text, &mut self.export),
            start if start.starts_with('<') => match xml::root_name(&text).as_deref() {
                Some("DSExport") => records::read_xml(&text, &mut self.export).map(|()| true),
                Some(name) if name.starts_with("DS") && name.ends_with("SDO") => {
                    isx::read(&xml::parse(&text)?, &mut self.export);
                    Ok(true)
                }
                _ => Ok(false),
            },
            _ => Ok(false),
        }
    }

    /// Members are read in memory, so their names never become paths.
    fn archive(&mut self, bytes: &[u8], nesting: usize) -> Result<bool> {
        ensure!(nesting < MOST_NESTING, "archives are nested more than {MOST_NESTING} deep");
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes))
            .context("the archive is cut off or damaged")?;
        ensure!(archive.len() <= MOST_MEMBERS, "it has more than {MOST_MEMBERS} members");
        let mut is_export = false;
        for index in 0..archive.len() {
            let member = archive.by_index(index)?;
            let name = String::from_utf8_lossy(member.name_raw()).into_owned();
            // Compiled jobs and table definitions are most of an ISX, and no design needs them.
            if name.ends_with(".bin") || name.ends_with(".tbd") || name.contains("data_asset/") {
                continue;
            }
            let mut content = Vec::new();
            let size = member
                .take(MOST_MEMBER_BYTES + 1)
                .read_to_end(&mut content)
                .context(name.clone())? as u64;
            if size > MOST_MEMBER_BYTES.min(self.room) {
                bail!("{name} unpacks to more than 256 MiB, or the archive to more than 4 GiB");
            }
            self.room -= size;
            is_export |= self.file(&name, &content, nesting + 1).context(name)?;
        }
        Ok(is_export)
    }
}

/// Headers name code pages that the files are not in, so valid UTF-8 is taken for what it is.
fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Some((encoding, _)) = Encoding::for_bom(bytes) {
        return encoding.decode(bytes).0;
    }
    std::str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(512)]);
        let named = head.split_once("CharacterSet").and_then(|(_, rest)| rest.split('"').nth(1));
        let label = named.map(|name| match name {
            "CP932" => "shift_jis",
            "CP936" => "gbk",
            "CP949" => "euc-kr",
            "CP950" => "big5",
            "CP874" => "windows-874",
            other => other,
        });
        let encoding = label.and_then(|label| Encoding::for_label(label.as_bytes()));
        encoding.unwrap_or(WINDOWS_1252).decode(bytes).0
    })
}
