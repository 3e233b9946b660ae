//! The bytes of a data set, as `docs/data-sets.md` lays them down.
//!
//! Stored files must open in every later release: add a kind of frame or a version, and change
//! nothing that is here.

mod columns;

use restage_sdk::data::codec::{Decoder, Encoder};
use restage_sdk::data::{Field, NativeType, Schema};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub use columns::{decode, encode, sections};

pub const VERSION: u64 = 1;

pub const BEGIN: [u8; 8] = *b"RESTAGE\0";
pub const ROWS: [u8; 8] = *b"ROWS\0\0\0\0";
pub const END: [u8; 8] = *b"END\0\0\0\0\0";

/// What a frame starts with.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Head {
    pub kind: [u8; 8],
    /// The version, the frame's rows or the segment's rows, by its kind.
    pub number: u64,
    pub body_length: u64,
    checksum: u64,
}

impl Head {
    pub const LENGTH: u64 = 32;

    pub fn read(bytes: &[u8]) -> Option<Head> {
        let (kind, rest) = bytes.split_first_chunk()?;
        let mut from = Decoder(rest);
        let (number, body_length, checksum) = (from.number()?, from.number()?, from.number()?);
        Some(Head { kind: *kind, number, body_length, checksum })
    }

    pub fn vouches_for(&self, body: &[u8]) -> bool {
        self.checksum == checksum(self.kind, self.number, body)
    }
}

fn checksum(kind: [u8; 8], number: u64, body: &[u8]) -> u64 {
    xxh3_64_with_seed(body, u64::from_le_bytes(kind) ^ number)
}

/// A frame whose body `write` adds.
pub fn frame(kind: [u8; 8], number: u64, write: impl FnOnce(&mut Encoder)) -> Vec<u8> {
    let mut frame = Encoder(vec![0; Head::LENGTH as usize]);
    write(&mut frame);
    let (start, body) = frame.0.split_at_mut(Head::LENGTH as usize);
    let mut head = Encoder(kind.to_vec());
    head.number(number).number(body.len() as u64).number(checksum(kind, number, body));
    start.copy_from_slice(&head.0);
    frame.0
}

pub fn begin(schema: &Schema) -> Vec<u8> {
    frame(BEGIN, VERSION, |out| {
        out.number(schema.fields.len() as u64);
        for Field { name, ty, nullable, native } in &schema.fields {
            out.bytes(name.as_bytes()).bytes(ty.to_string().as_bytes()).number((*nullable).into());
            let native = native.as_ref().map(|native| (&*native.dialect, &*native.name));
            let (dialect, name) = native.unwrap_or_default();
            out.bytes(dialect.as_bytes()).bytes(name.as_bytes());
        }
        out.positions(&schema.key);
    })
}

/// The schema in the body of a [`BEGIN`] frame.
pub fn schema(body: &[u8]) -> Option<Schema> {
    let mut from = Decoder(body);
    let fields = (0..from.number()?).map(|_| {
        let (name, ty, nullable) =
            (from.text()?.into(), from.text()?.parse().ok()?, from.number()?);
        let native = NativeType { dialect: from.text()?.into(), name: from.text()?.into() };
        let native = Some(native).filter(|native| !native.dialect.is_empty());
        Some(Field { name, ty, nullable: nullable != 0, native })
    });
    let fields = fields.collect::<Option<_>>()?;
    Some(Schema { fields, key: from.positions()?, open: false })
}
