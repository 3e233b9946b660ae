//! Encodes row groups, each as a small file of its own, and joins their footers into one.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Compression;
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::{ByteArray, DataType as Physical};
use parquet::errors::Result;
use parquet::file::metadata::{
    FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
    RowGroupMetaData,
};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};
use restage_sdk::Batch;
use restage_sdk::data::calendar::INFINITY;
use restage_sdk::data::{Column, DataType, Field, Values};

use crate::types::{self, TEXT_TYPES, WIDE_BYTES};

pub const MAGIC: &[u8] = b"PAR1";
/// A column with more distinct values than fit here is stored plainly from then on.
const DICTIONARY_BYTES: usize = 128 << 10;

pub struct Encoder {
    fields: Vec<Field>,
    schema: Arc<Type>,
    properties: Arc<WriterProperties>,
}

impl Encoder {
    pub fn new(fields: &[Field], compression: Compression) -> Result<Encoder> {
        let columns = fields.iter().map(|field| types::theirs(field).map(Arc::new));
        let schema =
            Type::group_type_builder("schema").with_fields(columns.collect::<Result<_>>()?);
        let properties = WriterProperties::builder()
            .set_compression(compression)
            .set_dictionary_page_size_limit(DICTIONARY_BYTES)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true);
        let (schema, properties) = (schema.build()?.into(), properties.build().into());
        Ok(Encoder { fields: fields.to_vec(), schema, properties })
    }

    /// The pages of a row group, and a footer that places them right after the magic number.
    pub fn group(&self, batches: &[Batch]) -> Result<(Vec<u8>, Vec<u8>)> {
        let mut file =
            SerializedFileWriter::new(Vec::new(), self.schema.clone(), self.properties.clone())?;
        let mut group = file.next_row_group()?;
        for (index, field) in (0..).zip(&self.fields) {
            let mut writer = group.next_column()?.expect("the schema has a column for each field");
            for batch in batches {
                write(writer.untyped(), field, batch.column(index))?;
            }
            writer.close()?;
        }
        group.close()?;
        let pages_end = file.bytes_written();
        let mut pages = file.into_inner()?;
        let footer = pages[pages_end..pages.len() - size_of::<u32>() - MAGIC.len()].to_vec();
        pages.truncate(pages_end);
        pages.drain(..MAGIC.len());
        Ok((pages, footer))
    }

    /// The footer of a file that holds the pages of these groups, one after another.
    pub fn footer(&self, footers: impl Iterator<Item = Vec<u8>>) -> Result<Vec<u8>> {
        let (mut groups, mut shift) = (Vec::new(), 0);
        for (ordinal, footer) in (0..).zip(footers) {
            let group = ParquetMetaDataReader::decode_metadata(&footer)?.row_group(0).clone();
            let size = group.compressed_size();
            groups.push(shifted(group, ordinal, shift)?);
            shift += size;
        }
        let bounded = self.fields.iter().filter(|field| field.ty.max_length().is_some());
        let text_types: BTreeMap<_, _> = bounded.map(|field| (&field.name, field.ty)).collect();
        let about = FileMetaData::new(
            1,
            groups.iter().map(RowGroupMetaData::num_rows).sum(),
            Some(concat!("restage version ", env!("CARGO_PKG_VERSION")).into()),
            Some(vec![KeyValue::new(TEXT_TYPES.into(), serde_json::to_string(&text_types).ok())]),
            Arc::new(SchemaDescriptor::new(self.schema.clone())),
            None,
        );
        let mut footer = Vec::new();
        ParquetMetaDataWriter::new(&mut footer, &ParquetMetaData::new(about, groups)).finish()?;
        Ok(footer)
    }
}

fn shifted(group: RowGroupMetaData, ordinal: i32, shift: i64) -> Result<RowGroupMetaData> {
    let mut group = group.into_builder();
    let chunks = group.take_columns().into_iter().map(|chunk| {
        let (data, dictionary) = (chunk.data_page_offset(), chunk.dictionary_page_offset());
        let chunk = chunk.into_builder().set_data_page_offset(data + shift);
        chunk.set_dictionary_page_offset(dictionary.map(|offset| offset + shift)).build()
    });
    let group = group.set_column_metadata(chunks.collect::<Result<_>>()?);
    group.set_ordinal(ordinal).set_file_offset(MAGIC.len() as i64 + shift).build()
}

fn write(writer: &mut ColumnWriter, field: &Field, column: Column) -> Result<()> {
    use ColumnWriter::*;
    let rows = Rows { count: column.len(), nullable: field.nullable, nulls: column.nulls };
    match (writer, column.values) {
        (BoolColumnWriter(writer), Values::Int(all)) => {
            rows.write(writer, all.iter().map(|n| *n != 0))
        }
        (Int32ColumnWriter(writer), Values::Int(all)) if field.ty == DataType::Date => {
            let most = i64::from(i32::MAX);
            rows.write(writer, all.iter().map(|days| (*days).clamp(-most, most) as i32))
        }
        (Int32ColumnWriter(writer), Values::Int(all)) => {
            rows.write(writer, all.iter().map(|n| *n as i32))
        }
        (Int64ColumnWriter(writer), Values::Int(all)) if field.ty == DataType::Bigint => {
            rows.write(writer, all.into_iter())
        }
        // The infinities are spelled as DuckDB spells them.
        (Int64ColumnWriter(writer), Values::Int(all)) => {
            rows.write(writer, all.into_iter().map(|n| n.max(-INFINITY)))
        }
        (FloatColumnWriter(writer), Values::Float(all)) => {
            rows.write(writer, all.iter().map(|n| *n as f32))
        }
        (DoubleColumnWriter(writer), Values::Float(all)) => rows.write(writer, all.into_iter()),
        (ByteArrayColumnWriter(writer), Values::Varlen(all)) => {
            let (bytes, ends) = (Bytes::from(all.bytes), all.offsets.windows(2));
            rows.write(
                writer,
                ends.map(|ends| bytes.slice(ends[0] as usize..ends[1] as usize).into()),
            )
        }
        (FixedLenByteArrayColumnWriter(writer), Values::Wide(all)) => {
            let bytes: Bytes = (0..rows.count).flat_map(|row| all.get(row).to_be_bytes()).collect();
            let value =
                |row| ByteArray::from(bytes.slice(row * WIDE_BYTES..(row + 1) * WIDE_BYTES));
            rows.write(writer, (0..rows.count).map(|row| value(row).into()))
        }
        _ => unreachable!("`types::theirs` stores each layout in one of these ways"),
    }
}

struct Rows {
    count: usize,
    nullable: bool,
    nulls: Vec<u8>,
}

impl Rows {
    /// Writes a value for each row, leaving out those of NULL rows.
    fn write<T: Physical>(
        &self,
        writer: &mut ColumnWriterImpl<T>,
        values: impl Iterator<Item = T::T>,
    ) -> Result<()> {
        let (present, levels): (Vec<_>, _) = if self.nulls.is_empty() {
            (values.collect(), vec![1; self.count])
        } else {
            let present = values.zip(&self.nulls).filter(|(_, null)| **null == 0);
            let levels = self.nulls.iter().map(|null| i16::from(*null == 0));
            (present.map(|(value, _)| value).collect(), levels.collect())
        };
        writer.write_batch(&present, self.nullable.then_some(&levels), None).map(drop)
    }
}
