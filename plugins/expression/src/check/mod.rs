//! Turns a syntax tree into a [`Term`]: resolves its names, gives each part a type, spells out
//! conversions and folds constants.

mod build;
mod calls;
mod operators;
pub mod rules;
pub mod variables;

pub use build::Builder;
use restage_data::{DataType, Rounding};

use crate::syntax::{Node, Shape};
use crate::term::{Kind, Op};
use crate::{Error, Name, Term, World};

/// The names that an expression may use.
pub trait Scope {
    fn world(&self) -> &dyn World;

    fn resolve(&mut self, name: &Name) -> Result<Term, Error>;

    fn stage_function(&mut self, _: StageFunction, _arguments: Vec<Term>) -> Result<Term, String> {
        Err("only a transformer has rows to look ahead to".into())
    }
}

/// A function whose value the stage supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StageFunction {
    LastRow,
    LastRowInGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// To be assigned to this type, if there is one.
    Value(Option<DataType>),
    Condition,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Transformer,
    /// BASIC: texts that read as numbers compare as numbers, and `And` is no tighter than `Or`.
    Sequence,
}

/// The decimal places of a quotient, unless its operands or its target have more.
const QUOTIENT_PLACES: u8 = 10;

pub fn defines(name: &Name) -> bool {
    variables::find(name).is_some()
}

pub fn compile(
    node: &Node,
    scope: &mut dyn Scope,
    purpose: Purpose,
    dialect: Dialect,
) -> Result<Term, Vec<Error>> {
    let places = match purpose {
        Purpose::Value(Some(ty)) => ty.scale().max(QUOTIENT_PLACES),
        _ => QUOTIENT_PLACES,
    };
    let mut checker = Checker { scope, dialect, places, conversion: None, errors: Vec::new() };
    let term = match purpose {
        Purpose::Condition => checker.condition(node),
        Purpose::Value(None) => checker.term(node, None),
        Purpose::Value(Some(ty)) => {
            let term = checker.term(node, Some(ty));
            checker.convert(node, term, ty)
        }
    };
    if checker.errors.is_empty() { Ok(term) } else { Err(checker.errors) }
}

struct Checker<'a> {
    scope: &'a mut dyn Scope,
    dialect: Dialect,
    places: u8,
    /// The arguments of the last `Iconv` or `Oconv`, which `Status` tries again.
    conversion: Option<Vec<Term>>,
    errors: Vec<Error>,
}

impl Checker<'_> {
    fn build(&self) -> Builder<'_> {
        Builder { world: self.scope.world() }
    }

    /// Notes a mistake, and goes on with a term that causes no others.
    fn keep(&mut self, result: Result<Term, Error>) -> Term {
        result.unwrap_or_else(|error| {
            self.errors.push(error);
            Term::unknown(None)
        })
    }

    fn keep_at(&mut self, node: &Node, result: Result<Term, String>) -> Term {
        self.keep(result.map_err(|why| Error::new(node.span.clone(), why)))
    }

    /// `target` is the type that the value goes straight into, which some functions round to.
    fn term(&mut self, node: &Node, target: Option<DataType>) -> Term {
        match &node.shape {
            Shape::Literal(value) => Term::constant(value),
            Shape::Name(name) => self.name(name),
            Shape::Call(name, arguments) => self.call(name, arguments, target),
            Shape::Chain(first, rest) => self.chain(first, rest, target),
            Shape::If(branches, otherwise) => self.conditional(node, branches, otherwise, target),
        }
    }

    fn name(&mut self, name: &Name) -> Term {
        match variables::find(name) {
            Some(definition) => self.definition(definition),
            None => {
                let resolved = self.scope.resolve(name);
                self.keep(resolved)
            }
        }
    }

    /// An expression from this crate's own tables.
    fn definition(&mut self, text: &str) -> Term {
        self.term(&crate::syntax::parse(text).expect("the tables are tested"), None)
    }

    fn condition(&mut self, node: &Node) -> Term {
        let term = self.term(node, None);
        let truth = self.build().truth(term);
        self.keep_at(node, truth)
    }

    /// A literal that does not convert is a mistake. Any other value fails only rows that use it.
    fn convert(&mut self, node: &Node, term: Term, to: DataType) -> Term {
        let converted = match &node.shape {
            Shape::Literal(value) if !self.scope.world().is_lossy() => {
                value.clone().convert(to, Rounding::HalfAway).map(|_| ())
            }
            _ => Ok(()),
        };
        let converted = converted.and_then(|()| self.build().convert(term, to));
        self.keep_at(node, converted)
    }

    fn conditional(
        &mut self,
        whole: &Node,
        branches: &[(Node, Node)],
        otherwise: &Node,
        target: Option<DataType>,
    ) -> Term {
        let (mut conditions, mut values) = (Vec::new(), Vec::new());
        for (condition, value) in branches {
            conditions.push(self.condition(condition));
            values.push(self.term(value, target));
        }
        values.push(self.term(otherwise, target));
        let chosen = self.build().alike(values, target).map(|(kind, mut values)| {
            let otherwise = Box::new(values.pop().expect("it was just added"));
            self.build()
                .fold(kind, Op::Choose(conditions.into_iter().zip(values).collect(), otherwise))
        });
        self.keep_at(whole, chosen)
    }
}

impl Kind {
    /// How a message names it.
    fn described(self) -> String {
        match self {
            Kind::Typed(ty) if ty.is_text() => "a text".into(),
            Kind::Typed(DataType::Integer) => "an integer".into(),
            Kind::Typed(ty) => format!("a {ty}"),
            _ => "a number".into(),
        }
    }
}
