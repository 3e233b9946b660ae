//! Resuming a run that failed, was cancelled or was killed.

use std::time::Duration;

use rustix::process::Signal;

use crate::project::{Project, activity, command, wait_until};

/// A step that notes that it ran, and fails while the file `broken-TEXT` is there.
fn noting(name: &str, text: &str, keys: &str) -> String {
    command(name, &format!("echo {text} >> seen; test ! -e broken-{text}"), keys)
}

fn mend(project: &Project, text: &str) {
    std::fs::remove_file(project.path(&format!("broken-{text}"))).unwrap();
    project.write("seen", "");
}

#[test]
fn a_loop_resumes_at_the_step_that_failed_with_its_recorded_list_and_parameters() {
    let project = Project::new();
    let sequence = |default: &str| {
        let parts = [
            format!("[parameters]\nP = {{ default = '{default}' }}\nQ = {{}}\n"),
            command("first", "echo kept", ""),
            activity("l", "loop", "file = 'items'\nafter = 'first'"),
            noting("one", "#l.$Counter#1", "in = 'l'"),
            noting("two", "#l.$Counter#2", "in = 'l'\nafter = 'one'"),
            noting("last", "#first.$CommandOutput#-#P#-#Q#", "after = 'l'"),
        ];
        project.sequence("S", parts.concat());
    };
    sequence("old");
    project.write("items", "a\nb\nc\n");
    project.write("broken-b2", "");
    project.fail("S", &["--param", "Q=given"]);
    sequence("new");
    project.write("items", "x\n");
    mend(&project, "b2");
    project
        .call(&["run", "S", "--resume", "--param", "Q=other"])
        .exits(2)
        .says(&["`Q` was \"given\""]);
    let report = project.run("S", &["--resume"]);
    assert_eq!(project.lines("seen"), ["b2", "c1", "c2", "kept-old-given"]);
    assert_eq!((&report["run_number"], &report["result"]), (&1.into(), &"Success".into()));
    project.call(&["run", "S", "--resume"]).exits(2).says(&["nothing to resume"]);
}

#[test]
fn a_sequence_inside_a_sequence_resumes_too() {
    let project = Project::new();
    project.sequence("Inner", noting("a", "a", "") + &noting("b", "b", "after = 'a'"));
    let pre =
        "[[preconditions]]\nfile = 'ready'\n[[pre]]\ntype = 'command'\ncommand = 'rm ready'\n";
    let parts = [
        "on_failure = 'handler'\n",
        &activity("inner", "job", "job = 'Inner'"),
        &noting("tidy", "tidy", "after = { activity = 'inner', on = 'always' }"),
        &noting("handler", "handler", ""),
        pre,
    ];
    project.sequence("S", parts.concat());
    ["ready", "broken-b"].iter().for_each(|file| project.write(file, ""));
    project.fail("S", &[]);
    assert_eq!(project.lines("seen"), ["a", "b", "tidy", "handler"]);
    mend(&project, "b");
    project.run("S", &["--resume"]);
    assert_eq!(project.lines("seen"), ["b", "tidy"]);
}

#[test]
fn a_handled_failure_is_tried_again_unless_its_pass_had_finished() {
    let project = Project::new();
    let parts = [
        activity("l", "loop", "list = 'a,b'"),
        noting("load", "#l.$Counter#", "in = 'l'"),
        noting(
            "mend",
            "mend-#l.$Counter#",
            "in = 'l'\nafter = { activity = 'load', on = 'failed' }",
        ),
    ];
    project.sequence("S", parts.concat());
    ["broken-a", "broken-b", "broken-mend-b"].iter().for_each(|file| project.write(file, ""));
    project.fail("S", &[]);
    mend(&project, "b");
    assert_eq!(project.run("S", &["--resume"])["result"], "Errors");
    assert_eq!(project.lines("seen"), ["b"]);
}

#[test]
fn from_runs_a_chosen_step_and_all_after_it_again() {
    let project = Project::new();
    project.sequence("Inner", noting("a", "inner", ""));
    let parts = [
        noting("a", "a", ""),
        activity("l", "loop", "to = 2\nafter = 'a'"),
        noting("b", "b", "in = 'l'"),
        activity("c", "job", "job = 'Inner'\nin = 'l'\nafter = 'b'"),
        noting("d", "d", "after = 'l'"),
    ];
    project.sequence("S", parts.concat());
    let from = |name| {
        project.write("seen", "");
        project.run("S", &["--from", name]);
        project.lines("seen").join(" ")
    };
    assert_eq!(from("l"), "b inner b inner d");
    assert_eq!(from("c"), "inner inner d");
    assert_eq!(from("d"), "d");
    assert_eq!(from("a"), "a b inner b inner d");
    project.call(&["run", "S", "--from", "e"]).exits(2).says(&["no activity `e`"]);
}

#[test]
fn reset_forgets_checkpoints_and_the_count() {
    let project = Project::new();
    project.sequence("S", noting("a", "a", "") + &noting("b", "b", "after = 'a'"));
    project.write("broken-b", "");
    (0..2).for_each(|_| drop(project.fail("S", &[])));
    mend(&project, "b");
    project.call(&["reset", "S"]).exits(0);
    assert_eq!(project.run("S", &["--resume"])["run_number"], 1);
    assert_eq!(project.lines("seen"), ["a", "b"]);
}

/// Each pass appends one row to a file and to a table, in one job.
const APPEND: &str = r##"
[parameters]
N = { type = "integer" }
[stages.src]
type = "sequential_file"
path = "in.csv"
[stages.t]
type = "transformer"
input = "src"
columns = ["n bigint = N"]
[stages.file]
type = "sequential_file"
input = "t"
path = "out.csv"
mode = "append"
[stages.table]
type = "database"
input = "t"
connection = "target"
table = "t"
"##;

#[test]
fn a_looping_sequence_killed_at_many_points_writes_each_row_once() {
    const PASSES: usize = 120;
    let project = Project::new();
    project.write("in.csv", "x\n1\n");
    project.database("target").execute_batch("CREATE TABLE t (n INTEGER)").unwrap();
    project.job("Append", APPEND);
    let pass =
        activity("add", "job", "in = 'l'\njob = 'Append'\nparameters = { N = '#l.$Counter#' }");
    let hold = command("hold", "until [ -e released ]; do sleep 0.02; done", "after = 'l'");
    project.sequence(
        "S",
        activity("l", "loop", &format!("to = {PASSES}\nparallel = 3")) + &pass + &hold,
    );
    let written =
        || std::fs::read_to_string(project.path("out.csv")).map_or(0, |text| text.lines().count());
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..30 {
        let before = written();
        let running = project.start(&["run", "S", "--resume"]);
        if random.u8(..4) > 0 {
            wait_until("another row", || written() > before.min(PASSES));
        }
        std::thread::sleep(Duration::from_micros(random.u64(..40_000)));
        running.signal(if random.u8(..5) == 0 { Signal::INT } else { Signal::KILL });
    }
    project.write("released", "");
    let report = project.run("S", &["--resume"]);
    assert_eq!((&report["run_number"], &report["rows"]), (&1.into(), &(2 * PASSES).into()));
    let mut in_file: Vec<usize> =
        project.lines("out.csv")[1..].iter().map(|n| n.parse().unwrap()).collect();
    in_file.sort_unstable();
    assert_eq!(in_file, Vec::from_iter(1..=PASSES));
    let counts = project.database("target").query_row(
        "SELECT count(*), count(DISTINCT n) FROM t",
        [],
        |row| Ok([row.get::<_, u32>(0)?, row.get(1)?]),
    );
    assert_eq!(counts.unwrap(), [PASSES as u32; 2]);
}

#[test]
fn a_commit_whose_checkpoint_was_lost_is_not_repeated() {
    let project = Project::new();
    project.write("in.csv", "x\n1\n");
    project.database("target").execute_batch("CREATE TABLE t (n INTEGER)").unwrap();
    let wait =
        "[[pre]]\ntype = 'command'\ncommand = 'touch began; until [ -e go ]; do sleep 0.02; done'";
    project.job("J", [APPEND, wait].concat());
    let running = project.start(&["run", "J", "--param", "N=1"]);
    project.wait_for("began");
    // From here the history refuses the job's checkpoint, as if the process had died before it.
    let history = rusqlite::Connection::open(project.path(".restage/history.db")).unwrap();
    let refuse = "CREATE TRIGGER lose BEFORE INSERT ON steps WHEN new.place = '$job'
                  BEGIN SELECT raise(ABORT, 'lost'); END";
    history.execute_batch(refuse).unwrap();
    project.write("go", "");
    assert_eq!(running.wait(), Some(1));
    history.execute_batch("DROP TRIGGER lose").unwrap();
    assert_eq!(project.run("J", &["--resume"])["rows"], 2);
    assert_eq!(project.lines("out.csv"), ["n", "1"]);
    let rows = project.database("target").query_row("SELECT count(*) FROM t", [], |row| row.get(0));
    assert_eq!(rows, Ok(1));
}
