//! Runs DataStage-style jobs and sequences, with every stage in a WebAssembly sandbox.

fn main() {}
