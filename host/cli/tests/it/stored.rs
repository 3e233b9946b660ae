//! Data sets and Parquet files.

use std::fs;

use crate::project::Project;
use crate::stages::{generator, save, stage};

const VERSION_1: &[u8] = include_bytes!("fixtures/version-1.ds");
/// Written by DuckDB, with zstd: `fixtures/foreign.sql` makes it.
const FOREIGN: &[u8] = include_bytes!("fixtures/foreign.parquet");

const EDGES: [(&str, &str); 17] = [
    ("boolean", "true, false"),
    ("tinyint", "-128, 127"),
    ("smallint", "-32768, 32767"),
    ("integer", "-2147483648, 2147483647"),
    ("bigint", "-9223372036854775808, 9223372036854775807"),
    ("real", "0.1, 'NaN', '-0'"),
    ("double", "5e-324, '-Infinity'"),
    ("decimal(9,2)", "-9999999.99, 0.01"),
    ("decimal(18,0)", "999999999999999999"),
    ("decimal(38,10)", "-9999999999999999999999999999.9999999999, 1"),
    ("char(3)", "'Zoë', ''"),
    ("varchar", "'NULL', ' a, b '"),
    ("varbinary", r"'\x00ff', '\x'"),
    ("date", "'0044-03-15 BC', 'infinity', '-infinity'"),
    ("time", "'24:00:00', '00:00:00.000001'"),
    ("timestamp", "'1969-12-31 23:59:59.00025', '-infinity'"),
    ("timestamptz", "'2024-03-31 01:30:00+05:30', 'infinity'"),
];

fn every_type(rows: u64) -> String {
    let column = |(n, (ty, values))| {
        format!("{{ name = 'c{n}', type = '{ty}', values = [{values}], null_percent = 20 }},\n")
    };
    let columns: String = EDGES.into_iter().enumerate().map(column).collect();
    generator("made", rows, &(columns + "'id bigint not null'"))
}

/// The jobs `put`, which stores the rows of `made`, and `get`, which reads them into `out.csv`.
fn jobs(project: &Project, ty: &str, made: &str, put: &str, get: &str) {
    project.job("put", format!("{made}{}", stage("put", ty, &format!("input = 'made'\n{put}"))));
    project.job("get", stage("get", ty, get) + &save("get", "out.csv"));
}

fn columns(project: &Project, arguments: &[&str]) -> String {
    project
        .call(&[&["preview", "-n", "0"], arguments].concat())
        .exits(0)
        .stdout
        .lines()
        .take(2)
        .collect()
}

#[test]
fn every_type_reads_back_whatever_the_workers() {
    for (ty, file, rows, keys) in [
        ("dataset", "a.ds", 9_000, ""),
        ("dataset", "a.ds", 0, ""),
        ("parquet", "a.parquet", 20_000, ""),
        ("parquet", "a.parquet", 50, "compression = 'gzip'"),
        ("parquet", "a.parquet", 50, "compression = 'lz4'"),
        ("parquet", "a.parquet", 0, ""),
    ] {
        let (project, path) = (Project::new(), format!("path = '{file}'\n"));
        let made = every_type(rows) + &save("made", "made.csv");
        jobs(&project, ty, &made, &format!("{path}{keys}"), &path);
        project.run("put", &["--workers", "3"]);
        project.run("get", &["--workers", "3"]);
        assert!(project.read("out.csv") == project.read("made.csv"), "{ty} {rows} {keys}");
        assert_eq!(columns(&project, &[file]), columns(&project, &["put", "made"]));
    }
}

#[test]
fn row_groups_keep_their_order_and_their_bytes() {
    let (project, path) = (Project::new(), "path = 'a.parquet'");
    jobs(&project, "parquet", &generator("made", 500_000, "'n integer'"), path, path);
    let [one, four] = ["1", "4"].map(|workers| {
        project.run("put", &["--workers", workers]);
        fs::read(project.path("a.parquet")).unwrap()
    });
    assert!(one == four);
    project.run("get", &["--workers", "4"]);
    assert!(
        project.read("out.csv").lines().skip(1).map(|n| n.parse::<u32>().unwrap()).eq(0..500_000)
    );
}

/// The fixture is `put` run twice, the second time with compression.
#[test]
fn version_1_of_the_data_set_stays_as_it_is() {
    let project = Project::new();
    let made = generator(
        "made",
        4,
        "{ name = 'id', type = 'bigint not null', start = 300, step = 100 }, { name = 'name', type = 'varchar(9)', values = ['Zoë', ''], null_percent = 40 }, { name = 'f', type = 'double', step = 0.5 }, { name = 'w', type = 'decimal(38,1)', step = -1.5 }",
    );
    jobs(&project, "dataset", &made, "path = 'new.ds'", "path = 'old.ds'");
    project.write("old.ds", VERSION_1);
    project.run("get", &[]);
    let rows = "300,,0,0.0\n400,,0.5,-1.5\n500,Zoë,1,-3.0\n600,,1.5,-4.5\n";
    assert_eq!(project.read("out.csv"), format!("id,name,f,w\n{rows}{rows}"));
    project.run("put", &["--env", "APT_DS_COMPRESSION=false"]);
    assert!(VERSION_1.starts_with(&fs::read(project.path("new.ds")).unwrap()));
}

#[test]
fn a_cut_or_damaged_data_set_is_refused() {
    let project = Project::new();
    project.job("get", stage("get", "dataset", "path = 'a.ds'") + &save("get", "out.csv"));
    for at in (9..VERSION_1.len()).step_by(97).chain([VERSION_1.len() - 32]) {
        project.write("a.ds", &VERSION_1[..at]);
        project.fail("get", &[]).says(&["a.ds is cut off"]);
        let mut damaged = VERSION_1.to_vec();
        damaged[at] ^= 1;
        project.write("a.ds", damaged);
        project.fail("get", &[]).says(&["the data set a.ds is"]);
    }
    project.write("a.ds", "id,name\n");
    project.fail("get", &[]).says(&["not a Restage data set"]);
    assert!(!project.has("out.csv"));
}

#[test]
fn appended_rows_take_the_data_sets_columns_or_are_refused() {
    let project = Project::new();
    let put = |mode: &str, columns: &str| {
        let keys = format!("path = 'a.ds'\nmode = '{mode}'");
        jobs(&project, "dataset", &generator("made", 1, columns), &keys, "path = 'a.ds'");
        project.call(&["run", "put"])
    };
    put("create", "'n tinyint', 's varchar'").exits(0);
    put("create", "'n tinyint', 's varchar'").exits(1).says(&["exists already"]);
    put("append", "'s char(2)', { name = 'n', type = 'bigint', start = 7 }").exits(0);
    put("append", "'s varchar', { name = 'n', type = 'bigint', start = 700 }")
        .exits(1)
        .says(&["`n`", "700"]);
    put("append", "'n tinyint'").exits(1).says(&["no column `s`"]);
    put("append", "'n tinyint', 's varchar', 'x date'").exits(1).says(&["no column `x`"]);
    project.run("get", &[]);
    assert_eq!(project.read("out.csv"), "n,s\n0,a\n7,aa\n");
}

#[test]
fn another_tools_parquet_is_read_exactly_or_refused_by_name() {
    let project = Project::new();
    project.write("a.parquet", FOREIGN);
    let get = |columns: &str, more: &str| {
        let source = stage("get", "parquet", &format!("path = 'a*.parquet'\n{columns}"));
        project.job("get", source + &save("get", "out.csv") + more);
        project.call(&["run", "get"])
    };
    get("", "").exits(1).says(&["`tags`", "a list", "`columns`"]);
    get("columns = ['big', 'id', 'ms', 'nanos bigint']", "").exits(0);
    assert_eq!(
        project.lines("out.csv")[1..],
        [
            "18446744073709551615,00112233-4455-6677-8899-aabbccddeeff,2024-03-05 14:30:00.123,1000",
            ",,,1001"
        ]
    );
    get("columns = ['nanos']", "").exits(1).says(&["line 2", "`nanos`", "1001 nanoseconds"]);
    get("columns = ['big bigint']", &save("get.rejects", "bad.csv")).exits(0);
    assert!(project.lines("bad.csv")[1].starts_with("1,\"[\"\"18446744073709551615\"\"]\","));
    project.write("a.parquet", &FOREIGN[..FOREIGN.len() - 1]);
    get("", "").exits(1).says(&["a.parquet is cut off"]);
}
