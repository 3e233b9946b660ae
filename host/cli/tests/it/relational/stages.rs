//! What each stage does at its edges, and what it says about mistakes.

use super::{rows, source, stage, target};
use crate::project::Project;

/// A job of one stage, `s`, and of files that are each a name, columns and rows.
fn project(files: &[(&str, &str, &str)], type_name: &str, settings: &str) -> Project {
    let (project, mut job) = (Project::new(), String::new());
    for (name, columns, rows) in files {
        let header: Vec<_> =
            columns.split("; ").filter_map(|column| column.split(' ').next()).collect();
        project.write(
            &format!("{name}.csv"),
            format!("{}\n{}\n", header.join(","), rows.replace(' ', "\n")),
        );
        job += &source(name, columns);
    }
    project.job("J", job + &stage("s", type_name, settings));
    project
}

#[track_caller]
fn gives(project: &Project, expected: &str) {
    project.run("J", &[]);
    assert_eq!(project.lines("s.out").join(" "), expected);
}

const ORDERS: (&str, &str, &str) = ("a", "id integer; code varchar", "1,x 2,Y 3, 4,z");
const CODES: (&str, &str, &str) =
    ("b", "code char(1); name varchar", "x,first ,null y,why x,second");
const LOOKUP: &str = "input = 'a'\nreference = 'b'\nkeys = ['code caseless']\n";

#[test]
fn a_lookup_takes_the_first_match_and_warns_once() {
    let project = project(&[ORDERS, CODES], "lookup", &format!("{LOOKUP}missing = 'drop'"));
    let done =
        project.call(&["run", "J", "--json"]).exits(0).says(&["1 row matched several rows of `b`"]);
    assert_eq!(done.json()["warnings"], 1);
    assert_eq!(rows(&project, "s"), ["1,x,first", "2,Y,why"]);
}

#[test]
fn a_missing_row_fails_or_is_rejected() {
    let lookup = |more: &str| project(&[ORDERS, CODES], "lookup", &format!("{LOOKUP}{more}"));
    lookup("").fail("J", &[]).says(&["a.csv, line 4", "`b` has no row for code NULL"]);
    lookup(&format!("missing = 'fail'\n{}", target("s.rejects")))
        .fail("J", &[])
        .says(&["has no row"]);
    let project = lookup(&format!("missing = 'reject'\n{}", target("s.rejects")));
    gives(&project, "id,code,name 1,x,first 2,Y,why");
    assert_eq!(rows(&project, "s.rejects")[0], "3,,`b` has no row for code NULL");
    assert_eq!(rows(&project, "s.rejects").len(), 2);
}

#[test]
fn a_lookup_has_several_references_and_ranges() {
    let bands = ("c", "low decimal(3,1); high bigint; name varchar", "1.5,3,mid 0,1,low");
    let more =
        "references = [{ reference = 'c', keys = ['id >= low', 'id <= high'], missing = 'drop' }]";
    let project = project(
        &[ORDERS, CODES, bands],
        "lookup",
        &format!("{LOOKUP}missing = 'continue'\n{more}"),
    );
    gives(
        &project,
        "id,code,name,low,high,name_right 1,x,first,0.0,1,low 2,Y,why,1.5,3,mid 3,,,1.5,3,mid",
    );
}

#[test]
fn keys_of_different_types_match_by_value() {
    for (left, left_rows, right, right_rows, expected) in [
        ("integer", "1,a 2,b", "decimal(5,2)", "1.00,c 2.50,d", "1.00,a,c 2.00,b, 2.50,,d"),
        ("decimal(4,1)", "1.5,a", "decimal(30,3)", "1.500,c", "1.500,a,c"),
        ("double", "0.1,a -0,b", "decimal(3,2)", "0,c 0.10,d", "0.1,a,d -0,b,c"),
        ("char(2)", "ab,a", "varchar", "abc,c ab,d", "ab,a,d abc,,c"),
        ("date", "2024-01-02,a", "timestamp", "2024-01-02T00:00:00,c", "2024-01-02 00:00:00,a,c"),
    ] {
        let (left, right) = (format!("k {left}; v varchar"), format!("j {right}; w varchar"));
        let files = [("a", &*left, left_rows), ("b", &*right, right_rows)];
        let project =
            project(&files, "join", "input = ['a', 'b']\nkeys = ['k = j']\nkind = 'full'");
        gives(&project, &format!("k,v,w {expected}"));
    }
}

#[test]
fn a_number_that_no_double_holds_matches_none() {
    let files = [("a", "k bigint", "9007199254740993 5"), ("b", "k double", "9007199254740992 5")];
    gives(&project(&files, "join", "input = ['a', 'b']\nkeys = ['k']"), "k 5");
}

#[test]
fn statistics_skip_nulls_and_take_a_declared_type() {
    let file = ("a", "k varchar; x decimal(5,2)", "a,1.00 A,2.01 a, b,5 c,");
    let columns = "'m decimal(5,2) = avg(x)', 'v decimal(9,6) = variance(x)', 'd = stddev_pop(x)', 'r = range(x)'";
    let project = project(
        &[file],
        "aggregator",
        &format!("input = 'a'\nkeys = ['k caseless']\ncolumns = [{columns}]"),
    );
    gives(&project, "k,m,v,d,r a,1.51,0.510050,0.505,1.01 b,5.00,,0,0.00 c,,,,");
}

#[test]
fn a_sum_that_does_not_fit_is_a_bad_row() {
    let sum = |ty: &str, rows: &str, more: &str| {
        let settings = format!("input = 'a'\nkeys = ['k']\ncolumns = ['total = sum(x)']\n{more}");
        project(&[("a", &format!("k varchar; x {ty}"), rows)], "aggregator", &settings)
    };
    let rows = "a,9223372036854775807 a,1 b,2";
    sum("bigint", rows, "").fail("J", &[]).says(&[
        "total",
        "9223372036854775808",
        "too large for bigint",
    ]);
    gives(&sum("bigint", rows, &target("s.rejects")), "k,total b,2");
    let nines = "9".repeat(38);
    let thrice = format!("a,{nines} a,{nines} a,{nines}");
    sum("decimal(38,0)", &thrice, "").fail("J", &[]).says(&["more than 38 digits"]);
    gives(
        &sum("decimal(38,0)", &format!("{thrice} a,-{nines} a,-{nines}"), ""),
        &format!("k,total a,{nines}"),
    );
}

#[test]
fn a_unique_sort_keeps_the_first_of_each_key() {
    let file = ("a", "x double; n integer", "NaN,1 0,2 -0,3 -Infinity,4 NaN,5");
    gives(
        &project(&[file], "sort", "input = 'a'\nkeys = ['x desc']\nunique = true"),
        "x,n NaN,1 0,2 -Infinity,4",
    );
}

#[test]
fn a_deleted_row_has_the_values_from_before() {
    let before = ("a", "old integer; v decimal(3,1); gone varchar", "1,1.0,x 2,2.5,x 3,,x");
    let after = ("b", "id integer; v integer; new varchar", "3,,y 1,1,y 4,4,y");
    let settings =
        "input = ['a', 'b']\nkeys = ['old = id']\nchanges = ['copy', 'delete']\ncode_column = 'c'";
    gives(
        &project(&[before, after], "change_capture", settings),
        "id,v,new,c 3,,y,0 1,1.0,y,0 2,2.5,,2",
    );
}

#[test]
fn pivots_pad_with_nulls_and_lose_no_row() {
    let wide = ("a", "k varchar; p integer; q decimal(3,1); r varchar", "a,1,2.5,x b,,3,y");
    let settings = "input = 'a'\ncolumns = ['v = p, q', 'w = r']\nindex = 'i'\nname_column = 'l'";
    gives(
        &project(&[wide], "pivot", settings),
        "k,i,l,v,w a,0,p,1.0,x a,1,q,2.5, b,0,p,,y b,1,q,3.0,",
    );
    let tall = ("a", "k varchar; v integer", "b,1 a,2 b, b,4");
    let settings = "input = 'a'\ndirection = 'vertical'\ncolumns = ['v = p, q']\nindex = 'i'";
    gives(&project(&[tall], "pivot", settings), "k,i,p,q a,0,2, b,0,1, b,1,4,");
}

#[test]
fn columns_that_are_found_at_run_time_are_checked_then() {
    let project = Project::new();
    project.write("a.csv", "k,v\nb,1\na,2\n");
    let file = "[stages.a]\ntype = 'sequential_file'\npath = 'a.csv'\n";
    project.job("J", stage("s", "sort", "input = 'a'\nkeys = ['k']") + file);
    gives(&project, "k,v a,2 b,1");
    project.write("a.csv", "key,v\n");
    project.call(&["check"]).exits(0);
    project.call(&["run", "J"]).says(&["`a` has no column `k`"]);
}

#[test]
fn a_column_that_nothing_uses_is_not_converted() {
    let file = ("a", "k integer; day date", "1,never");
    gives(&project(&[file], "aggregator", "input = 'a'\nkeys = ['k']"), "k 1");
}

#[test]
fn mistakes_are_named_before_the_job_runs() {
    for (type_name, settings, message) in [
        ("sort", "input = 'a'\nkeys = ['cod desc']", "did you mean `code`?"),
        ("sort", "input = 'a'\nkeys = []", "at least one key"),
        ("sort", "input = 'a'\nkeys = ['id caseless']", "only text has case"),
        ("sort", "input = 'a'\nkeys = ['id']\nkey_change = 'code'", "already a column `code`"),
        ("join", "input = 'a'\nkeys = ['id']", "takes two inputs"),
        ("join", "input = ['a', 'b']\nkeys = ['id = code']", "do not compare"),
        ("join", "input = ['a', 'b']\nkeys = ['code < code']", "a `lookup` matches ranges"),
        ("lookup", "input = 'a'\nkeys = ['code']", "`reference` is missing"),
        ("aggregator", "input = 'a'\ncolumns = ['n = sum(code)']", "takes numbers"),
        ("aggregator", "input = 'a'\ncolumns = ['n = summ(id)']", "did you mean `sum`?"),
        ("aggregator", "input = 'a'\ncolumns = ['n = sum(id * 2)']", "in a transformer"),
        ("pivot", "input = 'a'\ncolumns = ['v = id, code']", "do not fit one type"),
    ] {
        project(&[ORDERS, CODES], type_name, settings).call(&["check"]).exits(2).says(&[message]);
    }
}
