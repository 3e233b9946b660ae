//! Logging in to PostgreSQL.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;
use crate::project::{Done, RESTAGE};
use crate::servers::{Server, programs};

const PASSWORD: &str = "p@ss/w%rd!";

/// Runs a query through this URL, and prints its one value.
fn ask(project: &Project, url: &str, environment: &[(&str, &str)], sql: &str) -> Done {
    project.connect(url, url);
    project.job("J", from_database(&format!("sql = '{sql}'")) + &into_file("out", "src"));
    let mut command = project.program(RESTAGE);
    let done = Done::of(
        command.args(["run", "J"]).env("HOME", project.root()).envs(environment.iter().copied()),
    );
    assert!(!done.stderr.contains("w%rd") && !done.stderr.contains("w%25rd"), "{}", done.stderr);
    let stdout = if done.code == 0 { project.lines("out.csv").remove(1) } else { String::new() };
    Done { stdout, ..done }
}

/// A server with a certificate of its own for `localhost`, and a user for each way in.
fn guarded_server() -> Server {
    let openssl = programs("openssl", [], "openssl").join("openssl");
    let server = Server::postgres(|server| {
        for name in ["server", "stranger"] {
            let request = format!(
                "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN={name} \
                 -addext subjectAltName=DNS:localhost -keyout data/{name}.key -out data/{name}.crt"
            );
            Done::of(server.command(&openssl).args(request.split_whitespace())).exits(0);
        }
        let data = server.folder.join("data");
        fs::set_permissions(data.join("server.key"), fs::Permissions::from_mode(0o600)).unwrap();
        fs::write(data.join("postgresql.auto.conf"), "ssl = on\n").unwrap();
        let rules = "host all test all trust\nhost all scram all scram-sha-256\nhost all md5 all md5\n\
                     hostssl all secure all trust\nhostnossl all plain all trust\n";
        fs::write(data.join("pg_hba.conf"), rules).unwrap();
    });
    Postgres { port: server.port, name: "postgres".into() }.execute(&format!(
        "CREATE USER secure; CREATE USER plain; CREATE USER scram PASSWORD '{PASSWORD}';
         SET password_encryption = md5; CREATE USER md5 PASSWORD '{PASSWORD}'"
    ));
    server
}

#[test]
fn passwords_and_sslmode_mean_what_they_do_in_psql() {
    let (server, project) = (guarded_server(), Project::empty());
    let port = server.port.to_string();
    let url = |login: &str, host: &str, options: &str| {
        format!("postgres://{login}@{host}:{port}/postgres?{options}")
    };
    let who = |url: &str, environment: &[_]| ask(&project, url, environment, "SELECT current_user");
    for user in ["scram", "md5"] {
        assert_eq!(
            who(&url(&format!("{user}:{PASSWORD}"), "127.0.0.1", ""), &[]).exits(0).stdout,
            user
        );
    }
    who(&url(&format!("scram:{PASSWORD}x"), "127.0.0.1", ""), &[])
        .exits(1)
        .says(&["28P01", "`source`"]);
    who(&url("scram", "127.0.0.1", ""), &[]).exits(1).says(&["wants a password"]);
    let variables = [
        ("PGHOST", "127.0.0.1"),
        ("PGPORT", &port),
        ("PGUSER", "scram"),
        ("PGDATABASE", "postgres"),
        ("PGPASSWORD", PASSWORD),
    ];
    assert_eq!(who("postgres://", &variables).exits(0).stdout, "scram");
    project.write(".pgpass", format!("*:*:*:md5:{PASSWORD}\n"));
    who(&url("md5", "127.0.0.1", ""), &[]).exits(0);

    let trusting = |mode: &str, name: &str| {
        format!("sslmode={mode}&sslrootcert={}/data/{name}.crt", server.folder.display())
    };
    for (user, host, options, encrypted) in [
        ("test", "127.0.0.1", String::new(), Some("true")),
        ("plain", "127.0.0.1", String::new(), Some("false")),
        ("test", "127.0.0.1", "sslmode=allow".into(), Some("false")),
        ("secure", "127.0.0.1", "sslmode=allow".into(), Some("true")),
        ("secure", "127.0.0.1", "sslmode=disable".into(), None),
        ("test", "127.0.0.1", "sslmode=require".into(), Some("true")),
        ("test", "127.0.0.1", trusting("require", "stranger"), None),
        ("test", "127.0.0.1", trusting("verify-ca", "server"), Some("true")),
        ("test", "127.0.0.1", trusting("verify-full", "server"), None),
        ("test", "localhost", trusting("verify-full", "server"), Some("true")),
        ("test", "localhost", "sslmode=verify-full".into(), None),
    ] {
        let done = ask(
            &project,
            &url(user, host, &options),
            &[],
            "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
        );
        assert_eq!(
            (done.code == 0).then_some(done.stdout.as_str()),
            encrypted,
            "{user} {options}: {}",
            done.stderr
        );
    }

    project.connect(
        &url("test", "127.0.0.1", "sslmode=require"),
        &url("test", "127.0.0.1", "sslmode=require"),
    );
    let rows = from_database("sql = 'SELECT n, md5(n::text) FROM generate_series(1, 200000) n'");
    project.job("J", rows + &into_database("dst", &format!("table = 't'\n{REPLACE}")));
    project.run("J", &[]);
    let database = Postgres { port: server.port, name: "postgres".into() };
    assert_eq!(database.rows("SELECT count(*) FROM t WHERE md5 = md5(n::text)"), ["200000"]);
}

#[test]
fn a_server_that_is_silent_absent_or_without_tls_fails_the_job() {
    let project = Project::empty();
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://test@{}/db?connect_timeout=1", silent.local_addr().unwrap());
    ask(&project, &url, &[], "SELECT 1").exits(1).says(&["did not answer in time"]);
    drop(silent);
    ask(&project, &url, &[], "SELECT 1").exits(1).says(&["cannot connect to 127.0.0.1"]);
    ask(&project, &Postgres::new().url(), &[("PGSSLMODE", "require")], "SELECT 1")
        .exits(1)
        .says(&["no TLS"]);
    ask(&project, "sqlite:absent.db", &[], "SELECT 1").exits(1).says(&["absent.db"]);
    assert!(!project.has("absent.db"));
}
