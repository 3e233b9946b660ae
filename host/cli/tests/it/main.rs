//! Tests of the real binary, one module a topic.

mod project;
mod servers;

mod databases;
mod docs;
mod dsjob;
mod engine;
mod examples;
mod graph;
mod mail;
mod mistakes;
mod operations;
mod processes;
mod publication;
mod rehearsal;
mod relational;
mod restart;
mod sequences;
mod stages;
mod stored;
mod transformer;
mod values;
