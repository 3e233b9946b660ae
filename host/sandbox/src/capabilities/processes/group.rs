//! A command and all that it starts, which end together.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{
    Pid, Signal, WaitId, WaitIdOptions, kill_process_group, test_kill_process_group, waitid,
};

use crate::lock;

/// How long a command has between being asked to end and being killed.
const GRACE: Duration = Duration::from_secs(2);

/// Dropping it ends the whole group, unless the leader was seen to end: what a command leaves
/// running on purpose is its own affair.
pub struct Group {
    pub leader: Child,
    ended: bool,
}

impl Group {
    /// The command must be set to lead a new process group.
    pub fn start(command: &mut Command) -> io::Result<Group> {
        let group = Group { leader: command.spawn()?, ended: false };
        tell_watchdog(|groups| groups.push(group.leader.id()))?;
        Ok(group)
    }

    pub fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.leader.try_wait()?;
        self.ended = status.is_some();
        Ok(status)
    }

    /// Whether it was stopped for using the terminal, which only the group in the foreground may do.
    pub fn wants_terminal(&self) -> bool {
        let leader = WaitId::Pid(Pid::from_child(&self.leader));
        let stopped = waitid(leader, WaitIdOptions::STOPPED | WaitIdOptions::NOHANG).ok().flatten();
        let signal = stopped.and_then(|status| status.stopping_signal());
        [Signal::TTIN, Signal::TTOU].iter().any(|cause| signal == Some(cause.as_raw()))
    }

    fn end(&mut self) {
        let group = Pid::from_child(&self.leader);
        kill_process_group(group, Signal::TERM).ok();
        let asked = Instant::now();
        // The leader counts as a member until it is reaped.
        while asked.elapsed() < GRACE
            && self.leader.try_wait().is_ok()
            && test_kill_process_group(group).is_ok()
        {
            thread::sleep(Duration::from_millis(5));
        }
        kill_process_group(group, Signal::KILL).ok();
        self.leader.wait().ok();
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.ended {
            self.end();
        }
        tell_watchdog(|groups| groups.retain(|group| *group != self.leader.id())).ok();
    }
}

/// Kills the groups on the last line that it read, once Restage is gone and its input closes.
/// Without it, `kill -9` would leave commands running beside the run that resumes them.
const WATCHDOG: &str = r#"while read -r line; do groups=$line; done; for g in $groups; do kill -s KILL -- "-$g"; done"#;

fn tell_watchdog(change: impl FnOnce(&mut Vec<u32>)) -> io::Result<()> {
    static WATCHED: Mutex<(Vec<u32>, Option<Child>)> = Mutex::new((Vec::new(), None));
    let (groups, watchdog) = &mut *lock(&WATCHED);
    change(groups);
    if watchdog.as_mut().is_none_or(|watchdog| !matches!(watchdog.try_wait(), Ok(None))) {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG]).env_clear().current_dir("/").process_group(0);
        *watchdog = Some(
            command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?,
        );
    }
    let line: String =
        groups.iter().map(|group| format!("{group} ")).chain(["\n".into()]).collect();
    watchdog
        .as_mut()
        .and_then(|watchdog| watchdog.stdin.as_mut())
        .map_or(Ok(()), |pipe| pipe.write_all(line.as_bytes()))
}
