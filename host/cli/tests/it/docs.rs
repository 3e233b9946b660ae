//! Runs the examples in the manual.
//!
//! Each page has one scratch project. A block marked `file=PATH` is written there, and each
//! `$ command` of a `console` block must succeed and print what follows it; `...` is any text.

use std::fs;
use std::path::Path;

use crate::project::{Done, Project};

#[test]
fn every_example_runs_as_shown() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages
        .chain([root.join("README.md")])
        .filter(|page| page.extension().is_some_and(|e| e == "md"))
    {
        run_page(&page);
    }
}

#[test]
fn every_command_is_listed() {
    let page = include_str!("../../../../docs/command-line.md");
    let help = Project::empty().call(&["--help"]).exits(0).stdout;
    let lines = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = lines.map_while(|line| line.split_whitespace().next());
    for name in names.filter(|name| *name != "help") {
        let is_listed = [' ', '`'].iter().any(|end| page.contains(&format!("`{name}{end}")));
        assert!(is_listed, "docs/command-line.md lacks `{name}`");
    }
}

fn run_page(page: &Path) {
    let project = Project::new();
    let text = fs::read_to_string(page).unwrap();
    for block in text.split("\n```").skip(1).step_by(2) {
        let (info, body) = block.split_once('\n').unwrap_or((block, ""));
        if let Some((_, file)) = info.split_once("file=") {
            project.write(file, format!("{body}\n"));
        } else if info == "console" {
            format!("\n{body}")
                .split("\n$ ")
                .skip(1)
                .for_each(|step| run_step(&project, page, step));
        } else {
            assert_ne!(info, "toml", "{} has an example that never runs:\n{body}", page.display());
        }
    }
}

fn run_step(project: &Project, page: &Path, step: &str) {
    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
    let done = Done::of(project.program("sh").args(["-c", command]));
    let printed: Vec<_> = done.stdout.trim_end().lines().map(str::trim_end).collect();
    assert!(
        done.code == 0 && matches(shown.trim_end(), &printed.join("\n")),
        "{}: `{command}` exited {}, and printed:\n{}{}",
        page.display(),
        done.code,
        done.stdout,
        done.stderr
    );
}

fn matches(shown: &str, printed: &str) -> bool {
    let Some((start, rest)) = shown.split_once("...") else { return shown == printed };
    let Some(printed) = printed.strip_prefix(start) else { return false };
    (0..=printed.len()).filter_map(|at| printed.get(at..)).any(|tail| matches(rest, tail))
}
