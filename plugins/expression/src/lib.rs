//! The expression language: one parser, type checker and function table.
