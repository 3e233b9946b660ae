//! Files that are fixed-width, JSON Lines, encoded, compressed, or described by a schema file.

use crate::files::{REJECTS, copied, copying, refused};
use crate::project::{Done, Project, file_job};

const FIXED: &str = r#"format = "fixed"
    columns = [{ name = "name", width = 4 }, { name = "n", type = "integer", width = 2 }]
"#;
const MAINFRAME: &str = r#"format = "fixed"
    encoding = "ibm037"
    columns = [
        "name char(4)",
        { name = "owed", type = "decimal(5,2)", format = "packed" },
        { name = "paid", type = "decimal(3,1)", format = "zoned" },
        { name = "n", type = "smallint", format = "binary" },
    ]
"#;

#[track_caller]
fn written(content: &str, source: &str, target: &str) -> Vec<u8> {
    let project = copying(content, source, target);
    project.run("J", &[]);
    std::fs::read(project.path("out.csv")).unwrap()
}

#[test]
fn widths_count_characters_or_bytes() {
    let bytes = format!("{FIXED}widths_in = 'bytes'");
    assert_eq!(copied("Zoë 42\r\n\n     7", FIXED, ""), "name,n\nZoë,42\n,7\n");
    assert_eq!(copied("NAME N\nZoë42\n", &bytes, ""), "name,n\nZoë,42\n");
    refused("Zoë42\n", FIXED, "", &["line 1", "5 characters, not 6", "widths_in"]);
    refused("Zoë 42\n", &bytes, "", &["line 1", "7 bytes, not 6"]);
    assert_eq!(copied("name,n\nZoë,7\n", "", FIXED), "namen \nZoë  7\n");
    assert_eq!(copied("name,n\nZoë,7\n", "", &format!("{bytes}\nheader = false")), "Zoë 7\n");
    refused("name,n\nZoë,100\n", "", FIXED, &["line 2", "`n`", "width of 2"]);
}

#[test]
fn records_without_line_ends_are_read_across_blocks() {
    let project = copying("Zoë 42é    7".repeat(50_000), &format!("{FIXED}line_end = ''"), "");
    project.run("J", &[]);
    assert!(project.read("out.csv") == format!("name,n\n{}", "Zoë,42\né,7\n".repeat(50_000)));
}

#[test]
fn mainframe_records_are_read_and_written() {
    let records = b"\xe9\x96\x53\x40\x01\x25\x5d\xf0\xf1\xc5\xff\xfe\xc1\x40\x40\x40\x40\x40\x40\xf1\xf0\xd0\x00\x25".repeat(30_000);
    let text = format!("name,owed,paid,n\n{}", "Zoë,-12.55,1.5,-2\nA,,-10.0,37\n".repeat(30_000));
    assert!(copied(&records, MAINFRAME, "") == text);
    assert!(written(&text, "", MAINFRAME) == records);
    refused(&records[..20], MAINFRAME, "", &["line 2", "8 bytes, not 12"]);
    refused(
        b"\xc1\x40\x40\x40\x0a\x25\x5d\xf0\xf1\xc5\0\0",
        MAINFRAME,
        "",
        &["`owed`", "0A 25 5D"],
    );
}

#[test]
fn json_lines_keep_every_digit() {
    let lines = "{\"k\":90071992547409931,\"s\":\"\\u00e9\\n\",\"o\":{\"f\": 1.10}}\r\n\n{\"s\":\"\",\"k\":null,\"t\":true}";
    let expected = "k,s,o,t\n90071992547409931,\"é\n\",\"{\"\"f\"\": 1.10}\",\n,\"\",,true\n";
    assert_eq!(copied(lines, "format = 'jsonl'", ""), expected);

    let typed = "columns = ['n decimal(5,2)', 'x double', 's', 'b boolean', 'd date']\n";
    let lines = "{\"n\":1.10,\"x\":\"NaN\",\"s\":\"a\\\"\\t\",\"b\":true,\"d\":\"2024-03-05\"}\n{\"n\":null,\"x\":0.5,\"s\":\"\",\"b\":null,\"d\":null}\n";
    assert_eq!(copied(lines, &format!("{typed}format = 'jsonl'"), "format = 'jsonl'"), lines);
}

#[test]
fn a_line_that_is_no_fitting_object_is_a_bad_row() {
    let lines = format!(
        "{}[1]\n{{\"a\":1,\"a\":2}}\n{{\"a\":\n{{\"a\":1,\"late\":2}}\n",
        "{\"a\":1}\n".repeat(40_000)
    );
    let project = copying(lines, "format = 'jsonl'", REJECTS);
    project.run("J", &[]);
    assert_eq!(project.lines("out.csv").len(), 40_001);
    let bad = project.lines("bad.csv");
    for (row, cause) in ["one JSON object", "twice", "one JSON object", "`late`"].iter().enumerate()
    {
        assert!(
            bad[row + 1].starts_with(&(40_001 + row).to_string()) && bad[row + 1].contains(cause),
            "{bad:?}"
        );
    }
}

#[test]
fn damaged_records_are_rows_or_rejects() {
    let mut random = fastrand::Rng::with_seed(1);
    let object = "{\"a\":-1.5e1,\"b\":\"é\\u00e9\\\"\",\"c\":[{}]}\n".as_bytes();
    let stored = b"\xe9\x96\x53\x40\x01\x25\x5d\xf0\xf1\xc5\xff\xfe";
    let json = "format = 'jsonl'\ncolumns = ['a integer', 'b', 'c']";
    for (record, keys) in [(object, json), ("Zoë 42\n".as_bytes(), FIXED), (stored, MAINFRAME)] {
        let mut text = Vec::new();
        for _ in 0..30_000 {
            text.extend(record);
            let at = text.len() - 2 - random.usize(..record.len() - 1);
            text[at] = if random.bool() {
                random.u8(b' '..)
            } else {
                record[random.usize(..record.len() - 1)]
            };
        }
        let project = copying(text, keys, REJECTS);
        assert_eq!(project.run("J", &[])["rows"], 30_000);
    }
}

#[test]
fn text_is_transcoded_and_never_replaced() {
    assert_eq!(copied(b"a\nZo\xeb \x80\n", "encoding = 'windows-1252'", ""), "a\nZoë €\n");
    assert_eq!(
        copied(b"\x81\x6b\x82\x15\xf1\x6b\xf2\x15", "encoding = 'ibm1047'", ""),
        "a,b\n1,2\n"
    );
    assert_eq!(written("a\né\n", "", "encoding = 'utf-16'"), b"\xff\xfea\0\n\0\xe9\0\n\0");
    refused(b"a\nx\n\x81\n", "encoding = 'shift_jis'", "", &["in.csv", "line 3"]);
    refused("a\né\n東京\n", "", "encoding = 'latin1'", &["line 3", "`a`", "東京"]);
}

#[test]
fn an_append_keeps_the_encoding_of_the_file() {
    let project = copying("a\né\n", "", "mode = 'append'");
    project.write("out.csv", b"\xff\xfea\0\n\0x\0");
    project.run("J", &[]);
    assert_eq!(
        std::fs::read(project.path("out.csv")).unwrap(),
        b"\xff\xfea\0\n\0x\0\n\0\xe9\0\n\0"
    );
}

#[test]
fn compressed_files_are_read_written_and_appended_to() {
    let project = Project::new();
    let shell = |script: &str| Done::of(project.program("sh").args(["-c", script])).exits(0).stdout;
    let job = |from, to, mode| {
        file_job("", "", "src").replace("in.csv", from).replace("out.csv", to) + mode
    };
    let rows: String = (0..100_000).map(|n| format!("{n},x\n")).collect();
    project.write("in.csv", format!("a,b\n{rows}"));
    shell("gzip in.csv; printf 'a,b\n0,y' | gzip > out.csv.gz");
    project.job("A", job("in.csv.gz", "middle.csv.zst", ""));
    project.job("B", job("middle.csv.zst", "out.csv.gz", "mode = 'append'"));
    for flow in ["A", "B", "B"] {
        project.run(flow, &[]);
    }
    assert!(shell("gzip -dc out.csv.gz") == format!("a,b\n0,y\n{rows}{rows}"));

    let whole = std::fs::read(project.path("in.csv.gz")).unwrap();
    project.write("in.csv.gz", &whole[..whole.len() - 9]);
    project.fail("A", &[]).says(&["cannot read in.csv.gz"]);
}

#[test]
fn a_schema_file_describes_a_source_or_a_target() {
    let keys = "schema_file = 'orders.schema'\nheader = false\n";
    let project = copying("1||-|03/05/2024\n", keys, "");
    project.write(
        "orders.schema",
        "record {delim='|', null_field='-'} (id: int32; code: string[max=3];\n\
         price: nullable decimal[9,2]; day: date {date_format='%dd/%mm/%yyyy'};)",
    );
    project.run("J", &[]);
    assert_eq!(project.read("out.csv"), "id,code,price,day\n1,\"\",,2024-05-03\n");
    project.job("J", file_job(keys, "", "src") + keys + "delimiter = ';'");
    project.run("J", &[]);
    assert_eq!(project.read("out.csv"), "1;\"\";-;03/05/2024\n");
    project.write("orders.schema", "record (\nid: int32 {prefix=2};)");
    project.fail("J", &[]).says(&["orders.schema, line 2", "prefix"]);
}

#[test]
fn a_comma_in_a_json_string_is_not_guessed_at() {
    let keys = "format = 'jsonl'\ncolumns = ['n decimal(9,3)']";
    assert_eq!(copied("{\"n\":1.234}\n{\"n\":\"1,5\"}\n", keys, ""), "n\n1.234\n1.500\n");
    refused("{\"n\":\"1,5\"}\n{\"n\":\"1,234\"}\n", keys, "", &["line 2", "`format`"]);
}

#[test]
fn objects_with_none_of_the_columns_are_warned_of() {
    let project = copying("{\"data\":{\"id\":1}}\n", "format = 'jsonl'\ncolumns = ['id']", "");
    project.call(&["run", "J"]).exits(0).says(&["none of the `columns`", "`data`"]);
}

#[test]
fn a_comment_in_a_schema_file_ends_with_any_line_end() {
    for end in ["\n", "\r\n", "\r"] {
        let project = copying("a\n1\n", "schema_file = 'in.schema'", "");
        project.write("in.schema", format!("// One column{end}record (a: int32;){end}"));
        project.run("J", &[]);
        assert_eq!(project.read("out.csv"), "a\n1\n");
    }
}
