//! Delimited text to columns and back, for files and commands alike.
