//! Imported sequences take the paths that DataStage's would.

use super::dsx::Design;
use super::{complete, copying};

impl Design {
    /// An activity that adds a line to `log`, and then exits with a status.
    fn logging(self, name: &str, text: &str, status: u8) -> Design {
        self.stage(
            name,
            "CExecCommandActivity",
            &[&format!("Path=echo {text} >> log; exit {status}")],
        )
    }

    fn then(self, from: &str, to: &str, trigger: &[&str]) -> Design {
        self.link(&format!("{from} link {to}"), &[], trigger, &[])
    }
}

#[test]
fn a_failure_goes_to_the_handler_only_where_aborts_are_handled() {
    for (options, code, log) in [
        ("JobSeqCodeGenOpts=handleaborts", 1, "first\nfirst\n"),
        ("JobSeqCodeGenOpts=", 0, "first\nnext\n"),
    ] {
        let sequence = Design::sequence("flow", &[options])
            .logging("first", "first", 3)
            .logging("next", "next", 0)
            .stage("handler", "CExceptionHandler", &[])
            .logging("told", "#handler.$ErrSource#", 0)
            .then("first", "next", &["ConditionType=6", "TriggerExpression=first.$ReturnValue > 1"])
            .then("handler", "told", &[]);
        let project = complete(&[sequence], &[]);
        project.call(&["run", "flow"]).exits(code);
        assert_eq!(project.read("log"), log);
    }
}

#[test]
fn a_loop_ends_with_the_pass_that_misses_its_end() {
    let sequence = Design::sequence(
        "flow",
        &["JobSeqCodeGenOpts=handleaborts", "Parameters:Name=LAST;Default=9"],
    )
    .stage("start", "CStartLoopActivity", &["LoopType=0", "NumericLoopStart=1", "NumericLoopEnd=3"])
    .logging("body", "#start.$Counter#", 0)
    .stage("end", "CEndLoopActivity", &[])
    .logging("after", "done", 0)
    .then("start", "body", &[])
    .then("body", "end", &["ConditionType=6", "TriggerExpression=start.$Counter < LAST"])
    .link("end again start", &[], &[], &["LinkType=4"])
    .then("end", "after", &[]);
    let project = complete(&[sequence], &[]);
    project.run("flow", &[]);
    project.run("flow", &["--param", "LAST=2"]);
    assert_eq!(project.lines("log"), ["1", "2", "3", "done", "1", "2"]);
}

#[test]
fn variables_counters_and_routines_reach_a_job() {
    let job =
        copying("load", &["Parameters:Name=BATCH", "BeforeSubr=DSU.ExecSH\\echo #BATCH# > in.csv"]);
    let variables = [
        "Variables:Name=id;Description=KeyMgtGetNextValueConcurrent('batch')",
        "Variables:Name=show;Description='cat out.csv' : ' >> log'",
    ];
    let sequence = Design::sequence("flow", &["JobSeqCodeGenOpts=handleaborts"])
        .stage("vars", "CUserVarsActivity", &variables)
        .stage(
            "run",
            "CJobActivity",
            &["Jobname=load", "ParameterValues:Name=BATCH;Description=vars.id * 10"],
        )
        .stage("show", "CExecCommandActivity", &["Path=#vars.show#"])
        .stage(
            "abort",
            "CRoutineActivity",
            &[
                "CatalogueName=DSX.UTILITYABORTTOLOG",
                "ParameterValues:Name=Arg1;Description='enough'",
            ],
        )
        .then("vars", "run", &[])
        .then("run", "show", &["ConditionType=2"])
        .then("show", "abort", &["ConditionType=6", "TriggerExpression=vars.id = 2"]);
    let project = complete(&[job, sequence], &[]);
    project.run("flow", &[]);
    project.fail("flow", &[]).says(&["enough"]);
    assert_eq!(project.lines("log"), ["10", "20"]);
}

#[test]
fn dropping_the_last_mark_of_an_output_keeps_its_last_digit() {
    let chopped =
        "Variables:Name=n;Description=Left(count.$CommandOutput, Len(count.$CommandOutput) - 1)";
    let sequence = Design::sequence("flow", &["JobSeqCodeGenOpts=handleaborts"])
        .stage("count", "CExecCommandActivity", &["Path=echo 42"])
        .stage("vars", "CUserVarsActivity", &[chopped])
        .logging("show", "#vars.n#", 0)
        .then("count", "vars", &[])
        .then("vars", "show", &[]);
    let project = complete(&[sequence], &[]);
    project.run("flow", &[]);
    assert_eq!(project.read("log"), "42\n");
}
