//! The sql activity, and values in SQL.

use super::*;

fn sql_activity(name: &str, sql: &str) -> String {
    format!("[activities.{name}]\ntype = 'sql'\nconnection = 'target'\nsql = '''{sql}\n'''\n")
}

#[test]
fn the_first_row_becomes_variables() {
    on_each(|project, _| {
        let sql = "CREATE TABLE t (n integer, s text); INSERT INTO t VALUES (1, 'a;b'), (2, 'c'); SELECT * FROM t ORDER BY n";
        let say = "[activities.say]\ntype = 'command'\nafter = 'ask'\ncommand = 'echo #ask.n# #ask.s# > said'";
        project.sequence("S", sql_activity("ask", sql) + say);
        project.run("S", &[]);
        assert_eq!(project.read("said"), "1 a;b\n");
    });
}

#[test]
fn several_statements_take_effect_together() {
    on_each(|project, database| {
        database.execute("CREATE TABLE t (n integer NOT NULL); INSERT INTO t VALUES (1)");
        for (sql, reason) in [
            ("DELETE FROM t; INSERT INTO t VALUES (NULL)", "23502"),
            ("BEGIN; DELETE FROM t", "COMMIT"),
        ] {
            project.sequence("S", sql_activity("change", sql));
            project.fail("S", &[]).says(&[reason]);
            assert_eq!(database.rows("SELECT * FROM t"), ["1"]);
        }
        project.sequence("S", sql_activity("change", "BEGIN; DELETE FROM t; COMMIT; VACUUM"));
        project.run("S", &[]);
        assert_eq!(database.rows("SELECT count(*) FROM t"), ["0"]);
    });
}

#[test]
fn a_value_stays_a_value() {
    on_each(|project, database| {
        database.execute("CREATE TABLE t (said text, custom text, run integer)");
        let value = r#"d'Arc\'); DROP TABLE t; -- "#.to_owned() + "$$ ? #WHO#";
        let sql = "INSERT INTO #TABLE# /* #WHO# */ VALUES ('<#WHO#>', $RV_[CUSTOM1], $RV_[RUN NUMBER] + 1)";
        let head = "[parameters]\nWHO = { type = 'string' }\nTABLE = { type = 'string', default = 't' }\n\
                    [custom]\nCUSTOM1 = \"it's\"\n";
        project.sequence("S", head.to_owned() + &sql_activity("note", sql));
        project.run("S", &["--param", &format!("WHO={value}")]);
        assert_eq!(database.rows("SELECT * FROM t"), [format!("<{value}>|it's|2")]);
        project.fail("S", &["--param", "WHO=x", "--param", "TABLE=t --"]).says(&["`TABLE`"]);
    });
}

#[test]
fn a_loop_s_passes_share_connections_but_no_state() {
    let database = Postgres::new();
    database.execute("CREATE TABLE t (pid int, zone text)");
    let project = Project::between(&database, &database);
    let each = "[activities.each]\ntype = 'loop'\nconnection = 'target'\nsql = 'SELECT generate_series(1, 20)'\n";
    let sql = "INSERT INTO t VALUES (pg_backend_pid(), current_setting('TimeZone'));
               SET TimeZone = 'UTC'; CREATE TEMP TABLE scratch (n int)";
    project.sequence("S", each.to_owned() + &sql_activity("pass", sql) + "in = 'each'");
    project.run("S", &[]);
    let passes = "SELECT count(*), count(DISTINCT pid) < 10, count(DISTINCT zone) FROM t";
    assert_eq!(database.rows(passes), ["20|t|1"]);
}

#[test]
fn statements_are_logged_at_debug_level_without_their_secrets() {
    let project = Project::new();
    let head = "[parameters]\nKEY = { type = 'secret' }\n";
    project.sequence(
        "S",
        head.to_owned()
            + &sql_activity("make", "CREATE TABLE IF NOT EXISTS t AS SELECT '#KEY#' AS k"),
    );
    for (options, is_shown) in [
        (["--env", "CC_MSG_LEVEL=3"], false),
        (["--env", "CC_MSG_LEVEL=2"], true),
        (["--trace", "content"], true),
    ] {
        let log = project
            .call(&[&["run", "S", "--param", "KEY=hun'ter2"][..], &options].concat())
            .exits(0)
            .stderr;
        assert!(log.contains("CREATE TABLE") == is_shown && !log.contains("ter2"), "{log}");
    }
}
