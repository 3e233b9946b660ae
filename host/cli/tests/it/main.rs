//! Tests of the real binary, one module a topic.

mod project;
mod servers;

mod databases;
mod command_stage;
mod docs;
mod dsjob;
mod engine;
mod examples;
mod file_formats;
mod files;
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
mod relational;
mod file_formats;
mod files;
mod relational;
mod restart;
mod sequences;
mod relational;
mod restart;
mod sequences;
mod transformer;
mod values;
