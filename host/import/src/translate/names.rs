//! Names that are safe in a project, whatever an export calls things.

use std::collections::HashSet;

/// Below what any file system allows, with room for an ending.
const LONGEST: usize = 200;

/// A letter, then letters, digits and underscores.
pub fn identifier(name: &str) -> String {
    let words = name
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
        .filter(|word| !word.is_empty());
    let mut name = words.collect::<Vec<_>>().join("_");
    if !name.starts_with(|first: char| first.is_ascii_alphabetic()) {
        name.insert(0, 'N');
    }
    name.truncate(LONGEST);
    name
}

/// A stage's or an activity's name, which may have letters of any alphabet.
pub fn step(name: &str) -> String {
    let is_plain = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain { name.into() } else { identifier(name) }
}

/// One part of a path, which leads nowhere else and is not hidden.
pub fn file_name(name: &str) -> String {
    let safe = |c: char| if c.is_control() || "/\\".contains(c) { '_' } else { c };
    let name: String = name.trim().trim_start_matches('.').chars().map(safe).collect();
    if name.is_empty() { "_".into() } else { name[..name.floor_char_boundary(LONGEST)].into() }
}

/// A DataStage folder as a path that ends in a slash, without the `Jobs` that nearly all start with.
pub fn folder(category: &str) -> String {
    const DEEPEST: usize = 12;
    let parts =
        category.split(['\\', '/']).filter(|part| !part.trim_matches(['.', ' ']).is_empty());
    let parts = parts.enumerate().filter(|(depth, part)| (*depth, *part) != (0, "Jobs"));
    parts.take(DEEPEST).map(|(_, part)| file_name(part) + "/").collect()
}

/// Names that differ in more than case, as those of files must on macOS.
#[derive(Default)]
pub struct Taken(HashSet<String>);

impl Taken {
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        let mut number = 1;
        while !self.0.insert(name.to_lowercase()) {
            number += 1;
            name = format!("{wanted}_{number}");
        }
        name
    }
}
