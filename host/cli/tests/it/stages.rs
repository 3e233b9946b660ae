//! The small stages: row_generator, funnel, head, peek and surrogate_key.

use rustix::process::Signal;

use crate::project::Project;

pub fn generator(name: &str, rows: u64, columns: &str) -> String {
    format!("[stages.{name}]\ntype = \"row_generator\"\nrows = {rows}\ncolumns = [{columns}]\n")
}

pub fn stage(name: &str, type_name: &str, keys: &str) -> String {
    format!("[stages.{name}]\ntype = \"{type_name}\"\n{keys}\n")
}

pub fn save(input: &str, path: &str) -> String {
    let name = path.replace(|letter: char| !letter.is_alphanumeric(), "");
    stage(&format!("to_{name}"), "sequential_file", &format!("input = '{input}'\npath = '{path}'"))
}

fn numbers(project: &Project, file: &str) -> Vec<i64> {
    let last = |line: &String| line.rsplit(',').next().unwrap().parse().unwrap();
    project.lines(file)[1..].iter().map(last).collect()
}

#[test]
fn cycles_count_exactly_in_every_type() {
    let project = Project::new();
    let columns = r#"
        { name = "t", type = "tinyint", start = 126 },
        { name = "f", type = "double", start = 0.1, step = 0.1 },
        { name = "w", type = "decimal(38,2)", start = 123456789012345678901234.56, step = -1 },
        { name = "at", type = "timestamp", start = "2024-02-28 23:59:59.5", step = 0.25 },
        { name = "none", type = "date", null_percent = 100 },
        "b boolean""#;
    project.job("j", generator("made", 3, columns) + &save("made", "out.csv"));
    project.run("j", &[]);
    assert_eq!(
        project.lines("out.csv")[1..],
        [
            "126,0.1,123456789012345678901234.56,2024-02-28 23:59:59.5,,false",
            "127,0.2,123456789012345678901233.56,2024-02-28 23:59:59.75,,true",
            "126,0.3,123456789012345678901232.56,2024-02-29 00:00:00,,false",
        ]
    );
}

#[test]
fn random_values_are_even_and_the_same_on_any_number_of_workers() {
    let project = Project::new();
    let die = r#"{ name = "die", type = "integer", start = 1, limit = 6, random = true }"#;
    project.job("j", generator("made", 120_000, die) + &save("made", "out.csv"));
    let [one, four] = ["1", "4"].map(|workers| {
        project.run("j", &["--workers", workers]);
        numbers(&project, "out.csv")
    });
    assert!(one == four);
    for face in 1..=6 {
        assert!(one.iter().filter(|die| **die == face).count().abs_diff(20_000) < 600);
    }
}

#[test]
fn a_recipe_that_cannot_be_followed_is_a_mistake() {
    let project = Project::new();
    let columns = r#""a", { name = "b", type = "tinyint", values = [300] },
        { name = "c", type = "integer", start = 5, limit = 1 }, { name = "d", type = "varchar", step = 2 }"#;
    project.job("j", generator("made", 3, columns));
    project.call(&["check"]).exits(2).says(&[
        "needs a type",
        "too large",
        "leads away",
        "`step` is for",
    ]);
}

#[test]
fn a_stream_that_splits_meets_again_in_a_funnel() {
    let project = Project::new();
    let job = [
        generator("made", 100_000, "'n integer'"),
        stage("some", "head", "input = 'made'\nrows = 3\nskip = 32000\nperiod = 30000"),
        stage("all", "funnel", "input = ['some', 'made']"),
        save("all", "out.csv"),
    ];
    project.job("j", job.concat());
    project.run("j", &["--workers", "4"]);
    let expected: Vec<_> = [32_000, 62_000, 92_000].into_iter().chain(0..100_000).collect();
    assert!(numbers(&project, "out.csv") == expected);
}

#[test]
fn a_funnel_refuses_columns_that_do_not_match() {
    let project = Project::new();
    let job = [
        generator("a", 1, "'n bigint'"),
        generator("b", 1, "'n double'"),
        generator("c", 1, "'n bigint', 'extra date'"),
        stage("all", "funnel", "input = ['a', 'b', 'c']"),
    ];
    project.job("j", job.concat());
    project.call(&["check"]).exits(2).says(&["no type holds both", "`c` has the column `extra`"]);
}

fn keyed(rows: u64) -> String {
    let keys = stage("keyed", "surrogate_key", "input = 'made'\ncolumn = 'k'\ncounter = 'dim'");
    generator("made", rows, "'n bigint'") + &keys
}

#[test]
fn keys_rise_and_never_repeat_across_runs_at_once_or_a_kill() {
    let project = Project::new();
    project.job("endless", keyed(1 << 60));
    let endless = project.start(&["run", "endless"]);
    let counter = || std::fs::read_to_string(project.path(".restage/counters/dim")).ok();
    let next = || counter().and_then(|text| text.trim().parse::<i64>().ok());
    crate::project::wait_until("keys", || next().is_some());
    endless.signal(Signal::KILL);
    let leased = next().unwrap();
    let names = ["a", "b", "c"];
    let runs = names.map(|name| {
        project.job(name, keyed(70_000) + &save("keyed", &format!("{name}.csv")));
        project.start(&["run", name, "--workers", "3"])
    });
    assert_eq!(runs.map(|run| run.wait()), [Some(0); 3]);
    let keys = names.map(|name| numbers(&project, &format!("{name}.csv")));
    assert!(keys.iter().all(|keys| keys.is_sorted() && keys[0] >= leased));
    assert_eq!(keys.concat().into_iter().collect::<std::collections::HashSet<_>>().len(), 210_000);
}

#[test]
fn stages_transformers_and_sequences_share_a_counter() {
    let project = Project::new();
    project.job("first", keyed(2) + &save("keyed", "first.csv"));
    let derive =
        stage("t", "transformer", "input = 'made'\ncolumns = [\"k = NextSurrogateKey('dim')\"]");
    project.job("second", generator("made", 2, "'n bigint'") + &derive + &save("t", "second.csv"));
    project.sequence(
        "third",
        r#"activities.v = { type = "variables", set = { K = { expr = "KeyMgtGetNextValueConcurrent('dim')" } } }
        activities.c = { type = "command", after = "v", command = "echo #v.K# > third.txt" }"#,
    );
    for flow in ["first", "second", "third"] {
        project.run(flow, &[]);
    }
    assert_eq!([numbers(&project, "first.csv"), numbers(&project, "second.csv")], [[1, 2], [3, 4]]);
    assert_eq!(project.read("third.txt"), "5\n");
}
