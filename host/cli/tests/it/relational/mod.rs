//! The stages that match, group and order rows.

mod against_sqlite;
mod limits;
mod stages;

use crate::project::Project;

/// A stage that reads `NAME.csv`.
fn source(name: &str, columns: &str) -> String {
    let columns: Vec<_> = columns.split("; ").collect();
    format!(
        "[stages.{name}]\ntype = \"sequential_file\"\npath = \"{name}.csv\"\ncolumns = {columns:?}\n"
    )
}

/// A stage that writes a link to `LINK.out`.
fn target(link: &str) -> String {
    let name = link.replace('.', "_");
    format!(
        "[stages.save_{name}]\ntype = \"sequential_file\"\ninput = \"{link}\"\npath = \"{link}.out\"\n"
    )
}

/// A stage that writes its main output to `NAME.out`.
fn stage(name: &str, type_name: &str, settings: &str) -> String {
    format!("[stages.{name}]\ntype = \"{type_name}\"\n{settings}\n{}", target(name))
}

/// The rows that were written from a link.
fn rows(project: &Project, link: &str) -> Vec<String> {
    project.lines(&format!("{link}.out")).split_off(1)
}
