//! Memory, scratch disks, and streams that split and meet again.

use super::{rows, source, stage};
use crate::project::Project;

fn numbers(count: usize, job: &str) -> Project {
    let project = Project::new();
    let lines: String = (0..count).map(|id| format!("{id},{}\n", id % 10)).collect();
    project.write("a.csv", format!("id,k\n{lines}"));
    project.job("J", source("a", "id bigint; k integer") + job);
    project
}

#[test]
fn a_million_rows_split_and_meet_again() {
    let job = "[stages.found]\ntype = 'lookup'\ninput = 'a'\nreference = 'a'\nkeys = ['id']\n\
               [stages.sizes]\ntype = 'aggregator'\ninput = 'a'\nkeys = ['k']\ncolumns = ['size = count(*)']\n\
               [stages.both]\ntype = 'join'\ninput = ['found', 'sizes']\nkeys = ['k_right = k']\n";
    let totals = "input = 'both'\ncolumns = ['n = count(*)', 'ids = sum(id)', 'most = max(size)']";
    let project = numbers(1_000_000, &(stage("s", "aggregator", totals) + job));
    project.run("J", &["--workers", "4"]);
    assert_eq!(rows(&project, "s"), ["1000000,499999500000,100000"]);
}

#[test]
fn a_full_scratch_disk_fails_only_a_job_that_spills() {
    for (type_name, input) in [
        ("sort", "'a'"),
        ("aggregator", "'a'"),
        ("remove_duplicates", "'a'"),
        ("join", "['a', 'a']"),
        ("change_capture", "['a', 'a']"),
    ] {
        let project =
            numbers(30_000, &stage("s", type_name, &format!("input = {input}\nkeys = ['id']")));
        let full = ["--env", "APT_SCRATCH_RESERVE_MB=999999999999"];
        let arguments = [&full[..], &["--env", "RESTAGE_MEMORY=32 KiB"]].concat();
        project.fail("J", &arguments).says(&["stage `s`", "the scratch disks are full"]);
        assert!(!project.has("s.out"));
        assert_eq!(project.path(".restage/scratch").read_dir().unwrap().count(), 0);
        project.run("J", &full);
    }
}

#[test]
fn a_budget_needs_a_unit() {
    let project = numbers(1, &stage("s", "sort", "input = 'a'\nkeys = ['id']"));
    project.fail("J", &["--env", "RESTAGE_MEMORY=256"]).says(&["RESTAGE_MEMORY", "256 MiB"]);
}

#[test]
fn a_row_keeps_its_line_through_a_join_that_spills() {
    let join = "[stages.both]\ntype = 'join'\ninput = ['a', 'a']\nkeys = ['id']\n";
    let divide = "input = 'both'\ncolumns = ['x = k_right / (id - 20000)']";
    let project = numbers(30_000, &(stage("s", "transformer", divide) + join));
    project.fail("J", &["--env", "RESTAGE_MEMORY=32 KiB"]).says(&["a.csv, line 20002"]);
}
