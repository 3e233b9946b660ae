//! Runs plugins under wasmtime, with their limits, grants and capabilities.
