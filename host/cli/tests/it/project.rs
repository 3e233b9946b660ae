//! A scratch project, and the commands that a user types in it.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::{Pid, Signal};

pub const RESTAGE: &str = env!("CARGO_BIN_EXE_restage");

/// Set by the tests that had to fetch unixODBC.
pub static ODBC_LIBRARY: OnceLock<PathBuf> = OnceLock::new();

pub struct Project {
    folder: tempfile::TempDir,
}

/// A command that has ended.
pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// A project with the SQLite connections `source` and `target`.
    pub fn new() -> Project {
        let project = Project::empty();
        let connections = ["source", "target"]
            .map(|name| format!("[connections.{name}]\nurl = \"sqlite:{name}.db\"\n"));
        project.write("restage.toml", format!("name = \"test\"\n{}", connections.concat()));
        project
    }

    pub fn empty() -> Project {
        Project { folder: tempfile::tempdir().unwrap() }
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.root().join(file)
    }

    pub fn write(&self, file: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), content).unwrap();
    }

    pub fn job(&self, name: &str, toml: impl AsRef<[u8]>) {
        self.write(&format!("jobs/{name}.toml"), toml);
    }

    pub fn sequence(&self, name: &str, toml: impl AsRef<[u8]>) {
        self.write(&format!("sequences/{name}.toml"), toml);
    }

    pub fn has(&self, file: &str) -> bool {
        self.path(file).exists()
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    #[track_caller]
    pub fn lines(&self, file: &str) -> Vec<String> {
        self.read(file).lines().map(String::from).collect()
    }

    /// The SQLite file behind the connection of this name.
    pub fn database(&self, name: &str) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(&format!("{name}.db"))).unwrap()
    }

    /// A program that runs in the project, and finds `restage` on its path.
    pub fn program(&self, program: &str) -> Command {
        let folder = Path::new(RESTAGE).parent().unwrap().display();
        let mut command = Command::new(program);
        command.current_dir(self.root()).stdin(Stdio::null());
        command.env("PATH", format!("{folder}:{}", env::var("PATH").unwrap()));
        command.envs(ODBC_LIBRARY.get().map(|path| ("RESTAGE_ODBC_LIBRARY", path)));
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        // A plugin that a test builds shares the compiler and the dependencies of Restage's own.
        command
            .env("RUSTC", env!("PLUGIN_RUSTC"))
            .env("CARGO_TARGET_DIR", env!("PLUGIN_TARGET_DIR"));
        command
    }

    #[track_caller]
    pub fn call(&self, arguments: &[&str]) -> Done {
        Done::of(self.program(RESTAGE).args(arguments))
    }

    /// Runs a flow that must succeed, and returns its report.
    #[track_caller]
    pub fn run(&self, flow: &str, arguments: &[&str]) -> serde_json::Value {
        self.call(&[&["run", flow, "--json"], arguments].concat()).exits(0).json()
    }

    /// Runs a flow that must fail.
    #[track_caller]
    pub fn fail(&self, flow: &str, arguments: &[&str]) -> Done {
        self.call(&[&["run", flow], arguments].concat()).exits(1)
    }

    pub fn start(&self, arguments: &[&str]) -> Running {
        let mut command = self.program(RESTAGE);
        command.args(arguments).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Running(command.spawn().unwrap())
    }

    #[track_caller]
    pub fn wait_for(&self, file: &str) {
        wait_until(file, || self.has(file));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(120), "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Done {
    #[track_caller]
    pub fn of(command: &mut Command) -> Done {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let done = Done {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(!done.stderr.contains("panicked at"), "{}", done.stderr);
        done
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Done {
        assert_eq!(self.code, code, "{}{}", self.stdout, self.stderr);
        self
    }

    /// Standard error holds each of these.
    #[track_caller]
    pub fn says(self, texts: &[&str]) -> Done {
        for text in texts {
            assert!(self.stderr.contains(text), "`{text}` is not in:\n{}", self.stderr);
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// A `restage` in the background, killed if the test ends first.
pub struct Running(Child);

impl Running {
    /// Signals its process group, as a terminal does, and returns its exit code.
    pub fn signal(mut self, signal: Signal) -> Option<i32> {
        rustix::process::kill_process_group(Pid::from_child(&self.0), signal).unwrap();
        self.0.wait().unwrap().code()
    }

    pub fn wait(mut self) -> Option<i32> {
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

/// A job from `in.csv` to `out.csv`: the source's other keys, the stages between, and the link written.
pub fn file_job(source: &str, middle: &str, last: &str) -> String {
    format!(
        "[stages.src]\ntype = \"sequential_file\"\npath = \"in.csv\"\n{source}\n{middle}\n\
         [stages.out]\ntype = \"sequential_file\"\ninput = \"{last}\"\npath = \"out.csv\"\n"
    )
}

/// A command activity, with `keys` among its own.
pub fn command(name: &str, line: &str, keys: &str) -> String {
    activity(name, "command", &format!("command = '''{line}'''\n{keys}"))
}

pub fn activity(name: &str, type_name: &str, keys: &str) -> String {
    format!("[activities.{name}]\ntype = \"{type_name}\"\n{keys}\n")
}
