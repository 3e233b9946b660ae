//! An expression's text as a tree.

mod lexer;
mod parser;

use std::ops::Range;

pub use parser::parse;
use restage_data::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Name {
    /// Without its quotes or `#` signs.
    pub text: String,
    pub span: Range<usize>,
    pub form: Form,
}

/// How a name was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// In backticks, as a column with an awkward name is.
    Quoted,
    /// Between `#` signs, so never a column.
    Reference,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Matches,
    Concatenate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub shape: Shape,
    pub span: Range<usize>,
    /// How deep evaluating it goes.
    height: usize,
}

/// Chains and `Else If` are flat, so that their length is not depth.
#[derive(Clone, Debug)]
pub enum Shape {
    Literal(Value<'static>),
    Name(Name),
    /// Also `-x`, `Not x`, `s[…]` and `a<…>`, under the names of their functions.
    Call(Name, Vec<Node>),
    /// Operators of one precedence, from left to right.
    Chain(Box<Node>, Vec<(Operator, Node)>),
    If(Vec<(Node, Node)>, Box<Node>),
}

impl Shape {
    fn children(&self) -> Vec<&Node> {
        match self {
            Shape::Literal(_) | Shape::Name(_) => Vec::new(),
            Shape::Call(_, arguments) => arguments.iter().collect(),
            Shape::Chain(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|(_, node)| node)).collect()
            }
            Shape::If(branches, otherwise) => {
                branches.iter().flat_map(|(a, b)| [a, b]).chain([&**otherwise]).collect()
            }
        }
    }
}

impl Node {
    pub fn as_name(&self) -> Option<&Name> {
        match &self.shape {
            Shape::Name(name) => Some(name),
            _ => None,
        }
    }

    /// This node and all below it, from left to right.
    pub fn descendants(&self) -> Vec<&Node> {
        let (mut found, mut waiting) = (Vec::new(), vec![self]);
        while let Some(node) = waiting.pop() {
            found.push(node);
            waiting.extend(node.shape.children().into_iter().rev());
        }
        found
    }
}
