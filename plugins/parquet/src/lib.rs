//! The parquet stage.
