//! Database drivers behind one trait: rows in and out as columns.
