//! The files that a plugin in each language starts with, and its copy of the SDK.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

/// Within a plugin's folder. It is written anew by each build, so it always fits this Restage.
pub const SDK_FOLDER: &str = "restage-sdk";

/// The SDK's sources, and the contract, by their paths in the repository.
const SDK: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    Javascript,
}

macro_rules! example {
    ($folder:literal: $($path:literal),*) => {
        vec![$(($path, include_str!(concat!("../../../../../examples/plugins/", $folder, "/", $path)))),*]
    };
}

impl Language {
    pub fn of(folder: &Path) -> Result<Language> {
        let marks = [
            ("Cargo.toml", Language::Rust),
            ("plugin.py", Language::Python),
            ("plugin.js", Language::Javascript),
        ];
        let found = marks.into_iter().find(|(file, _)| folder.join(file).is_file());
        found.map(|(_, language)| language).with_context(|| {
            format!(
                "{} has no Cargo.toml, plugin.py or plugin.js; `restage plugin new` makes a plugin",
                folder.display()
            )
        })
    }

    /// The name of the example that a new plugin is a copy of, and its files.
    pub fn example(self) -> (&'static str, Vec<(&'static str, &'static str)>) {
        match self {
            Language::Rust => {
                let manifest = ("Cargo.toml", include_str!("../../template/plugin/manifest.toml"));
                // The versions that the SDK is tested with. Cargo drops the rest.
                let lock = SDK.iter().copied().filter(|(path, _)| *path == "Cargo.lock");
                (
                    "mask",
                    example!("mask": "src/lib.rs")
                        .into_iter()
                        .chain([manifest])
                        .chain(lock)
                        .collect(),
                )
            }
            Language::Python => (
                "initials",
                example!("initials": "plugin.py", "pyproject.toml", "requirements.txt"),
            ),
            Language::Javascript => {
                ("slug", example!("slug": "plugin.js", "package.json", "tsconfig.json"))
            }
        }
    }

    pub fn write_sdk(self, plugin: &Path) -> Result<()> {
        for (path, text) in SDK {
            let of = |language| path.strip_prefix("plugins/sdk/")?.strip_prefix(language);
            let (python, javascript) = (of("python/"), of("javascript/"));
            let place = match self {
                _ if path.starts_with("wit/") => Some(*path),
                Language::Rust => python.or(javascript).is_none().then_some(*path),
                Language::Python => python,
                Language::Javascript => javascript,
            };
            place.map_or(Ok(()), |place| write(&plugin.join(SDK_FOLDER).join(place), text))?;
        }
        Ok(())
    }
}

/// Leaves a file that holds this already untouched, so that nothing is compiled again.
pub fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let written =
        path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text));
    written.with_context(|| format!("cannot write {}", path.display()))
}
