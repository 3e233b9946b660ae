//! The history, the log, and acting on a run from another terminal.

use std::process::Stdio;

use rustix::process::Signal;
use serde_json::Value;

use crate::project::{Done, Project, RESTAGE, activity, command, file_job};

const WAIT: &str = "touch began; until [ -e go ]; do sleep 0.02; done";

fn results(project: &Project, flow: &str) -> Vec<String> {
    let runs = project.call(&["runs", flow, "--json"]).exits(0).json();
    runs.as_array().unwrap().iter().map(|run| run["result"].as_str().unwrap().into()).collect()
}

#[test]
fn init_makes_a_project_that_runs_and_overwrites_nothing() {
    let project = Project::empty();
    project.call(&["init"]).exits(0);
    assert_eq!(project.run("nightly", &[])["rows"], 5);
    project.call(&["init"]).exits(2).says(&["is there already"]);
    Done::of(project.program(RESTAGE).current_dir(project.path("jobs")).arg("check")).exits(0);
}

#[test]
fn a_run_whose_process_died_shows_as_failed_and_holds_up_no_other() {
    let project = Project::new();
    project.sequence("S", ["exclusive = true\n", &command("a", WAIT, "")].concat());
    let running = project.start(&["run", "S"]);
    project.wait_for("began");
    assert_eq!(results(&project, "S"), ["Running"]);
    for call in [&["run", "S"][..], &["run", "S", "--resume"], &["reset", "S"]] {
        project.call(call).exits(2).says(&["still going"]);
    }
    running.signal(Signal::KILL);
    project.write("go", "");
    project.run("S", &[]);
    assert_eq!(results(&project, "S"), ["Success", "Failed"]);
}

#[test]
fn stop_cancels_a_run_or_only_the_flow_that_it_is_running() {
    for (stopped, code) in [("S", 3), ("Child", 1)] {
        let project = Project::new();
        project.sequence("S", activity("a", "job", "job = 'Child'"));
        project.sequence("Child", command("a", WAIT, ""));
        let running = project.start(&["run", "S"]);
        project.wait_for("began");
        project.call(&["stop", stopped]).exits(0);
        assert_eq!(results(&project, "Child"), ["Cancelled"]);
        assert_eq!(running.wait(), Some(code));
    }
}

#[test]
fn runs_that_begin_at_once_in_a_new_project_each_get_a_number() {
    let project = Project::new();
    project.sequence("S", activity("a", "gate", ""));
    let running: Vec<_> = (0..8).map(|_| project.start(&["run", "S"])).collect();
    assert!(running.into_iter().all(|running| running.wait() == Some(0)));
    let runs = project.call(&["runs", "--json"]).json();
    assert!(
        runs.as_array()
            .unwrap()
            .iter()
            .map(|run| run["run_number"].as_u64())
            .eq((1..=8).rev().map(Some))
    );
}

#[test]
fn the_log_is_followed_to_the_end_with_its_childrens() {
    let project = Project::new();
    project.sequence(
        "S",
        activity("a", "job", "job = 'Child'") + &command("b", "echo parent", "after = 'a'"),
    );
    project.sequence("Child", command("say", &format!("{WAIT}; echo child"), ""));
    let running = project.start(&["run", "S"]);
    project.wait_for("began");
    let follow = project
        .program(RESTAGE)
        .args(["log", "S", "--follow", "--json"])
        .stdout(Stdio::piped())
        .spawn();
    project.write("go", "");
    let printed = String::from_utf8(follow.unwrap().wait_with_output().unwrap().stdout).unwrap();
    let entries = printed.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let kinds: Vec<_> = entries
        .map(|entry| format!("{} {}", entry["flow"], entry["kind"]).replace('"', ""))
        .collect();
    assert_eq!(
        kinds,
        ["S started", "Child started", "Child info", "Child finished", "S info", "S finished"]
    );
    assert_eq!(running.wait(), Some(0));
    let own = project.call(&["log", "Child"]).exits(0).stdout;
    assert!(own.contains("Child.say: child") && !own.contains("parent"), "{own}");
}

#[test]
fn an_activitys_log_level_and_trace_hold_over_the_flows() {
    let project = Project::new();
    let loud = command("loud", "echo two", "log_level = 'info'\ntrace = 'both'");
    project.sequence(
        "S",
        ["log_level = 'warning'\n", &command("quiet", "echo one", ""), &loud].concat(),
    );
    let log = project.call(&["run", "S"]).exits(0).says(&[
        "loud starts",
        "echo two",
        "loud: two",
        "loud ends",
    ]);
    assert!(!log.stderr.contains("quiet"), "{}", log.stderr);
    assert_eq!(
        project.call(&["run", "S", "--log-level", "error", "--trace", "none"]).exits(0).stderr,
        ""
    );
}

#[test]
fn dropped_rows_are_errors_unless_their_message_is_downgraded() {
    let project = Project::new();
    project.write("in.csv", "n\n1\ntwelve\n");
    project.job("J", file_job("columns = ['n integer']\nbad_rows = 'drop'", "", "src"));
    let report = project.run("J", &[]);
    assert_eq!((&report["result"], &report["errors"]), (&"Errors".into(), &1.into()));
    assert_eq!(
        project.run("J", &["--env", "APT_DOWNGRADED_MESSAGES=other#?#twelve"])["result"],
        "Success"
    );
}

#[test]
fn too_many_warnings_fail_the_run() {
    let project = Project::new();
    let fails_once = "rm tried || { touch tried; false; }";
    let warn = command("warn", fails_once, "in = 'l'\nretries = 1");
    let sequence = [
        "max_warnings = 3\n[parameters]\nN = { type = 'integer' }\n",
        &activity("l", "loop", "to = '#N#'"),
        &warn,
    ];
    project.sequence("S", sequence.concat());
    assert_eq!(project.run("S", &["--param", "N=3"])["result"], "Warning");
    project.fail("S", &["--param", "N=1000000000"]).says(&["max_warnings"]);
}

#[test]
fn a_failed_pre_process_fails_the_run_and_a_failed_post_process_does_not_undo_it() {
    let project = Project::new();
    let step = |key: &str, line: &str| format!("[[{key}]]\ntype = 'command'\ncommand = '{line}'\n");
    let steps = [
        step("pre", "test -e ready"),
        step("post", "false"),
        step("post", "echo $RV_[RUN RESULT] >> seen"),
    ];
    project.sequence("S", command("a", "echo body >> seen", "") + &steps.concat());
    project.fail("S", &[]);
    project.write("ready", "");
    assert_eq!(project.run("S", &[])["result"], "Errors");
    assert_eq!(project.lines("seen"), ["Failed", "body", "Success"]);
}

#[test]
fn a_query_gives_a_loop_its_items_and_a_precondition_its_answer() {
    let project = Project::new();
    project.database("source").execute_batch("CREATE TABLE t (name TEXT)").unwrap();
    let parts = [
        "[[preconditions]]\nconnection = 'source'\nsql = 'SELECT count(*) FROM t'\n",
        &activity("l", "loop", "connection = 'source'\nsql = 'SELECT name FROM t ORDER BY 1'"),
        &activity(
            "q",
            "sql",
            "in = 'l'\nconnection = 'source'\nsql = \"SELECT length('#l.$Counter#') AS n\"",
        ),
        &command(
            "a",
            "echo #l.$Counter# #q.N# >> seen",
            "in = 'l'\nafter = { activity = 'q', when = 'q.n > 4' }",
        ),
    ];
    project.sequence("S", parts.concat());
    project.call(&["run", "S"]).exits(3).says(&["`SELECT count(*) FROM t` gave 0"]);
    project
        .database("source")
        .execute_batch("INSERT INTO t VALUES ('d''Arc'), ('Ng'), ('0123456789')")
        .unwrap();
    project.run("S", &[]);
    assert_eq!(project.lines("seen"), ["0123456789 10", "d'Arc 5"]);
}

#[test]
fn old_runs_leave_the_history_and_the_count_goes_on() {
    let project = Project::new();
    project.sequence("S", activity("a", "job", "job = 'Child'"));
    project.sequence("Child", activity("a", "gate", ""));
    project.run("S", &[]);
    let history = rusqlite::Connection::open(project.path(".restage/history.db")).unwrap();
    history.execute_batch("UPDATE runs SET ended = ended - 2 * 86400000").unwrap();
    project.run("S", &[]);
    assert_eq!(results(&project, "Child").len(), 2);
    project.write("restage.toml", "[history]\nkeep = '1d'");
    assert_eq!(project.run("S", &[])["run_number"], 3);
    assert_eq!([results(&project, "S").len(), results(&project, "Child").len()], [2, 2]);
    history.execute_batch("PRAGMA user_version = 99").unwrap();
    project.call(&["runs"]).exits(2).says(&["format 99"]);
}
