//! The shape of a sequence, in which an activity is known by its position.

/// It has no cycles, no loop has an empty body, and no trigger crosses the edge of a body.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub on_failure: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub name: String,
    /// The loop whose body this belongs to.
    pub within: Option<usize>,
    pub after: Vec<Trigger>,
    /// One trigger starts it, instead of all of them.
    pub wait_for_any: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Trigger {
    pub from: usize,
    pub on: On,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum On {
    Succeeded,
    Ok,
    Warning,
    Failed,
    Always,
    Otherwise,
    /// A condition, which the [`Judge`](crate::Judge) decides.
    When,
}

impl On {
    pub(crate) fn handles_failure(self) -> bool {
        matches!(self, On::Failed | On::Otherwise | On::When)
    }
}
