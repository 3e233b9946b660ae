//! Finds flows' files by name, reading as few of them as it can.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::source::Reader;
use crate::{FlowKind, read_text};

/// A symbolic link can lead a walk round in a circle.
const DEEPEST_FOLDER: usize = 32;

pub(crate) struct FlowFile {
    /// From the project folder.
    pub path: PathBuf,
    pub kind: FlowKind,
}

pub(crate) struct Index {
    root: PathBuf,
    files: Vec<FlowFile>,
    by_name: OnceLock<BTreeMap<String, Vec<usize>>>,
}

impl FlowFile {
    pub fn stem(&self) -> &str {
        self.path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
    }
}

impl Index {
    pub fn new(root: &Path) -> Index {
        let mut index = Index { root: root.into(), files: Vec::new(), by_name: OnceLock::new() };
        index.walk(Path::new("jobs"), FlowKind::Job, 0);
        index.walk(Path::new("sequences"), FlowKind::Sequence, 0);
        index
    }

    fn walk(&mut self, folder: &Path, kind: FlowKind, depth: usize) {
        for entry in fs::read_dir(self.root.join(folder)).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let (path, name) = (folder.join(&name), name.as_encoded_bytes());
            if name.starts_with(b".") {
                continue;
            }
            if name.ends_with(b".toml") {
                self.files.push(FlowFile { path, kind });
            } else if depth < DEEPEST_FOLDER {
                self.walk(&path, kind, depth + 1);
            }
        }
    }

    /// The files that claim this name. Others are read only if none with that stem does.
    pub fn find(&self, name: &str) -> Vec<&FlowFile> {
        if self.by_name.get().is_none() {
            let ending = format!("/{name}.toml");
            let has_stem = |file: &&FlowFile| {
                file.path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes())
            };
            let found: Vec<_> = self
                .files
                .iter()
                .filter(has_stem)
                .filter(|file| self.name_of(file) == name)
                .collect();
            if !found.is_empty() {
                return found;
            }
        }
        self.by_name().get(name).into_iter().flatten().map(|&file| &self.files[file]).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name().keys().map(String::as_str)
    }

    fn by_name(&self) -> &BTreeMap<String, Vec<usize>> {
        self.by_name.get_or_init(|| {
            let mut by_name = BTreeMap::<_, Vec<_>>::new();
            for (index, file) in self.files.iter().enumerate() {
                by_name.entry(self.name_of(file)).or_default().push(index);
            }
            by_name
        })
    }

    fn name_of(&self, file: &FlowFile) -> String {
        let may_have_key =
            |line: &str| line.trim_start_matches([' ', '\t', '"', '\'']).starts_with("name");
        let key = read_text(&self.root, &file.path)
            .ok()
            .filter(|text| text.lines().any(may_have_key))
            .and_then(|_| Reader::open(&self.root, &file.path).ok())
            .and_then(|(_, node)| node.get("name")?.scalar().map(String::from));
        key.unwrap_or_else(|| file.stem().into())
    }
}
