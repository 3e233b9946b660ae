use std::io::{Cursor, Write};

use crate::{Export, Options};

const DSX: &str = include_str!("samples/job.dsx");
const XML: &str = include_str!("samples/job.xml");
const MEMBER: &str = include_str!("samples/job.pjb");
const JSON: &str = include_str!("samples/job.json");

const JOB: &str = r##"
description = '''
Counts to "three",
in C:\Tmp'''

[parameters]
ROWS = { type = "integer", default = 3 }

[stages.make]
type = "row_generator"
rows = "#ROWS#"
columns = [{ name = "n", type = "decimal(5,1) not null", start = 1 }]

[stages.order]
type = "sort"
input = "make"
keys = ["n desc"]
"##;

fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(content).unwrap();
    archive.finish().unwrap().into_inner()
}

/// Each file's path and text.
fn translated(bytes: &[u8]) -> Result<Vec<(String, String)>, String> {
    let export = Export::parse("count.json", bytes).map_err(|error| format!("{error:#}"))?;
    let files = export.translate(&Options::default()).files;
    Ok(files.into_iter().map(|file| (file.path, file.body)).collect())
}

#[test]
fn every_format_gives_the_same_job() {
    let utf16 = [0xFEFF].into_iter().chain(DSX.encode_utf16()).flat_map(u16::to_le_bytes);
    for bytes in [
        DSX.into(),
        DSX.replace('\n', "\r\n").into(),
        utf16.collect(),
        XML.into(),
        JSON.into(),
        zipped("../../host/project/count.pjb", MEMBER.as_bytes()),
        zipped("data_intg_flow/count.json", JSON.as_bytes()),
    ] {
        assert_eq!(translated(&bytes).unwrap(), [("jobs/count.toml".into(), JOB.into())]);
    }
}

#[test]
fn the_header_names_the_code_page() {
    let text = DSX.replace("CP1252", "CP1251").replace("three", "три").replace("C:\\Tmp", "");
    let files = translated(&encoding_rs::WINDOWS_1251.encode(&text).0).unwrap();
    assert!(files[0].1.contains("три"), "{}", files[0].1);
}

#[test]
fn a_set_has_value_files_and_no_passwords() {
    let set = r#"BEGIN DSPARAMETERSETS
        BEGIN DSRECORD
        Identifier "DB"
        Parameters "CParameters"
        BEGIN DSSUBRECORD
        Name "DIR"
        END DSSUBRECORD
        BEGIN DSSUBRECORD
        Name "PW"
        Default "{iisenc}abc"
        END DSSUBRECORD
        ParamValues "test\SDIR=C:\\Sales\SPW={iisenc}def\V../live\SDIR=/srv"
        END DSRECORD
        END DSPARAMETERSETS"#;
    let files = translated(set.as_bytes()).unwrap();
    assert_eq!(
        files[0],
        ("ParameterSets/DB/test".into(), "DIR=C:\\Sales\n# PW is a secret\n".into())
    );
    assert_eq!(files[1].0, "ParameterSets/DB/_live");
    assert!(files[2].1.ends_with("PW = { type = \"secret\" }\n"), "{}", files[2].1);
}

#[test]
fn a_pipeline_becomes_a_sequence() {
    let node = |id: &str, component: &str, inputs: &str, links: &str| {
        format!(
            r#"{{ "id": "{id}", "inputs": [{{ "links": [{links}] }}], "app_data": {{ "ui_data": {{ "label": "{id} it" }},
               "pipeline_data": {{ "config": {{ "link": {{ "component_id_ref": "{component}" }} }}, "inputs": [{inputs}] }} }} }}"#
        )
    };
    let link = r#"{ "node_id_ref": "say", "app_data": { "pipeline_data": { "condition": { "expression": "params.N == 'a'" } } } }"#;
    let nodes = [
        node("say", "run-bash-script", r#"{ "name": "script", "value": "echo 'hi'" }"#, ""),
        node("end", "control-terminator", "", link),
    ];
    let pipeline = format!(
        r#"{{ "primary_pipeline": "p", "pipelines": [{{ "id": "p", "runtime_ref": "kfp", "nodes": [{}] }}] }}"#,
        nodes.join(",")
    );
    let sequence: toml_edit::DocumentMut =
        translated(pipeline.as_bytes()).unwrap()[0].1.parse().unwrap();
    assert_eq!(
        sequence["activities"]["say_it"]["command"].as_str(),
        Some(r"bash -c 'echo '\''hi'\'''")
    );
    assert_eq!(
        sequence["activities"]["end_it"]["after"]["when"].as_str(),
        Some("say_it.$ReturnValue = 0 And (N = 'a')")
    );
}

#[test]
fn what_is_cut_off_or_too_deep_is_refused() {
    let nested = (0..3).fold(DSX.as_bytes().to_vec(), |inner, _| zipped("inner.zip", &inner));
    for (bytes, said) in [
        (DSX[..DSX.find("in C:").unwrap()].into(), "line 12: the file is cut off"),
        (XML.as_bytes()[..XML.len() - 12].to_vec(), "cut off"),
        (JSON.as_bytes()[..40].to_vec(), "line 3: the file is cut off"),
        (zipped("a.pjb", MEMBER.as_bytes())[..200].to_vec(), "cut off"),
        ("BEGIN DSJOB\n".repeat(100_000).into(), "line 65: blocks are nested"),
        ("<DSExport>".repeat(100_000).into(), "elements are nested"),
        (nested, "archives are nested"),
        (b"{ \"sales\": [] }".to_vec(), "no DataStage export"),
    ] {
        let error = translated(&bytes).unwrap_err();
        assert!(error.contains(said), "{error}");
    }
}

#[test]
fn a_damaged_export_is_refused_or_gives_toml() {
    const PIECES: [&str; 10] =
        ["\\", "\\(", "\\(3)", "\"", "é", "\n", "#", "|V0S1P1", "'", "=+=+=+="];
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..3000 {
        let mut text = [DSX, DSX, XML, MEMBER, JSON][random.usize(..5)].to_owned();
        for _ in 0..random.usize(1..4) {
            let at = text.floor_char_boundary(random.usize(..text.len()));
            let end = text.floor_char_boundary(at + random.usize(..4));
            text.replace_range(at..end, PIECES[random.usize(..PIECES.len())]);
        }
        for (_, body) in translated(text.as_bytes()).unwrap_or_default() {
            body.parse::<toml_edit::DocumentMut>().unwrap();
        }
    }
}
