//! Reads a project folder into checked flows, and runs nothing.
