//! Draws a job or a sequence, as SVG or Mermaid.

mod flows;
mod layout;
mod mermaid;
mod svg;

/// How much of a label is shown.
const LABEL_CHARACTERS: usize = 26;

/// Boxes and arrows, each known by its position in its list.
#[derive(Default)]
pub struct Picture {
    title: String,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// The frames around loops, and around `[[pre]]` and `[[post]]`.
    frames: Vec<Frame>,
}

struct Node {
    /// The stage's or activity's name.
    name: String,
    label: String,
    /// The smaller, second line.
    detail: String,
    description: Option<String>,
    role: Role,
    frame: Option<usize>,
}

#[derive(Clone, Copy)]
enum Role {
    /// A job's source or target, or a sequence's job.
    Main,
    Work,
    Control,
}

struct Edge {
    from: usize,
    to: usize,
    label: String,
    tone: Tone,
}

#[derive(Clone, Copy, PartialEq)]
enum Tone {
    Plain,
    /// A reference, or a way that is always taken.
    Aside,
    /// Rejects, or a failure.
    Trouble,
}

struct Frame {
    within: Option<usize>,
}

/// The start of a text, on one line.
fn shortened(text: &str) -> String {
    text.chars()
        .take(LABEL_CHARACTERS)
        .map(|letter| if letter.is_control() { ' ' } else { letter })
        .collect()
}

/// The same, marking what is left out.
fn abridged(text: &str) -> String {
    shortened(text) + if text.chars().nth(LABEL_CHARACTERS).is_some() { "…" } else { "" }
}
