//! Tests of the real binary, one module a topic.

mod project;

mod docs;
mod transformer;
