//! A job's targets change together or not at all, and never twice.

use rustix::process::Signal;

use super::*;
use crate::project::wait_until;

#[test]
fn targets_on_one_database_share_a_transaction_in_file_order() {
    on_each(|project, database| {
        database.execute("CREATE TABLE log (n integer, event text)");
        let log = |event: &str| format!("INSERT INTO log SELECT count(*), '{event}' FROM log");
        let target = |name: &str, before: &str, after: &str| {
            let keys = format!(
                "table = 't'\nbefore_sql = \"{}; {before}\"\nafter_sql = \"{}; {after}\"",
                log(name),
                log("after")
            );
            into_database(name, &keys)
        };
        project.write("in.csv", "n\n1\n");
        let first = target("z", "CREATE TABLE t (n integer)", "UPDATE t SET n = n * 10");
        project.job(
            "J",
            from_file()
                + &first
                + &target("a", "", "SELECT missing FROM t")
                + &into_file("out", "src"),
        );
        project.fail("J", &[]).says(&["`a`", "after_sql", "missing"]);
        assert_eq!(
            (database.rows("SELECT count(*) FROM log"), project.has("out.csv")),
            (vec!["0".into()], false)
        );

        project.job("J", from_file() + &first + &target("a", "COMMIT", ""));
        project.fail("J", &[]).says(&["`before_sql` cannot COMMIT"]);
        project.job("J", from_file() + &first + &target("a", "", ""));
        project.run("J", &[]);
        assert_eq!(database.rows("SELECT event FROM log ORDER BY n"), ["z", "after", "a", "after"]);
        assert_eq!(database.rows("SELECT n FROM t ORDER BY n"), ["1", "10"]);
    });
}

#[test]
fn a_job_may_read_the_table_that_it_writes() {
    on_each(|project, database| {
        database.execute(&format!("CREATE TABLE t (n integer); INSERT INTO t {}", numbers(50_000)));
        for (action, count) in [("append", "100000"), ("truncate", "100000"), ("replace", "100000")]
        {
            project.job("J", copy_job(&format!("table_action = '{action}'")));
            project.run("J", &[]);
            assert_eq!(database.rows("SELECT count(*) FROM t"), [count]);
        }
    });
}

#[test]
fn a_deferred_constraint_fails_before_any_database_commits() {
    on_each(|project, database| {
        let other = Sqlite::new();
        project.connect(&other.url(), &database.url());
        database.execute(
            "CREATE TABLE parent (n integer PRIMARY KEY);
             CREATE TABLE t (n integer REFERENCES parent DEFERRABLE INITIALLY DEFERRED)",
        );
        project.write("in.csv", "n\n1\n");
        let first = stage(
            "first",
            "database",
            &format!("input = 'src'\nconnection = 'source'\ntable = 'u'\n{REPLACE}"),
        );
        project.job("J", first + &load_job(""));
        project.fail("J", &[]).says(&["23503"]);
        assert_eq!(other.rows("SELECT count(*) FROM sqlite_schema"), ["0"]);
    });
}

fn parallel_loop(jobs: &str) -> String {
    format!(
        "[activities.each]\ntype = 'loop'\nlist = '{jobs}'\nparallel = 8\n\
         [activities.there]\ntype = 'job'\nin = 'each'\njob = 'THERE'\n\
         [activities.back]\ntype = 'job'\nin = 'each'\njob = 'BACK'\n"
    )
}

#[test]
fn parallel_jobs_take_turns_at_sqlite_files_in_both_directions() {
    let (one, other) = (Sqlite::new(), Sqlite::new());
    for database in [&one, &other] {
        database.execute(&format!(
            "CREATE TABLE t AS SELECT n, zeroblob(200) AS b FROM ({})",
            numbers(20_000)
        ));
    }
    let project = Project::between(&one, &other);
    let job = from_database("table = 't'")
        + &into_database("dst", "table = 'u'\ntable_action = 'create'");
    project.job("THERE", &job);
    project.job(
        "BACK",
        job.replace("'source'", "'x'").replace("'target'", "'source'").replace("'x'", "'target'"),
    );
    project.sequence("S", parallel_loop("a, b, c"));
    project.run("S", &[]);
    for database in [&one, &other] {
        assert_eq!(database.rows("SELECT count(*) FROM u"), ["60000"]);
    }
}

#[test]
fn parallel_jobs_take_turns_at_one_new_sqlite_file() {
    let database = Sqlite::new();
    let project = Project::between(&database, &database);
    project.write("in.csv", "n\n1\n2\n");
    project.job("THERE", load_job("table_action = 'create'"));
    project.job("BACK", load_job("table_action = 'create'"));
    project.sequence("S", parallel_loop("a, b, c, d, e, f, g, h"));
    project.run("S", &[]);
    assert_eq!(database.rows("SELECT count(*) FROM t"), ["32"]);
    assert_eq!(database.rows("SELECT name FROM sqlite_schema"), ["t"]);
}

#[test]
fn a_kill_after_the_commit_never_appends_twice() {
    on_each(|project, database| {
        database.execute("CREATE TABLE t (n integer)");
        project.write("in.csv", "n\n1\n");
        // Files are published after the commit, and an append waits for its file's lock.
        project.write("out.csv", "n\n");
        let file = std::fs::File::open(project.path("out.csv")).unwrap();
        file.lock().unwrap();
        project.job("J", load_job("") + &into_file("out", "src") + "mode = 'append'");
        let run = project.start(&["run", "J"]);
        wait_until("the commit", || database.rows("SELECT count(*) FROM t") == ["1"]);
        run.signal(Signal::KILL);
        drop(file);
        project.run("J", &["--resume"]);
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["1"]);
        assert_eq!(project.lines("out.csv"), ["n", "1"]);
    });
}

#[test]
fn a_kill_between_two_databases_commits_is_completed() {
    on_each(|project, first| {
        let second = Sqlite::new();
        project.connect(&second.url(), &first.url());
        [first, &second].iter().for_each(|database| database.execute("CREATE TABLE t (n integer)"));
        // A reader holds up SQLite's commit.
        let reader = second.open();
        reader.execute_batch("BEGIN; SELECT * FROM t").unwrap();
        project.write("in.csv", "n\n1\n");
        let late = stage("late", "database", "input = 'src'\nconnection = 'source'\ntable = 't'");
        project.job("J", load_job("") + &late + &into_file("out", "src"));
        let run = project.start(&["run", "J"]);
        wait_until("the first commit", || first.rows("SELECT count(*) FROM t") == ["1"]);
        run.signal(Signal::KILL);
        drop(reader);

        project.write("in.csv", "n\n1\n2\n");
        project.fail("J", &["--resume"]).says(&["other rows"]);
        project.write("in.csv", "n\n1\n");
        project.run("J", &["--resume"]);
        assert_eq!([first.rows("SELECT * FROM t"), second.rows("SELECT * FROM t")], [["1"], ["1"]]);
        assert_eq!(project.lines("out.csv"), ["n", "1"]);
    });
}

#[test]
fn a_kill_before_the_commit_leaves_the_table_as_it_was() {
    on_each(|project, database| {
        database.execute("CREATE TABLE t (n text); INSERT INTO t VALUES ('old')");
        let rows =
            "command = 'echo n; seq 300000; touch sent; until [ -e go ]; do sleep 0.02; done'";
        project.job(
            "J",
            stage("src", "command", rows)
                + &into_database("dst", &format!("table = 't'\n{REPLACE}")),
        );
        let run = project.start(&["run", "J"]);
        project.wait_for("sent");
        run.signal(Signal::KILL);
        assert_eq!(database.rows("SELECT * FROM t"), ["old"]);
        project.write("go", "");
        project.run("J", &["--resume"]);
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["300000"]);
    });
}

#[test]
fn a_timeout_stops_a_statement_and_a_wait_for_a_lock() {
    let endless =
        "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n FROM s) SELECT count(*) FROM s";
    on_each(|project, database| {
        project.write("in.csv", "n\n1\n");
        project.job("J", load_job(&format!("{REPLACE}\nafter_sql = '{endless}'\ntimeout = '1s'")));
        project.fail("J", &[]).says(&["`dst`", "timed out"]);
        // This would wait for ever if the server were still at it.
        database.execute("CREATE TABLE t (n integer)");
    });
    let database = Sqlite::new();
    let (project, holder) = (Project::between(&database, &database), database.open());
    holder.execute_batch("BEGIN EXCLUSIVE").unwrap();
    project.write("in.csv", "n\n1\n");
    project.job("J", load_job(&format!("{REPLACE}\ntimeout = '1s'")));
    project.fail("J", &[]).says(&["`dst`", "timed out"]);
}

#[test]
fn a_second_target_cannot_empty_what_the_first_wrote() {
    on_every_kind(|project, database| {
        project.write("in.csv", "n\n1\n");
        let second =
            |action| into_database("again", &format!("table = 'T'\ntable_action = '{action}'"));
        project.job("J", load_job("table_action = 'create'") + &second("replace"));
        project.fail("J", &[]).says(&["stage `again`"]);
        database.execute("CREATE TABLE t (n int)");
        project.job("J", load_job("table_action = 'truncate'") + &second("truncate"));
        project.fail("J", &[]).says(&["its rows would be lost"]);
        project.job("J", load_job("table_action = 'truncate'") + &second("append"));
        project.run("J", &[]);
        assert_eq!(database.rows("SELECT * FROM t"), ["1", "1"]);
    });
}

#[test]
fn a_file_target_cannot_replace_the_job_s_database() {
    let project = Project::new();
    project.database("source").execute_batch("CREATE TABLE t (n int)").unwrap();
    project.job(
        "J",
        from_database("table = 't'") + &into_file("out", "src").replace("out.csv", "source.db"),
    );
    project.fail("J", &[]).says(&["one of this job's databases"]);
    project.database("source").execute_batch("SELECT * FROM t").unwrap();
}
