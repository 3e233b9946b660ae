//! What a file says of itself.

use std::collections::BTreeMap;

use parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use parquet::schema::types::ColumnDescriptor;
use restage_sdk::data::{DataType, Field, Schema};
use restage_sdk::streams::Block;
use restage_sdk::{Result, files};

use crate::types::{self, Meaning, TEXT_TYPES};

pub struct Footer {
    pub path: String,
    pub file: Block,
    pub size: u64,
    pub metadata: ParquetMetaData,
    /// The columns that can be read.
    pub schema: Schema,
    /// For each of those, its number among the file's columns.
    pub leaves: Vec<(usize, Meaning)>,
    /// The name of each other column, and what it is.
    unreadable: Vec<(String, String)>,
}

impl Footer {
    pub fn read(path: &str) -> Result<Footer> {
        let (file, size) = files::open(path)?;
        let metadata = metadata(&file, size).map_err(|why| format!("{path} {why}"))?;
        let (about, mut schema) = (metadata.file_metadata(), Schema::default());
        let stored = about.key_value_metadata().into_iter().flatten().find(|e| e.key == TEXT_TYPES);
        let text_types: BTreeMap<String, DataType> = stored
            .and_then(|entry| serde_json::from_str(entry.value.as_ref()?).ok())
            .unwrap_or_default();
        let (mut leaves, mut unreadable) = (Vec::new(), Vec::new());
        for (leaf, column) in about.schema_descr().columns().iter().enumerate() {
            let name = about.schema_descr().get_column_root(leaf).name();
            match flat(column).and_then(types::ours) {
                Ok((ty, meaning)) => {
                    let bounded = text_types.get(name).filter(|to| to.is_text() && ty.is_text());
                    let field = Field::new(name, bounded.copied().unwrap_or(ty));
                    schema.fields.push(Field { nullable: column.max_def_level() > 0, ..field });
                    leaves.push((leaf, meaning));
                }
                Err(what) => unreadable.push((name.to_string(), what)),
            }
        }
        Ok(Footer { path: path.into(), file, size, metadata, schema, leaves, unreadable })
    }

    /// Fails if one of the columns that cannot be read is asked for.
    pub fn refuse_unreadable(&self, is_asked_for: impl Fn(&str) -> bool) -> Result<()> {
        match self.unreadable.iter().find(|(name, _)| is_asked_for(name)) {
            Some((name, what)) => Err(format!(
                "the column `{name}` of {} is {what}, which Restage has no type for; list the others under `columns`",
                self.path
            )),
            None => Ok(()),
        }
    }
}

fn flat(column: &ColumnDescriptor) -> Result<&ColumnDescriptor> {
    let is_flat = column.path().parts().len() == 1 && column.max_rep_level() == 0;
    if is_flat { Ok(column) } else { Err("a list, map or struct".into()) }
}

fn metadata(file: &Block, size: u64) -> Result<ParquetMetaData> {
    const TAIL: u64 = 8;
    let bytes = |offset, length| file.slice(offset, length).and_then(|block| block.bytes());
    let tail = bytes(size.saturating_sub(TAIL), size.min(TAIL))?;
    let length = match tail.split_first_chunk() {
        Some((length, b"PAR1")) => u64::from(u32::from_le_bytes(*length)),
        Some((_, b"PARE")) => return Err("is encrypted, which Restage cannot read".into()),
        _ if bytes(0, size.min(4))? == b"PAR1" => return Err("is cut off".into()),
        _ => return Err("is not a Parquet file".into()),
    };
    let start = size.checked_sub(TAIL + length).ok_or("is damaged")?;
    ParquetMetaDataReader::decode_metadata(&bytes(start, length)?)
        .map_err(|error| format!("is damaged: {error}"))
}
