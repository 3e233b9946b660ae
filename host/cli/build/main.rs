//! Builds the plugins as components, and lists them in `builtin.rs` for the binary to embed.

mod toolchain;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use toolchain::TARGET;

/// Each plugin's folder, stage types and activity types. A run loads only the plugins it names.
const PLUGINS: &[(&str, &[&str], &[&str])] = &[
    ("activities", &[], &["notify", "wait_for_file"]),
    ("command", &["command"], &["command"]),
    ("database", &["database"], &["sql"]),
    (
        "relational",
        &["aggregator", "change_capture", "join", "lookup", "pivot", "remove_duplicates", "sort"],
        &[],
    ),
    ("dataset", &["dataset"], &[]),
    ("parquet", &["parquet"], &[]),
    ("sequential-file", &["sequential_file"], &[]),
    ("transformer", &["transformer"], &[]),
    ("utility", &["funnel", "head", "peek", "row_generator", "surrogate_key"], &[]),
];

fn main() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    for input in ["plugins", "data", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed=../../{input}");
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // Beside `debug` and `release`, so that they share one build of the plugins.
    let target_dir =
        out.ancestors().nth(4).context("OUT_DIR is not within a target folder")?.join("plugins");
    compile(&root, &target_dir)?;

    let mut list = String::from("&[\n");
    for (name, stages, activities) in PLUGINS {
        let module = format!("{TARGET}/plugin/restage_plugin_{}.wasm", name.replace('-', "_"));
        let component = wit_component::ComponentEncoder::default()
            .module(&fs::read(target_dir.join(module))?)?
            .encode()?;
        let digest = xxhash_rust::xxh3::xxh3_128(&component);
        fs::write(out.join(format!("{name}.wasm")), component)?;
        writeln!(
            list,
            "Builtin {{ name: {name:?}, stages: &{stages:?}, activities: &{activities:?}, \
             digest: {digest:#x}, component: include_bytes!(\"{name}.wasm\") }},"
        )?;
    }
    Ok(fs::write(out.join("builtin.rs"), list + "]")?)
}

fn compile(root: &Path, target_dir: &Path) -> Result<()> {
    let mut cargo = toolchain::cargo()?;
    cargo.current_dir(root).args(["build", "--locked", "--profile", "plugin", "--target", TARGET]);
    cargo.arg("--target-dir").arg(target_dir);
    for (name, ..) in PLUGINS {
        cargo.args(["--package", &format!("restage-plugin-{name}")]);
    }
    // The host's flags and wrappers (clippy is one) are not for the plugins.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128,+bulk-memory");
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_BUILD_TARGET");
    ensure!(cargo.status().context("cannot start cargo")?.success(), "the plugins did not build");
    Ok(())
}
