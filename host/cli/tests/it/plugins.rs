//! `restage plugin`, `restage schema`, and the example that reads a web API.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{fs, thread};

use crate::project::Project;

/// Builds a plugin of the repository, and returns its file.
pub fn build(folder: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
    let built = Project::empty().call(&["plugin", "build", folder.to_str().unwrap()]).exits(0);
    built.stdout.trim().into()
}

/// Starts a web server, and returns its host and port. `answer` is given those and a request's
/// head, and returns the status with any more headers, and the body.
pub fn serve(answer: impl Fn(&str, &str) -> (String, String) + Send + 'static) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap().to_string();
    let own = host.clone();
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let (status, body) = answer(&own, &head.join("\n"));
            let length = format!("content-length: {}\r\nconnection: close", body.len());
            write!(stream, "HTTP/1.1 {status}\r\n{length}\r\n\r\n{body}").ok();
        }
    });
    host
}

static PAGES: LazyLock<PathBuf> = LazyLock::new(|| build("examples/plugins/pages"));

fn with_pages() -> Project {
    let project = Project::new();
    fs::copy(&*PAGES, project.path("pages.wasm")).unwrap();
    project
}

#[test]
fn the_paged_source_reads_every_page_once_it_is_granted() {
    let host = serve(|host, head| match head.split(' ').nth(1).unwrap() {
        _ if !head.contains("Bearer sesame") => ("401 No".into(), "who?".into()),
        "/1" => {
            let items = r#"[{"id": 9007199254740993, "name": "Zo\u00eb"}, {"id": "x"}]"#;
            ("200 OK".into(), format!(r#"{{"items": {items}, "next": "http://{host}/moved"}}"#))
        }
        "/moved" => ("307 Moved\r\nlocation: /2".into(), String::new()),
        _ => ("200 OK".into(), r#"{"items": [{"id": 2, "name": null}], "next": null}"#.into()),
    });
    let project = with_pages();
    project.job(
        "J",
        format!(
            "[stages]\napi = {{ type = 'pages', url = 'http://{host}/1', columns = ['id bigint', 'name'] }}\n\
             out = {{ type = 'sequential_file', input = 'api', path = 'out.csv' }}\n\
             bad = {{ type = 'sequential_file', input = 'api.rejects', path = 'bad.csv' }}"
        ),
    );
    let added = project.call(&["plugin", "add", "pages.wasm"]).exits(0).says(&["None of that"]);
    assert!(added.stdout.contains("asks for env = [\"PAGES_TOKEN\"]"));
    project.fail("J", &[]).says(&["env = [\"PAGES_TOKEN\"] under [plugins.pages]"]);
    project.call(&["plugin", "add", "pages.wasm", "--grant"]).exits(0);
    project.fail("J", &[]).says(&[&format!("http = [\"{host}\"] under [plugins.pages]")]);
    project.call(&["plugin", "add", "pages.wasm", "--grant", &format!("http={host}")]).exits(0);
    project.fail("J", &[]).says(&["status 401"]);
    project.run("J", &["--env", "PAGES_TOKEN=sesame"]);
    assert_eq!(project.lines("out.csv"), ["id,name", "9007199254740993,Zoë", "2,"]);
    assert!(project.lines("bad.csv")[1].contains("column `id`"));
}

#[test]
fn adding_keeps_the_file_as_it_was_written_and_a_changed_plugin_is_refused() {
    let project = with_pages();
    let before =
        "# Ours\nname = 'shop' # for now\n\n[plugins.pages]\npath = 'old.wasm'\nread = 'a'\n";
    project.write("restage.toml", before);
    project.call(&["plugin", "add", "pages.wasm", "--grant", "read=b"]).exits(0);
    let after = project.read("restage.toml");
    assert!(after.starts_with("# Ours\nname = 'shop' # for now\n"), "{after}");
    assert!(after.contains("read = [\"a\", \"b\"]") && !after.contains("env"), "{after}");
    project.call(&["plugin", "add", "pages.wasm", "--name", "again"]).exits(2).says(&["already"]);
    assert!(project.call(&["plugin", "show", "pages"]).exits(0).stdout.contains("The first page."));

    // A custom section, with no name and nothing in it.
    project.write("pages.wasm", [fs::read(&*PAGES).unwrap(), vec![0, 1, 0]].concat());
    project.call(&["plugin", "show", "pages"]).exits(2).says(&["has changed since it was added"]);
    assert!(project.call(&["plugin", "list"]).exits(0).stdout.contains("transformer"));
}

#[test]
fn what_is_no_plugin_of_this_version_is_refused() {
    let mut later = fs::read(&*PAGES).unwrap();
    for at in 0..later.len() {
        if later[at..].starts_with(b"restage:plugin/catalog@0.1.0") {
            later[at + "restage:plugin/catalog@0.".len()] = b'9';
        }
    }
    let project = Project::new();
    for (bytes, said) in [
        (&b"id,name\n"[..], "is not a WebAssembly component"),
        (b"\0asm\x01\0\0\0", "is not a WebAssembly component"),
        (b"\0asm\x0d\0\x01\0", "no plugin for Restage"),
        (&later[..later.len() / 2], "cannot be loaded"),
        (&later, "version 0.9.0 of the plugin contract, and this Restage has 0.1.0"),
    ] {
        project.write("other.wasm", bytes);
        project.call(&["plugin", "add", "other.wasm"]).exits(2).says(&[said]);
    }
    assert!(!project.read("restage.toml").contains("other"));
}

#[test]
fn a_new_plugin_takes_its_name_and_overwrites_nothing() {
    let project = Project::empty();
    for (language, file) in
        [("rust", "src/lib.rs"), ("python", "plugin.py"), ("javascript", "plugin.js")]
    {
        let folder = format!("plugins/in_{language}");
        project.call(&["plugin", "new", &folder, "--language", language]).exits(0);
        assert!(project.read(&format!("{folder}/{file}")).contains(&format!("\"in_{language}\"")));
        assert!(project.has(&format!("{folder}/restage-sdk/wit/plugin.wit")));
        project.call(&["plugin", "new", &folder]).exits(2).says(&["is there already"]);
    }
    project.call(&["plugin", "new", "two words"]).exits(2).says(&["cannot be a plugin's name"]);
    project.call(&["plugin", "new", "sort"]).exits(2).says(&["choose another name"]);
    project.call(&["plugin", "build", "."]).exits(2).says(&["restage plugin new"]);
}

/// `check` lists the keys that it knows when it meets one that is like none of them.
#[test]
fn the_schemas_have_every_key_that_check_knows() {
    let project = Project::new();
    let compare = |kind: &str, file: &str, text: &str, pointer: &str| {
        project.write(file, text);
        let said = project.call(&["check"]).exits(2).stderr;
        let known = said.split_once("there are `").unwrap().1.lines().next().unwrap();
        project.write(file, "");
        let schema = project.call(&["schema", kind]).exits(0).json();
        let keys = &schema.pointer(pointer).unwrap()["properties"];
        known
            .split('`')
            .step_by(2)
            .for_each(|key| assert!(keys.get(key).is_some(), "{kind}: {key}"));
        if file != "restage.toml" {
            fs::remove_file(project.path(file)).unwrap();
        }
    };
    let stray = "zzzzzzzzzzzz = 1";
    let gate = "activities.a.type = 'gate'";
    compare("sequence", "sequences/S.toml", &format!("{stray}\n{gate}"), "");
    let of_gate = "/definitions/activity/allOf/2/then";
    compare("sequence", "sequences/S.toml", &format!("{gate}\nactivities.a.{stray}"), of_gate);
    compare("project", "restage.toml", stray, "");
    let of_plugin = "/properties/plugins/additionalProperties";
    compare("project", "restage.toml", &format!("[plugins.a]\npath = 'a'\n{stray}"), of_plugin);
    let stages = project.call(&["schema", "job"]).json()["definitions"]["stage"].to_string();
    assert!(stages.contains("\"memory_mb\"") && stages.contains("\"bad_rows\""));
}
