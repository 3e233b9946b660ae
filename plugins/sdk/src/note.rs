//! Notes, in which a stage's instances tell each other things.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;

pub fn write(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|error| format!("a note cannot be written: {error}"))
}

pub fn read<T: DeserializeOwned>(note: &[u8]) -> Result<T> {
    serde_json::from_slice(note).map_err(|error| format!("a note cannot be read: {error}"))
}
