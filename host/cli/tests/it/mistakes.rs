//! Mistakes in a project or a call are refused before anything runs.

use crate::project::{Project, activity, command, file_job};

#[test]
fn a_mistake_is_shown_in_its_line_with_the_nearest_name() {
    let project = Project::new();
    let parameters = "[parameters]\nTABLE = { default = \"t\" }\n";
    project.sequence("S", [parameters, &command("a", "touch ran #TABEL#", "")].concat());
    let expected = "\
error: unknown name `TABEL`
 --> sequences/S.toml:5:25
  |
5 | command = '''touch ran #TABEL#'''
  |                         ^^^^^
  |
  = help: did you mean `TABLE`?
";
    for verb in ["check", "run"] {
        assert_eq!(project.call(&[verb, "S"]).exits(2).stderr, expected);
    }
    assert!(!project.has("ran"));
}

#[test]
fn all_mistakes_are_shown_at_once_and_none_twice() {
    let project = Project::new();
    let middle = r#"
        [stages.t]
        type = "transformer"
        input = "src"
        columns = ["n = idd + 1"]
        [stages.odd]
        type = "transfomer"
        input = "t"
        [stages.copy]
        type = "sequential_file"
        input = "odd"
        pth = "copy.csv"
        mode = "apend"
    "#;
    project.job("J", file_job("columns = [\"id integer\"]", middle, "tt"));
    project.call(&["check"]).exits(2).says(&[
        "did you mean `id`?",
        "did you mean `transformer`?",
        "did you mean `path`?",
        "did you mean `append`?",
        "did you mean `t`?",
        "5 mistakes",
    ]);
}

#[test]
fn each_kind_of_mistake_in_a_sequence_is_named() {
    let looping = |keys: &str| activity("l", "loop", keys) + &command("b", "true", "in = 'l'");
    let cases = [
        (command("a", "true", "after = 'b'") + &command("b", "true", "after = 'a'"), "a → b → a"),
        (command("a", "true", "after = 'z'"), "unknown activity `z`"),
        (command("a", "true", "timeout = 'soon'"), "not a duration"),
        (command("a", "true", "retrys = 1"), "did you mean `retries`?"),
        (command("a", "echo #a.$ReturnVal#", ""), "did you mean `a.$ReturnValue`?"),
        (command("a", "echo $RV_[RUN NUMBR]", ""), "did you mean `$RV_[RUN NUMBER]`?"),
        (command("a", "echo #$RESTAGE_SECRET_X#", ""), "no reference reads"),
        (command("a", "true", "skip = { expr = '1 +' }"), "sequences/S.toml:4"),
        (activity("a", "job", "job = 'S'"), "in a cycle: S → S"),
        (activity("a", "job", "job = 'NEEDZ'"), "did you mean `NEEDS`?"),
        (activity("a", "job", "job = 'NEEDS'"), "needs a value for its parameter `N`"),
        (activity("a", "job", "job = 'NEEDS'\nparameters = { N = 'x' }"), "not a whole number"),
        (activity("a", "job", "job = 'NEEDS'\nparameters = { N = 1, M = 2 }"), "no parameter `M`"),
        (activity("a", "job", "job = 'X'\nproject = 'nowhere'"), "is not a project"),
        (activity("l", "loop", "list = 'a'"), "has nothing in it"),
        (looping("list = 'a'\nglob = '*'"), "exactly one of"),
        (looping("to = 3\nstep = 0"), "never reaches"),
        (looping("to = 3\nparallel = 0"), "from 1 to 1024"),
        (looping("to = 3") + &command("c", "true", "after = 'b'"), "not in the same loop"),
        ("[activities.a\n".into(), "sequences/S.toml:1"),
        (String::new(), "no activities"),
    ];
    let project = Project::new();
    let needs = "[parameters]\nN = { type = 'integer' }\n";
    project.sequence("NEEDS", [needs, &command("a", "true", "")].concat());
    for (sequence, message) in cases {
        project.sequence("S", sequence);
        project.call(&["check", "S"]).exits(2).says(&[message]);
    }
}

#[test]
fn a_bad_call_is_refused_by_name() {
    let project = Project::new();
    let parameters = "[parameters]\nDAYS = { type = 'integer' }\n\
                      MODE = { type = 'list', values = ['full'], default = 'full' }\n";
    project.sequence("S", [parameters, &command("a", "touch ran #$WHERE#", "")].concat());
    let cases: [(&[&str], &str); 8] = [
        (&[], "parameter `DAYS` has no value"),
        (&["--param", "DAYS=1.5"], "parameter `DAYS`: \"1.5\" is not a whole number"),
        (&["--param", "DAY=1"], "did you mean `DAYS`?"),
        (&["--param", "MODE=ful"], "did you mean `full`?"),
        (&["--param", "DAYS"], "takes NAME=VALUE"),
        (&["--param", "DAYS=1"], "unknown environment variable `$WHERE`"),
        (&["--skip", "b"], "no activity `b`"),
        (&["--environment", "prod"], "unknown environment `prod`"),
    ];
    for (arguments, message) in cases {
        project.call(&[&["run", "S"], arguments].concat()).exits(2).says(&[message]);
    }
    assert_eq!(project.call(&["runs", "--json"]).exits(0).stdout, "[]\n");
}

#[test]
fn a_broken_flow_stops_no_other_and_a_name_key_holds() {
    let project = Project::new();
    project.job("broken", b"\xff = [");
    project.sequence("deep/down/file", ["name = 'Named'\n", &command("a", "true", "")].concat());
    project.run("Named", &[]);
    project.call(&["run", "file"]).exits(2);
    project.sequence("Named", command("a", "true", ""));
    project
        .call(&["check"])
        .exits(2)
        .says(&["is not UTF-8", "more than one flow is named `Named`"]);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let project = Project::new();
    let text = format!("\u{feff}{}", command("a", "echo é > out", "")).replace('\n', "\r\n");
    project.sequence("UTF8", &text);
    project.sequence("UTF16", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for flow in ["UTF8", "UTF16"] {
        project.run(flow, &[]);
        assert_eq!(project.read("out"), "é\n");
    }
}

#[test]
fn a_quoted_line_gives_no_password_away() {
    let project = Project::new();
    let settings = "[connections.a]\nurl = 'postgres://u:hunter2@h/#NOPE#\n\
                    [connections.b]\npasword = 'x'\npassword = \"hunter2\n";
    project.write("restage.toml", settings);
    let done = project.call(&["check"]).exits(2).says(&["restage.toml:2", "restage.toml:5"]);
    assert!(!done.stderr.contains("hunter2"), "{}", done.stderr);
}
