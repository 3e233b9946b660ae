//! One column of one row group, fetched a page at a time.

use std::io::{BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::{CompressionCodec as Codec, Type as Physical};
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::{ColumnDescriptor, Type};
use restage_sdk::streams::{self, Block};
use serde::{Deserialize, Serialize};

/// The codecs that can be read, which a note names by position.
const CODECS: [Codec; 6] =
    [Codec::UNCOMPRESSED, Codec::SNAPPY, Codec::GZIP, Codec::LZ4, Codec::LZ4_RAW, Codec::ZSTD];
/// Enough for nearly every page's header.
const HEADER_BYTES: usize = 256;

/// All that a worker needs to read a column chunk, so that it never reads the footer.
#[derive(Clone, Serialize, Deserialize)]
pub struct Chunk {
    physical: String,
    type_length: i32,
    nullable: bool,
    codec: usize,
    offset: i64,
    length: i64,
}

impl Chunk {
    pub fn new(chunk: &ColumnChunkMetaData) -> Result<Chunk, String> {
        let (column, codec) = (chunk.column_descr(), chunk.compression_codec());
        let unknown = || {
            format!("is compressed with {codec}; write it with snappy, zstd, gzip or lz4 instead")
        };
        // Some writers say 0 where there is no dictionary.
        let dictionary = chunk.dictionary_page_offset().filter(|offset| *offset > 0);
        let (offset, length) =
            (dictionary.unwrap_or(chunk.data_page_offset()), chunk.compressed_size());
        if offset < 0 || length < 0 || chunk.file_path().is_some() {
            return Err("is damaged, or only an index of other files".into());
        }
        Ok(Chunk {
            physical: column.physical_type().to_string(),
            type_length: column.type_length(),
            nullable: column.max_def_level() > 0,
            codec: CODECS.iter().position(|known| *known == codec).ok_or_else(unknown)?,
            offset,
            length,
        })
    }

    pub fn open(&self, file: &Block, rows: u64) -> Result<ColumnReader> {
        let physical: Physical = self.physical.parse()?;
        let ty =
            Type::primitive_type_builder("", physical).with_length(self.type_length).build()?;
        let column = Arc::new(ColumnDescriptor::new(ty.into(), self.nullable.into(), 0, "".into()));
        let is_zstd = CODECS[self.codec] == Codec::ZSTD;
        let metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression_codec(if is_zstd { Codec::UNCOMPRESSED } else { CODECS[self.codec] })
            .set_total_compressed_size(self.length)
            .build()?;
        let length = self.length as u64;
        let block = file.slice(self.offset as u64, length).map_err(ParquetError::General)?;
        let stored = Arc::new(Stored { block: Arc::new(block), offset: 0, length });
        let pages = SerializedPageReader::new(stored, &metadata, rows as usize, None)?;
        Ok(get_column_reader(column, if is_zstd { Box::new(Zstd(pages)) } else { Box::new(pages) }))
    }
}

/// A column chunk's bytes, from some offset on.
#[derive(Clone)]
struct Stored {
    block: Arc<Block>,
    offset: u64,
    length: u64,
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Stored>;

    fn get_read(&self, offset: u64) -> Result<Self::T> {
        Ok(BufReader::with_capacity(HEADER_BYTES, Stored { offset, ..self.clone() }))
    }

    fn get_bytes(&self, offset: u64, length: usize) -> Result<Bytes> {
        let bytes = self.block.slice(offset, length as u64).and_then(|page| page.bytes());
        bytes.map(Bytes::from).map_err(ParquetError::General)
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.length.saturating_sub(self.offset).min(buffer.len() as u64) as usize;
        buffer[..length].copy_from_slice(&self.get_bytes(self.offset, length)?);
        self.offset += length as u64;
        Ok(length)
    }
}

/// Has the host expand each page: the `parquet` crate's own Zstandard is written in C.
struct Zstd(SerializedPageReader<Stored>);

impl PageReader for Zstd {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        let (buffer, levels) = match &mut page {
            Some(Page::DataPage { buf, .. } | Page::DictionaryPage { buf, .. }) => (buf, 0),
            Some(Page::DataPageV2 { buf, is_compressed: true, def_levels_byte_len, .. }) => {
                (buf, *def_levels_byte_len as usize)
            }
            _ => return Ok(page),
        };
        if let Some((levels, values @ [_, ..])) = buffer.split_at_checked(levels) {
            let values = streams::unzstd(values).map_err(ParquetError::General)?;
            *buffer = if levels.is_empty() { values } else { [levels, &values].concat() }.into();
        }
        Ok(page)
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.0.skip_next_page()
    }
}

impl Iterator for Zstd {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
