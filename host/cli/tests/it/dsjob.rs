//! `dsjob` and `cpdctl`, as an outside scheduler's scripts call them.

use crate::project::{Done, Project, RESTAGE, file_job, wait_until};

const SEQUENCE: &str = r#"
[parameters]
CODE = { type = "integer", default = 0 }
HOLD = { type = "path", default = "nothing" }
[activities.a]
type = "command"
command = "echo first >> steps.txt"
[activities.b]
type = "command"
after = "a"
command = "while [ -e #HOLD# ]; do sleep 0.02; done; echo RESTAGE_USER_STATUS=42; echo $REGION > region.txt; test -e mended || exit #CODE#"
"#;

/// A project, and a folder elsewhere in which the two commands are links.
struct Site {
    project: Project,
    elsewhere: Project,
}

impl Site {
    fn new() -> Site {
        let site = Site { project: Project::new(), elsewhere: Project::empty() };
        site.project.sequence("S", SEQUENCE);
        for name in ["dsjob", "cpdctl"] {
            std::os::unix::fs::symlink(RESTAGE, site.elsewhere.path(name)).unwrap();
        }
        site
    }

    #[track_caller]
    fn sh(&self, line: &str) -> Done {
        Done::of(
            self.elsewhere
                .program("sh")
                .args(["-c", line])
                .env("RESTAGE_PROJECTS", self.project.root()),
        )
    }

    #[track_caller]
    fn status(&self, job: &str) -> String {
        self.sh(&format!("./dsjob -jobinfo test {job} | head -n 1 | cut -d: -f2"))
            .stdout
            .trim()
            .into()
    }
}

#[test]
fn exit_codes_are_datastages() {
    let site = Site::new();
    assert_eq!(site.status("S"), "NOT RUNNING (99)");
    site.sh(
        "./dsjob -server x:1 -user u -password p -run -jobstatus -param '$REGION=north' test S",
    )
    .exits(1)
    .says(&["Status code = 1"]);
    assert_eq!(site.project.read("region.txt"), "north\n");
    site.sh("./dsjob -run -userstatus test S").exits(42);
    site.sh("./dsjob -run -wait -param CODE=9 test S").exits(0);
    site.sh("./dsjob -run -jobstatus -param CODE=9 test S").exits(3);
    site.sh("./dsjob -run -mode VALIDATE -jobstatus test S").exits(11);
    for (line, code) in [
        ("-run -param COED=1 test S", "-3"),
        ("-run -param CODE=x test S", "-4"),
        ("-run tset S", "-1002"),
        ("-jobinfo test T", "-1004"),
        ("-fly test S", "-9999"),
    ] {
        site.sh(&format!("./dsjob {line}")).exits(255).says(&[&format!("Status code = {code}\n")]);
    }
    assert_eq!(site.project.lines("steps.txt").len(), 4);
}

#[test]
fn a_run_outlives_the_command_and_invocations_are_apart() {
    let site = Site::new();
    site.project.write("hold", "");
    site.sh(
        "./dsjob -run -param HOLD=hold test S.east && ./dsjob -run -param HOLD=hold test S.west",
    )
    .exits(0);
    assert_eq!(site.status("S.east"), "RUNNING (0)");
    site.sh("./dsjob -stop test S.east").exits(0);
    wait_until("the stop", || site.status("S.east") == "STOPPED (97)");
    assert_eq!(site.status("S.west"), "RUNNING (0)");
    std::fs::remove_file(site.project.path("hold")).unwrap();
    wait_until("the end", || site.status("S.west") == "RUN OK (1)");
    assert_eq!(site.sh("./dsjob -linvocations test S").stdout, "S\nS.east\nS.west\n");
}

#[test]
fn restart_resumes_and_reset_keeps_the_wave_number() {
    let site = Site::new();
    site.sh("./dsjob -run -jobstatus -param CODE=9 test S").exits(3);
    assert!(site.sh("./dsjob -logsum -type FATAL -max 1 test S").stdout.contains("\tFATAL\t"));
    site.project.write("mended", "");
    site.sh("./dsjob -run -mode RESTART -jobstatus test S").exits(1);
    assert_eq!(site.project.lines("steps.txt").len(), 1);
    site.sh("./dsjob -run -mode RESET -wait test S").exits(0);
    assert_eq!(site.status("S"), "RESET (21)");
    assert!(
        site.sh("./dsjob -run -wait test S; ./dsjob -jobinfo test S")
            .stdout
            .contains("Job Wave Number\t: 2\nUser Status\t: 42\n")
    );
}

#[test]
fn reports_and_listings_have_what_scripts_look_for() {
    let site = Site::new();
    site.project.write("in.csv", "n\n1\n2\n");
    site.project.job("J", file_job("", "", "src"));
    site.sh("./dsjob -run -jobstatus test J").exits(1);
    for (line, expected) in [
        ("-lprojects", "test\n"),
        ("-ljobs test", "J\nS\n"),
        ("-lstages test J", "src\nout\n"),
        ("-llinks test J out", "src\n"),
        ("-lparams test J", "<none>\n"),
        ("-lparams test S", "CODE\nHOLD\n"),
        ("-paraminfo test S CODE | head -n 1", "Type\t: Integer (2)\n"),
        ("-linkinfo test J out src", "Link Row Count\t: 2\n"),
        (
            "-report test J DETAIL | tail -n 3",
            "   Job status=1 (Finished OK)\n      Stage: src\n         Link: src, 2 rows\n",
        ),
        (
            "-logdetail test J 1 | sed 2d",
            "Event Id: 1\nType\t: STARTED\nMessage\t:\n\tJ: run 1 started\n",
        ),
    ] {
        assert_eq!(site.sh(&format!("./dsjob {line}")).stdout, expected, "{line}");
    }
}

#[test]
fn cpdctl_waits_and_exits_as_cloud_pak_does() {
    let site = Site::new();
    let run = "./cpdctl dsjob run --project test --job 'S.DataStage job'";
    let done = site.sh(&format!("{run} --wait 300 --param CODE=0 --env '$REGION=south'")).exits(0);
    assert!(done.stdout.contains("run 1 started") && site.project.read("region.txt") == "south\n");
    site.sh(&format!("{run} --wait -1 --param CODE=9")).exits(4);
    site.sh(&format!("ENABLE_IIS_EXITCODE=1 {run} --wait -1")).exits(1);
    site.sh(&format!("ENABLE_CUSTOM_EXITCODE=1 {run} --param COED=9")).exits(254).says(&["CODE"]);
    site.project.write("hold", "");
    site.sh(&format!("{run} --wait 1 --param HOLD=hold")).exits(255);
    std::fs::remove_file(site.project.path("hold")).unwrap();
    wait_until("the run to end by itself", || site.status("S") == "RUN OK (1)");
}
