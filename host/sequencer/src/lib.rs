//! Activities, triggers and loops: events in, things to start out.
