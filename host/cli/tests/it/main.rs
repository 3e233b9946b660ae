//! Tests of the real binary, one module a topic.

mod project;

mod control_examples;
mod docs;
mod dsjob;
mod engine;
mod examples;
mod graph;
mod mail;
mod processes;
mod publication;
mod mistakes;
mod operations;
mod restart;
mod sequences;
mod transformer;
mod values;
