//! The examples of parameter sets and of pre- and post-processes.

use crate::project::{Done, Project};

fn copy_of(example: &str) -> Project {
    let (project, examples) =
        (Project::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"));
    Done::of(project.program("cp").args(["-R", &format!("{examples}/{example}/."), "."])).exits(0);
    // What running the example in place has left there.
    Done::of(project.program("sh").args(["-c", "rm -rf .restage *.db* out ParameterSets/*/"]))
        .exits(0);
    project
}

#[test]
fn a_value_file_is_made_from_a_table() {
    let project = copy_of("value-file");
    project.run("extract", &[]);
    assert_eq!(project.lines("out/south.csv"), ["id,region,amount", "3,south,450", "4,south,100"]);
}

#[test]
fn a_run_log_has_each_run_and_its_result() {
    let project = copy_of("run-log");
    project.run("load_customers", &[]);
    project.fail("load_customers", &["--param", "FILE=none.csv"]);
    let sql = "SELECT group_concat(concat_ws(' ', number, file, result, rows_written), '; ')
               FROM run_log WHERE began <= ended";
    let log: String = project.database("warehouse").query_row(sql, [], |row| row.get(0)).unwrap();
    assert_eq!(log, "1 data/customers.csv Success 3; 2 none.csv Failed 0");
}
