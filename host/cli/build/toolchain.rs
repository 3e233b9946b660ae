//! Finds a Rust that can build for WebAssembly, or gets one.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const TARGET: &str = "wasm32-unknown-unknown";
const CONDA_RUST: &str = "1.96.0";

/// A cargo whose compiler has the target.
pub fn cargo() -> Result<Command> {
    if has_target(Path::new(&env::var("RUSTC")?)) {
        return Ok(Command::new(env::var("CARGO")?));
    }
    let prefix = cache()?.join(format!("rust-{CONDA_RUST}"));
    if !has_target(&prefix.join("bin/rustc")) {
        if Command::new("micromamba").arg("--version").output().is_err() {
            install(Command::new("rustup").args(["target", "add", TARGET]))?;
            return Ok(Command::new(env::var("CARGO")?));
        }
        let packages = [format!("rust={CONDA_RUST}"), format!("rust-std-{TARGET}={CONDA_RUST}")];
        install(
            Command::new("micromamba")
                .args(["create", "-y", "-q", "-c", "conda-forge", "-p"])
                .arg(&prefix)
                .args(packages),
        )?;
    }
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.env("RUSTC", prefix.join("bin/rustc"));
    // Cargo points this at the host toolchain's libraries, which are not this compiler's.
    cargo.env_remove("LD_LIBRARY_PATH");
    Ok(cargo)
}

fn has_target(rustc: &Path) -> bool {
    let answer =
        Command::new(rustc).args(["--print", "target-libdir", "--target", TARGET]).output();
    answer.is_ok_and(|answer| Path::new(String::from_utf8_lossy(&answer.stdout).trim()).is_dir())
}

fn cache() -> Result<PathBuf> {
    let folder = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")));
    Ok(folder
        .context("there is no home folder to keep a WebAssembly toolchain in")?
        .join("restage"))
}

fn install(command: &mut Command) -> Result<()> {
    println!(
        "cargo::warning=this Rust cannot build for {TARGET}, so getting one that can: {command:?}"
    );
    let installed = command.status().is_ok_and(|status| status.success());
    ensure!(installed, "the plugins need Rust's {TARGET} target. When online, run: {command:?}");
    Ok(())
}
