//! A picture as a Mermaid flowchart, which wikis and code hosts draw.

use crate::{Picture, Role, Tone};

impl Picture {
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_string()];
        self.list_within(None, "  ", &mut lines);
        for edge in &self.edges {
            let arrow = if edge.tone == Tone::Plain { "-->" } else { "-.->" };
            let label = if edge.label.is_empty() {
                String::new()
            } else {
                format!("|\"{}\"|", escaped(&edge.label))
            };
            lines.push(format!("  n{} {arrow}{label} n{}", edge.from, edge.to));
        }
        lines.join("\n")
    }

    fn list_within(&self, frame: Option<usize>, indent: &str, lines: &mut Vec<String>) {
        for (id, node) in self.nodes.iter().enumerate().filter(|(_, node)| node.frame == frame) {
            let (open, close) =
                if matches!(node.role, Role::Control) { ("([", "])") } else { ("[", "]") };
            lines.push(format!(
                "{indent}n{id}{open}\"{}<br>{}\"{close}",
                escaped(&node.label),
                escaped(&node.detail)
            ));
        }
        for (id, _) in self.frames.iter().enumerate().filter(|(_, inner)| inner.within == frame) {
            lines.push(format!("{indent}subgraph f{id} [\" \"]"));
            self.list_within(Some(id), &format!("{indent}  "), lines);
            lines.push(format!("{indent}end"));
        }
    }
}

/// Mermaid reads markup, Markdown and its own syntax in a label, but not in a numbered character.
fn escaped(text: &str) -> String {
    let is_plain = |letter: char| letter.is_alphanumeric() || " _-.,=…".contains(letter);
    text.chars()
        .map(
            |letter| {
                if is_plain(letter) { letter.into() } else { format!("#{};", u32::from(letter)) }
            },
        )
        .collect()
}
