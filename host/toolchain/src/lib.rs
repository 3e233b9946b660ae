//! Builds Rust plugins with the compilers that the user has, or else gets some, and says so.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const TARGET: &str = "wasm32-unknown-unknown";
const CONDA_RUST: &str = "1.96.0";
const CONDA_LLVM: &str = "22";

/// Tells the user what is being installed.
pub type Announce = fn(&str);

/// `cargo build` or `cargo rustc` for the sandbox, in the profile `plugin`.
pub fn cargo(verb: &str, rustc: &Path) -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    cargo.args([verb, "--profile", "plugin", "--target", TARGET]).env("RUSTC", rustc);
    // The host's flags, wrappers (clippy is one) and libraries are not for the plugins.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128,+bulk-memory");
    for variable in ["RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_TARGET", "LD_LIBRARY_PATH"] {
        cargo.env_remove(variable);
    }
    cargo
}

/// A Rust compiler that has the target.
pub fn rustc(announce: Announce) -> Result<PathBuf> {
    let own = PathBuf::from(env::var_os("RUSTC").unwrap_or("rustc".into()));
    if has_target(&own) {
        return Ok(own);
    }
    let prefix = cache()?.join(format!("rust-{CONDA_RUST}"));
    let lacking = format!("Rust's {TARGET} target");
    if !has_target(&prefix.join("bin/rustc")) {
        if answer(Path::new("micromamba"), &["--version"]).is_none() {
            install(&lacking, Command::new("rustup").args(["target", "add", TARGET]), announce)?;
            return Ok(own);
        }
        let packages = [format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")];
        install(&lacking, &mut conda(&prefix, packages), announce)?;
    }
    Ok(prefix.join("bin/rustc"))
}

/// A clang that can build for the target, and an llvm-ar.
pub fn clang(announce: Announce) -> Result<[PathBuf; 2]> {
    let own = ["clang", "llvm-ar"].map(PathBuf::from);
    let works = |[clang, ar]: &[PathBuf; 2]| {
        answer(clang, &["--print-targets"]).is_some_and(|targets| targets.contains("wasm32"))
            && answer(ar, &["--version"]).is_some()
    };
    if works(&own) {
        return Ok(own);
    }
    let prefix = cache()?.join(format!("llvm-{CONDA_LLVM}"));
    let tools = own.map(|tool| prefix.join(format!("bin/{}-{CONDA_LLVM}", tool.display())));
    if !works(&tools) {
        let packages = [format!("clang-{CONDA_LLVM}"), format!("llvm-tools-{CONDA_LLVM}")];
        let lacking = "clang and llvm-ar for WebAssembly (the packages clang and llvm have them)";
        install(lacking, &mut conda(&prefix, packages), announce)?;
    }
    Ok(tools)
}

fn answer(program: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn has_target(rustc: &Path) -> bool {
    answer(rustc, &["--print", "target-libdir", "--target", TARGET])
        .is_some_and(|folder| Path::new(&folder).is_dir())
}

fn cache() -> Result<PathBuf> {
    let folder = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(folder
        .context("there is no home folder to keep a WebAssembly toolchain in")?
        .join("restage"))
}

fn conda(prefix: &Path, packages: [String; 2]) -> Command {
    let mut create = Command::new("micromamba");
    create.args(["create", "-y", "-q", "-c", "conda-forge", "-p"]).arg(prefix).args(packages);
    create
}

fn install(lacking: &str, command: &mut Command, announce: Announce) -> Result<()> {
    announce(&format!("this machine lacks {lacking}, so running {command:?}"));
    let installed = command.status().is_ok_and(|status| status.success());
    ensure!(installed, "plugins need {lacking}. Install that, or when online run: {command:?}");
    Ok(())
}
