//! Rows through a program.

use crate::project::{Project, file_job};

/// A job that sends so many rows through a command.
fn through(rows: usize, keys: &str) -> Project {
    let project = Project::new();
    project.write(
        "in.csv",
        format!("n,word\n{}", (0..rows).map(|n| format!("{n},\"a,b\"\n")).collect::<String>()),
    );
    project.job(
        "J",
        file_job("", &format!("[stages.c]\ntype = 'command'\ninput = 'src'\n{keys}"), "c"),
    );
    project
}

#[test]
fn more_rows_than_a_pipe_holds_keep_their_order() {
    let project = through(200_000, "command = 'tr a-z A-Z'");
    project.run("J", &[]);
    assert!(project.read("out.csv") == project.read("in.csv").to_uppercase());
}

#[test]
fn columns_delimiter_and_header_can_be_set() {
    let project = through(
        2,
        "command = 'cut -f1 | sort -r'\ndelimiter = '\\t'\nheader = false\ncolumns = ['k decimal(3,1)']",
    );
    project.run("J", &[]);
    assert_eq!(project.read("out.csv"), "k\n1.0\n0.0\n");
}

#[test]
fn a_program_may_stop_reading_early() {
    let project = through(200_000, "command = 'head -n 2'");
    project.run("J", &[]);
    assert_eq!(project.read("out.csv"), "n,word\n0,\"a,b\"\n");
}

#[test]
fn a_failing_program_fails_the_job_with_its_last_words() {
    for rows in [1, 100_000] {
        let project = through(rows, "command = 'cat; printf half; echo no licence >&2; exit 3'");
        project.fail("J", &[]).says(&["status 3: no licence"]);
        assert!(!project.has("out.csv"));
    }
}

#[test]
fn a_program_that_prints_nothing_has_rows_only_if_its_columns_are_known() {
    through(1, "command = 'true'").fail("J", &[]).says(&["printed nothing", "`columns`"]);
    let project = through(1, "command = 'true'\ncolumns = ['k']");
    project.run("J", &[]);
    assert_eq!(project.read("out.csv"), "k\n");
}

#[test]
fn a_command_can_be_a_source_or_a_target() {
    let project = Project::new();
    project.job(
        "J",
        r#"
        [stages.from]
        type = "command"
        command = "echo n; seq 3"
        [stages.quiet]
        type = "command"
        input = "from"
        command = "cat > kept.csv"
        [stages.chatty]
        type = "command"
        input = "from"
        command = "echo 'loaded \"it'; echo a,b,c"
        "#,
    );
    project.call(&["run", "J"]).exits(0).says(&["loaded \"it"]);
    assert_eq!(project.read("kept.csv"), "n\n1\n2\n3\n");
}
