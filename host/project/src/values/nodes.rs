//! The file that `APT_CONFIG_FILE` names.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};

use crate::read_text;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Nodes {
    pub count: usize,
    /// In order, each once.
    pub scratch_disks: Vec<PathBuf>,
}

impl Nodes {
    pub fn read(root: &Path, path: &Path) -> Result<Nodes> {
        let text = read_text(root, path).context("APT_CONFIG_FILE")?;
        let mut nodes = Nodes::parse(&text).map_err(|(at, reason)| {
            let line = text[..at].split('\n').count();
            anyhow!("APT_CONFIG_FILE: {}, line {line}: {reason}", path.display())
        })?;
        nodes.scratch_disks.iter_mut().for_each(|disk| *disk = root.join(&disk));
        Ok(nodes)
    }

    /// An error has its offset.
    fn parse(text: &str) -> Result<Nodes, (usize, &'static str)> {
        let (mut nodes, mut open, mut previous) = (Nodes::default(), Vec::new(), "");
        let mut rest = text.trim_start();
        while !rest.is_empty() {
            let at = text.len() - rest.len();
            let token =
                &rest[..token_length(rest).ok_or((at, "this comment or quote is never closed"))?];
            rest = rest[token.len()..].trim_start();
            match token {
                "{" => open.push(at),
                "}" => _ = open.pop().ok_or((at, "this `}` closes nothing"))?,
                "node" if open.len() == 1 => nodes.count += 1,
                comment if comment.starts_with("/*") => continue,
                disk if previous == "scratchdisk" => {
                    let disk = PathBuf::from(disk.trim_matches('"'));
                    if !nodes.scratch_disks.contains(&disk) {
                        nodes.scratch_disks.push(disk);
                    }
                }
                _ => {}
            }
            previous = token;
        }
        match open.pop() {
            Some(at) => Err((at, "this `{` is never closed")),
            None if nodes.count == 0 => Err((0, "there is no node, as in { node \"a\" { … } }")),
            None => Ok(nodes),
        }
    }
}

fn token_length(text: &str) -> Option<usize> {
    let ends_word = |letter: char| letter.is_whitespace() || "{}\"".contains(letter);
    match text.as_bytes() {
        [b'/', b'*', ..] => text[2..].find("*/").map(|end| end + 4),
        [b'"', ..] => text[1..].find('"').map(|end| end + 2),
        _ => Some(text.find(ends_word).unwrap_or(text.len()).max(1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nodes_and_scratch_disks_are_found() {
        let node = |disk| {
            format!("node \"node\" {{ pools \"\" resource scratchdisk \"{disk}\" {{pools \"\"}} }}")
        };
        let text = format!("/* node {{ */ {{ {} {} {} }}", node("a b"), node("c"), node("c"));
        assert_eq!(
            Nodes::parse(&text),
            Ok(Nodes { count: 3, scratch_disks: vec!["a b".into(), "c".into()] })
        );
        assert_eq!(Nodes::parse("{ node \"a\" { }"), Err((0, "this `{` is never closed")));
    }
}
