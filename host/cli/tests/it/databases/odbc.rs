//! PostgreSQL through unixODBC.

use std::path::PathBuf;
use std::sync::LazyLock;

use super::*;
use crate::project::{Done, RESTAGE};
use crate::servers::programs;

static DRIVER: LazyLock<PathBuf> = LazyLock::new(|| {
    let debian = format!("/usr/lib/{}-linux-gnu/odbc/psqlodbcw.so", std::env::consts::ARCH).into();
    Some(debian).filter(|path: &PathBuf| path.exists()).unwrap_or_else(|| {
        let libraries = programs("odbcinst", [], "psqlodbc").with_file_name("lib");
        crate::project::ODBC_LIBRARY.set(libraries.join("libodbc.so.2")).unwrap();
        libraries.join("psqlodbcw.so")
    })
});

pub struct Odbc(pub Postgres);

impl Database for Odbc {
    fn url(&self) -> String {
        format!(
            "odbc:Driver={};Server=127.0.0.1;Port={};Database={};UID=test;UseDeclareFetch=1;Fetch=5000",
            DRIVER.display(),
            self.0.port,
            self.0.name
        )
    }

    #[track_caller]
    fn execute(&self, sql: &str) {
        self.0.execute(sql);
    }

    #[track_caller]
    fn rows(&self, sql: &str) -> Vec<String> {
        self.0.rows(sql)
    }
}

#[test]
fn a_long_value_among_short_ones_arrives_whole() {
    let (source, target) = (Odbc(Postgres::new()), Odbc(Postgres::new()));
    source.execute(
        "CREATE TABLE t (id int PRIMARY KEY, s text, v varchar, b bytea, u uuid);
         INSERT INTO t SELECT n, repeat('é🙂', CASE WHEN n % 2500 = 0 THEN 50000 ELSE n % 7 END), 'v', decode(repeat('00ff', n % 3000), 'hex'), gen_random_uuid()
         FROM generate_series(1, 6000) n",
    );
    let project = Project::between(&source, &target);
    project.job("J", copy_job(REPLACE));
    project.run("J", &[]);
    let digest = "SELECT md5(string_agg(t::text, '' ORDER BY id)) FROM t";
    assert_eq!(target.rows(digest), source.rows(digest));
}

#[test]
fn without_a_driver_manager_only_odbc_fails() {
    let project = Project::empty();
    project.connect("odbc:DSN=none;PWD=hunter2", "sqlite:target.db");
    project.job("J", copy_job(REPLACE));
    let done = Done::of(
        project.program(RESTAGE).args(["run", "J"]).env("RESTAGE_ODBC_LIBRARY", "libmissing.so"),
    );
    assert!(!done.exits(1).says(&["ODBC needs unixODBC"]).stderr.contains("hunter2"));
}

#[test]
fn a_number_of_more_than_38_digits_is_not_rounded() {
    let database = Odbc(Postgres::new());
    database.execute("CREATE TABLE t (n numeric(50,2))");
    let project = Project::between(&database, &database);
    project.job("J", load_job(""));
    for number in ["1.555", "1e-3"] {
        project.write("in.csv", format!("n\n{number}\n"));
        project.fail("J", &[]).says(&["more decimal places"]);
    }
    project.write("in.csv", "n\n1.550\n");
    project.run("J", &[]);
    assert_eq!(database.rows("SELECT n FROM t"), ["1.55"]);
}
