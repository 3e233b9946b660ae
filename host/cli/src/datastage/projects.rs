//! Finds projects by name.

use std::path::PathBuf;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result};
use restage_data::suggestion;
use restage_project::{Config, Project};
use restage_runner::Runner;

use crate::{BUILTIN, Place};

/// Lists folders as `PATH` does. Each is a project, or holds projects.
const PROJECTS: &str = "RESTAGE_PROJECTS";

/// Each project's name and folder, starting with the one that the command was typed in.
pub fn all(place: &Place) -> Vec<(String, PathBuf)> {
    let listed = env::var_os(PROJECTS).unwrap_or_default();
    let folders = env::split_paths(&listed).flat_map(|folder| {
        let mut within: Vec<_> = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
            .collect();
        within.sort();
        [folder].into_iter().chain(within)
    });
    let mut projects: Vec<(String, PathBuf)> = Vec::new();
    for root in
        place.root().into_iter().chain(folders.filter_map(|folder| Project::root_of(&folder).ok()))
    {
        // A project whose restage.toml is broken is still found by its folder, and then says why.
        let name = Config::read(&root).map_or_else(
            |_| root.file_name().unwrap_or_default().display().to_string(),
            |config| config.name,
        );
        if projects.iter().all(|(_, known)| *known != root) {
            projects.push((name, root));
        }
    }
    projects
}

pub fn open(place: &Place, name: &str) -> Result<Arc<Runner>> {
    let projects = all(place);
    let (_, root) = projects.iter().find(|(known, _)| known == name).with_context(|| {
        let help = suggestion(name, projects.iter().map(|(known, _)| known.as_str()));
        format!("there is no project `{name}` here or in the folders that {PROJECTS} lists; {help}")
    })?;
    Ok(Runner::open(root, BUILTIN)?)
}
