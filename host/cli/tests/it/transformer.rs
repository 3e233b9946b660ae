//! The transformer stage.

use crate::project::{Done, Project, file_job};

const NUMBERS: &str = r#"columns = ["k varchar", "n integer"]"#;
const REJECTS: &str =
    "[stages.bad]\ntype = \"sequential_file\"\ninput = \"t.rejects\"\npath = \"bad.csv\"\n";

/// A project whose job `J` takes `k,n` rows through a transformer `t`, and writes the link `last`.
fn project(rows: &str, settings: &str, last: &str) -> Project {
    let project = Project::new();
    project.write("in.csv", format!("k,n\n{rows}"));
    let stage = format!("[stages.t]\ntype = \"transformer\"\ninput = \"src\"\n{settings}\n");
    project.job("J", file_job(NUMBERS, &stage, last));
    project
}

/// The rows written, which are the same on one worker and on four.
fn output(project: &Project) -> Vec<String> {
    let [one, four] = ["1", "4"].map(|workers| {
        project.run("J", &["--workers", workers]);
        project.lines("out.csv").split_off(1)
    });
    assert!(one == four);
    one
}

/// Rows of groups of seven, over several chunks.
fn many_rows() -> (std::ops::Range<i64>, String) {
    let numbers = 0..60_000;
    (numbers.clone(), numbers.map(|n| format!("group {},{n}\n", n / 7)).collect())
}

#[test]
fn a_row_fails_only_where_it_goes() {
    let settings = r#"
        [stages.t.outputs.rest]
        otherwise = true
        columns = ["k", "r tinyint = If n <> 1 And 6 / (n - 1) > 0 Then 600 / n Else 0"]
        [stages.t.outputs.zero]
        constraint = "n = 0 Or n = 2"
        [stages.t.outputs.unread]
        constraint = "n = 3"
        columns = ["tiny tinyint = 100 * n"]
    "#;
    let project =
        project("a,0\nb,1\nc,3\nd,4\ne,6\nf,\n", &format!("{settings}{REJECTS}"), "t.rest");
    assert_eq!(output(&project), ["b,0", "e,100", "f,0"]);
    let bad = project.read("bad.csv");
    assert!(bad.contains("c,3,\"column `tiny` of `unread`: \"\"300\"\" is too large"), "{bad}");
    assert_eq!(project.lines("bad.csv").len(), 3);
}

#[test]
fn a_bad_row_names_its_place_and_value() {
    let project = project("a,1\nb,\n", r#"columns = ["n not null"]"#, "t");
    project.fail("J", &[]).says(&["in.csv", "3", "column `n`", "NULL"]);
    assert!(!project.has("out.csv"));
}

#[test]
fn row_numbers_count_one_stream() {
    let settings = r#"
        constraint = "Mod(n, 3) > 0"
        columns = ["a = @INROWNUM", "b = @OUTROWNUM", "c = $RV_[LINE NUM]", "d = Sqrt(0 * n - (Mod(n, 1000) = 1))"]
    "#;
    let (numbers, rows) = many_rows();
    let kept = numbers.filter(|n| n % 3 > 0 && n % 1000 != 1);
    let expected = kept.zip(1..).map(|(n, out)| format!("{0},{out},{0},0", n + 1));
    assert!(output(&project(&rows, &format!("{settings}{REJECTS}"), "t")).into_iter().eq(expected));
}

#[test]
fn a_bad_row_leaves_the_variables_as_they_were() {
    let settings = r#"
        variables = [
          "before = previous",
          { name = "total", type = "bigint", initial = "100", expr = "total + n" },
          "previous varchar = k",
        ]
        columns = ["before", "total tinyint", "share = 1 / n"]
    "#;
    let project = project("a,1\nb,50\nc,0\nd,2\n", &format!("{settings}{REJECTS}"), "t");
    assert_eq!(output(&project), ["\"\",101,1", "a,103,0.5"]);
    assert_eq!(project.lines("bad.csv").len(), 3);
}

#[test]
fn a_variable_that_is_tested_may_be_invalid() {
    let settings = r#"
        variables = ["day = StringToDate(k)"]
        columns = ["year = If IsValidDate(day) Then YearFromDate(day) Else n"]
    "#;
    assert_eq!(output(&project("2024-03-05,1\nsoon,2\n", settings, "t")), ["2024", "2"]);
}

#[test]
fn a_loop_is_taken_back_whole() {
    let settings = r#"
        loop_while = "@ITERATION <= n"
        loop_variables = ["path varchar(4) = path : k"]
        columns = ["path", "row = @OUTROWNUM"]
    "#;
    let project = project("a,2\nbb,3\nc,0\nd,1\n", &format!("{settings}{REJECTS}"), "t");
    assert_eq!(output(&project), ["a,1", "aa,2", "d,3"]);
    assert!(project.read("bad.csv").contains("bbbbbb"));
}

#[test]
fn a_loop_that_never_ends_fails() {
    let settings = "loop_while = \"n > 0\"\nconstraint = \"0\"\nbad_rows = \"drop\"";
    project("a,1\n", settings, "t").fail("J", &[]).says(&["1000000 passes"]);
}

const SAVING: &str = r#"
    variables = ["saved = SaveInputRecord()", "total bigint = (If saved = 1 Then 0 Else total) + Sqrt(n) * 0 + n"]
    loop_while = "LastRowInGroup(k) And @ITERATION <= saved"
    loop_variables = ["place = GetSavedInputRecord()"]
    columns = ["k", "twice integer = 2 * n", "place", "total"]
"#;

#[test]
fn saved_records_come_back_across_batches() {
    let (numbers, rows) = many_rows();
    let expected = numbers.clone().map(|n| {
        let total: i64 = (n / 7 * 7..numbers.end.min(n / 7 * 7 + 7)).sum();
        format!("group {},{},{},{total}", n / 7, 2 * n, n % 7 + 1)
    });
    assert!(output(&project(&rows, SAVING, "t")).into_iter().eq(expected));
}

#[test]
fn no_saved_record_is_lost_quietly() {
    let tolerant = format!("{SAVING}{REJECTS}");
    let some_bad = project("a,-1\na,2000000000\na,2\n", &tolerant, "t");
    assert_eq!(output(&some_bad), ["a,4,2,2000000002"]);
    assert_eq!(some_bad.lines("bad.csv").len(), 3);
    project("a,1\na,-1\nb,1\n", &tolerant, "t").fail("J", &[]).says(&["last of its group"]);
    let unfetched = r#"variables = ["saved = SaveInputRecord()"]"#;
    project("a,1\n", unfetched, "t").fail("J", &[]).says(&["never fetched"]);
}

#[test]
fn effects_reach_the_run() {
    let settings = r#"
        bad_rows = "drop"
        columns = ["x = If n = 2 Then PrintWarning('two: ' : k) Else If n = 9 Then ForceError('nine') Else k"]
    "#;
    assert_eq!(project("a,1\nb,2\n", settings, "t").run("J", &[])["warnings"], 1);
    project("a,9\n", settings, "t").fail("J", &[]).says(&["nine"]);
}

#[test]
fn every_mistake_is_shown_at_once() {
    let settings = r#"
        variables = ["total = total + n"]
        constraint = "UpCse(k) = 'A' And m > 1"
        columns = ["d = DateToString(CurrentDate(), '%Y')", "e date = n", "f = 1 +", "kk"]
    "#;
    let done = project("", settings, "t").call(&["check"]).exits(2);
    done.says(&[
        "needs a type",
        "`UpCase`",
        "`m`",
        "%yyyy",
        "cannot become a date",
        "expected a value",
        "`kk`",
    ]);
}

#[test]
fn columns_that_are_found_at_run_time_can_be_used() {
    let project = Project::new();
    project.write("in.csv", "Unit Price,QTY,DAYS\n1.15,3,x\n");
    let stage = r##"
        [parameters]
        DAYS = { type = "integer", default = 7 }
        [stages.t]
        type = "transformer"
        input = "src"
        constraint = "qty > 2"
        columns = ["*", "qty = qty + #DAYS#", "net = src.`Unit Price` * qty : src.DAYS"]
    "##;
    project.job("J", file_job("", stage, "t"));
    project.call(&["check"]).exits(0);
    project.run("J", &[]);
    assert_eq!(project.lines("out.csv"), ["Unit Price,DAYS,qty,net", "1.15,x,10,3.45x"]);
    project.job("J", file_job("", &stage.replace("#DAYS#", "DAYS"), "t"));
    project.fail("J", &[]).says(&["a column and a parameter"]);
}

#[test]
fn a_column_that_passes_keeps_its_constraints() {
    let project = Project::new();
    let table = "CREATE TABLE t (id INTEGER PRIMARY KEY, name TEXT NOT NULL); INSERT INTO t VALUES (1, 'a')";
    project.database("source").execute_batch(table).unwrap();
    let job = r#"
        [stages.src]
        type = "database"
        connection = "source"
        table = "t"
        [stages.t]
        type = "transformer"
        input = "src"
        columns = ["line = $RV_[LINE NUM]", "title = name", "id"]
        [stages.out]
        type = "database"
        input = "t"
        connection = "target"
        table = "t"
        table_action = "create"
    "#;
    project.job("J", job);
    project.run("J", &[]);
    let query = "SELECT (SELECT line FROM t) || (SELECT name FROM pragma_table_info('t') WHERE pk) \
                 || (SELECT \"notnull\" FROM pragma_table_info('t') WHERE name = 'title')";
    let found: String = project.database("target").query_row(query, [], |row| row.get(0)).unwrap();
    assert_eq!(found, "1id1");
}

#[test]
fn eval_marks_its_mistakes_and_reads_no_secret() {
    let project = Project::empty();
    project.call(&["eval", "1 + Lenn('a')"]).exits(2).says(&["^^^^", "`Len`"]);
    project.call(&["eval", "--type", "tinyint", "-100 * 2"]).exits(2).says(&["-200"]);
    let mut command = project.program("restage");
    command.env("A", "a").env("RESTAGE_SECRET_B", "b");
    let done = Done::of(command.args(["eval", "$A : GetEnvironment('RESTAGE_SECRET_B')"]));
    assert_eq!(done.exits(0).stdout, "a\n");
}
