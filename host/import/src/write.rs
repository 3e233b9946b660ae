//! Puts a translation into a folder.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Item, Table, value};

use crate::Translation;

const HEADING: &str = "# Imported from DataStage. This number shows whether it was edited since: ";

pub struct File {
    /// From the project's folder, and made only of names that were cleaned.
    pub path: String,
    pub body: String,
    /// It stands in for something that the export lacks, and replaces nothing.
    pub is_stand_in: bool,
}

/// The same whether or not a checkout has changed the line ends.
fn heading(body: &str) -> String {
    let bytes: Vec<_> = body.bytes().filter(|byte| *byte != b'\r').collect();
    format!("{HEADING}{:08x}", crc32fast::hash(&bytes))
}

fn is_edited(path: &Path) -> bool {
    fs::read(path).is_ok_and(|bytes| {
        let text = String::from_utf8_lossy(&bytes);
        text.split_once('\n').is_none_or(|(first, body)| first.trim_end() != heading(body))
    })
}

impl Translation {
    /// The files that writing would replace, and that are not as an import left them.
    pub fn edited(&self, root: &Path) -> Vec<String> {
        let files =
            self.files.iter().filter(|file| !file.is_stand_in && is_edited(&root.join(&file.path)));
        files.map(|file| file.path.clone()).collect()
    }

    /// Writes each file but those in `kept`.
    pub fn write(&self, root: &Path, kept: &[String]) -> Result<()> {
        let write = |path: &Path, text: String| {
            let written = path
                .parent()
                .map_or(Ok(()), fs::create_dir_all)
                .and_then(|()| fs::write(path, text));
            written.with_context(|| format!("cannot write {}", path.display()))
        };
        let config = root.join("restage.toml");
        write(&config, self.config(root, &config).with_context(|| config.display().to_string())?)?;
        for file in self.files.iter().filter(|file| !kept.contains(&file.path)) {
            let path = root.join(&file.path);
            if !(file.is_stand_in && path.exists()) {
                write(&path, format!("{}\n{}", heading(&file.body), file.body))?;
            }
        }
        Ok(())
    }

    /// What is there already stays, so a connection that was pointed elsewhere remains so.
    fn config(&self, root: &Path, path: &Path) -> Result<String> {
        let mut config = DocumentMut::new();
        if path.exists() {
            config = fs::read_to_string(path)?.parse()?;
        } else {
            let root = std::path::absolute(root)?;
            config["name"] =
                value(&*root.file_name().unwrap_or("imported".as_ref()).to_string_lossy());
        }
        for connection in &self.connections {
            let mut empty = Table::new();
            empty.set_implicit(true);
            let all = config.entry("connections").or_insert(Item::Table(empty));
            let all = all.as_table_like_mut().context("`connections` is not a table")?;
            if !all.contains_key(&connection.name) {
                all.insert(&connection.name, Item::Table(connection.table()));
            }
        }
        Ok(config.to_string())
    }
}
