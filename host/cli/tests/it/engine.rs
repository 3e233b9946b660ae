//! Rows through stages: order, bad rows, and stopping.

use crate::project::{Project, file_job};

fn transformer(name: &str, input: &str, keys: &str) -> String {
    format!("[stages.{name}]\ntype = \"transformer\"\ninput = \"{input}\"\n{keys}\n")
}

fn command(name: &str, input: &str, line: &str) -> String {
    format!("[stages.{name}]\ntype = \"command\"\ninput = \"{input}\"\ncommand = '''{line}'''\n")
}

fn numbers(count: u32) -> String {
    (1..=count).fold("n\n".into(), |text, n| text + &n.to_string() + "\n")
}

const NUMBERS: &str = "columns = [\"n bigint\"]";

#[test]
fn any_chain_of_stages_gives_one_result_on_any_number_of_workers() {
    let kinds = [
        "constraint = \"Mod(n, 7) <> 3\"",
        "constraint = \"n < 9000 Or n > 70000\"",
        "columns = [\"n\", \"x bigint = x + @INROWNUM\"]",
        "variables = [{ name = \"sum\", type = \"bigint\", initial = \"0\", expr = \"Mod(sum + x, 9973)\" }]\ncolumns = [\"n\", \"x = sum\"]",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    let project = Project::new();
    let rows = (0..90_000)
        .map(|n| format!("{n},{},\"{}\"\n", random.u32(..1000), "pad\n".repeat(random.usize(..9))));
    project.write("in.csv", format!("n,x,pad\n{}", rows.collect::<String>()));
    let columns = "columns = [\"n bigint\", \"x bigint\"]";
    for _ in 0..4 {
        let stages = (1..=5).map(|step| {
            let (name, input) = (
                format!("s{step}"),
                if step == 1 { "src".into() } else { format!("s{}", step - 1) },
            );
            kinds.get(random.usize(..=kinds.len())).map_or_else(
                || command(&name, &input, "cat") + columns + "\n",
                |keys| transformer(&name, &input, keys),
            )
        });
        let job = file_job(columns, &stages.collect::<String>(), "s5");
        project.job("J", &job);
        let results = ["1", "3", "8"].map(|workers| {
            (project.run("J", &["--workers", workers])["links"].clone(), project.read("out.csv"))
        });
        assert!(
            results[0].1.len() > 50_000 && results.iter().all(|result| *result == results[0]),
            "{job}"
        );
    }
}

#[test]
fn the_first_bad_row_is_the_one_reported() {
    let project = Project::new();
    project.write("in.csv", numbers(400_000));
    let divide = transformer("t", "even", "columns = [\"q = 1 / (If n >= 150000 Then 0 Else 1)\"]");
    project.job(
        "J",
        file_job(
            NUMBERS,
            &(transformer("even", "src", "constraint = \"Mod(n, 2) = 0\"") + &divide),
            "t",
        ),
    );
    for workers in ["1", "8"] {
        project.fail("J", &["--workers", workers]).says(&[
            "stage `t`",
            "in.csv, line 150001",
            "`q`",
        ]);
    }
}

#[test]
fn dropped_rows_are_logged_and_counted() {
    let project = Project::new();
    project.write("in.csv", "n,unused\n1,2\nx,2\n3,y\n");
    let source = "columns = [\"n integer\", \"unused integer\"]\nbad_rows = \"drop\"";
    project.job("J", file_job(source, &transformer("t", "src", "columns = [\"n\"]"), "t"));
    let done =
        project.call(&["run", "J", "--json"]).exits(0).says(&["in.csv, line 3", "in.csv, line 4"]);
    let report = done.json();
    assert_eq!(
        (&report["result"], &report["rows"], &report["errors"]),
        (&"Errors".into(), &1.into(), &2.into())
    );
    assert_eq!(report["links"]["src.rejects"], 2);
}

#[test]
fn a_program_that_reads_everything_first_and_names_its_own_columns_can_feed_more_stages() {
    let project = Project::new();
    project.write("in.csv", numbers(300_000));
    let stages = command("last", "src", "tail -n 2 | sed '1i\\\nm'")
        + &transformer("t", "last", "columns = [\"k = m : '!'\"]")
        + &command("again", "t", "cat");
    project.job("J", file_job("", &stages, "again"));
    project.run("J", &[]);
    assert_eq!(project.lines("out.csv"), ["k", "299999!", "300000!"]);
}

#[test]
fn a_failure_stops_the_stages_that_are_waiting() {
    let project = Project::new();
    project.write("in.csv", numbers(500_000));
    let stages = command("deaf", "src", "sleep 600")
        + "[stages.bad]\ntype = \"command\"\ncommand = \"sleep 0.3; echo no disk >&2; exit 3\"";
    project.job("J", file_job("", &stages, "src"));
    project.fail("J", &[]).says(&["stage `bad`", "status 3", "no disk"]);
    assert!(!project.has("out.csv"));
}

#[test]
fn a_stage_that_outlasts_its_timeout_fails_the_job() {
    let project = Project::new();
    project.write("in.csv", numbers(1));
    project.job(
        "J",
        file_job("", &(command("slow", "src", "sleep 600") + "timeout = \"300ms\""), "slow"),
    );
    project.fail("J", &[]).says(&["stage `slow`", "timed out"]);
}

#[test]
fn wrong_links_and_circles_are_all_found_at_once() {
    let project = Project::new();
    let stages = [
        transformer("a", "b", ""),
        transformer("b", "a", ""),
        transformer("c", "scr", ""),
        transformer("d", "src.reject", ""),
    ];
    project.job("J", file_job("", &stages.concat(), "src"));
    let done = project.call(&["check"]).exits(2);
    for text in ["a → b → a", "did you mean `src`?", "did you mean `src.rejects`?"] {
        assert!((done.stdout.clone() + &done.stderr).contains(text), "{text}: {}", done.stderr);
    }
}

#[test]
fn a_long_chain_of_stages_runs() {
    let project = Project::new();
    project.write("in.csv", numbers(2));
    let stages = (1..=400).map(|step| {
        transformer(
            &format!("s{step}"),
            &format!("s{}", step - 1),
            "columns = [\"n bigint = n + 1\"]",
        )
    });
    project.job(
        "J",
        file_job(NUMBERS, &(transformer("s0", "src", "") + &stages.collect::<String>()), "s400"),
    );
    project.run("J", &[]);
    assert_eq!(project.lines("out.csv"), ["n", "401", "402"]);
}
