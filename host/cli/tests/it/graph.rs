//! `restage graph`.

use crate::project::{Project, file_job};

const LOOPS: &str = r#"
on_failure = "alarm"
[activities.days]
type = "loop"
list = "a, b"
[activities.hours]
type = "loop"
in = "days"
from = 1
to = 24
[activities.load]
type = "command"
in = "hours"
label = "Load <b>\"one\"</b> & more than fits"
command = "true"
[activities.retry]
type = "gate"
after = { activity = "days", on = "failed" }
[activities.alarm]
type = "command"
command = "true"
"#;

#[test]
fn a_job_is_its_stages_and_links() {
    let project = Project::new();
    project.job("J", file_job("", "", "src.rejects"));
    assert_eq!(
        project.call(&["graph", "J", "--format", "mermaid"]).exits(0).stdout,
        "flowchart LR\n  n0[\"src<br>sequential_file\"]\n  n1[\"out<br>sequential_file\"]\n  n0 -.->|\"rejects\"| n1\n"
    );
}

#[test]
fn loops_nest_and_a_label_is_cut_and_stays_text() {
    let project = Project::new();
    project.sequence("S", LOOPS);
    let svg = project.call(&["graph", "S"]).exits(0).stdout;
    assert!(
        svg.contains(">Load &lt;b&gt;\"one\"&lt;/b&gt; &amp; more t</text>")
            && !svg.contains("<b>")
            && !svg.contains("NaN"),
        "{svg}"
    );
    assert_eq!((svg.matches("class=\"frame\"").count(), svg.matches("<polygon").count()), (2, 5));
    let mermaid = project.call(&["graph", "S", "--format", "mermaid"]).exits(0).stdout;
    assert!(
        mermaid.contains("\n      n2[\"Load #60;b#62;#34;one")
            && mermaid.contains("n4 -.->|\"failed\"| n5"),
        "{mermaid}"
    );
}

#[test]
fn colours_need_no_css_variables() {
    let project = Project::new();
    project.sequence("S", LOOPS);
    assert!(!project.call(&["graph", "S"]).exits(0).stdout.contains("var("));
}
