//! What every kind of database can hold goes from each to each unchanged.

use super::*;

const COLUMNS: [(&str, &[&str]); 12] = [
    ("boolean", &["true", "false"]),
    ("smallint", &["-32768", "32767"]),
    ("bigint", &["-9223372036854775808", "9223372036854775807", "9007199254740993"]),
    ("real", &["0.1", "16777216", "1.2345679e-30"]),
    ("double", &["0.1", "1.7976931348623157e+308", "2.2250738585072014e-308"]),
    ("decimal(38,9)", &["-99999999999999999999999999999.999999999", "0.000000001"]),
    ("varchar", &["\"\"", "NULL", "\\N", " ", "\"a'b\\\"\"c,\r\n🙂\""]),
    ("varbinary", &["\\x", "\\x00ff5c27"]),
    ("date", &["0001-01-01", "9999-12-31"]),
    ("time", &["00:00:00", "23:59:59.999999"]),
    ("timestamp", &["1969-12-31 23:59:59.999999", "9999-12-31 00:00:00"]),
    ("timestamptz", &["2026-06-01 06:30:00.123456+00", "2100-01-01 00:00:00+00"]),
];

#[test]
fn edge_values_survive_each_pair_of_drivers() {
    let mut random = fastrand::Rng::with_seed(1);
    let row = |id| {
        COLUMNS.iter().fold(format!("{id}"), |row, (_, values)| {
            row + "," + values.get(random.usize(..=values.len())).unwrap_or(&"")
        }) + "\n"
    };
    let header: String = (0..COLUMNS.len()).map(|n| format!(",c{n}")).collect();
    let declared: Vec<_> = (0..).zip(COLUMNS).map(|(n, (ty, _))| format!("'c{n} {ty}'")).collect();
    let columns = format!("columns = ['id integer', {}]", declared.join(", "));
    let project = Project::new();
    project.write("in.csv", format!("id{header}\n{}", (0..60).map(row).collect::<String>()));
    let from_file = stage("src", "sequential_file", &format!("path = 'in.csv'\n{columns}"));
    project.job("plain", from_file.clone() + &into_file("expected", "src"));
    project.job("load", from_file + &into_database("dst", &format!("table = 't'\n{REPLACE}")));
    project.job("copy", copy_job(REPLACE));
    project.job(
        "unload",
        from_database(&format!("sql = 'SELECT * FROM t ORDER BY id'\n{columns}"))
            + &into_file("out", "src"),
    );
    project.run("plain", &[]);
    let targets = every_kind();
    for source in every_kind() {
        project.connect(&source.url(), &source.url());
        project.run("load", &[]);
        for target in &targets {
            project.connect(&source.url(), &target.url());
            project.run("copy", &[]);
            project.connect(&target.url(), &target.url());
            project.run("unload", &[]);
            assert_eq!(
                project.read("out.csv"),
                project.read("expected.csv"),
                "{} to {}",
                source.url(),
                target.url()
            );
        }
    }
}
