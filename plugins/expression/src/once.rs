//! Evaluates an expression once, on the host, as sequences and `restage eval` do.

use restage_data::{DataType, Value};

use crate::check::{self, Dialect};
use crate::functions::FIELD_MARK;
use crate::syntax::{Node, Operator, Shape};
use crate::{Error, Expression, Frame, Level, Mask, Name, Purpose, Scope, Term, World};

type Typed = (DataType, Value<'static>);

impl Expression {
    /// The value, with BASIC's loose typing, as assigned to `target` if there is one.
    pub fn evaluate(
        &self,
        lookup: impl Fn(&str) -> Option<Typed>,
        target: Option<DataType>,
    ) -> Result<Typed, Error> {
        self.evaluate_in(&Local::new(&lookup), target)
    }

    /// The same, for a caller that takes the expression's log messages and user status.
    pub fn evaluate_in(&self, world: &dyn World, target: Option<DataType>) -> Result<Typed, Error> {
        let mut scope = Values { world, lines_are_fields: self.uses_field_marks() };
        let term = check::compile(&self.0, &mut scope, Purpose::Value(target), Dialect::Sequence)
            .map_err(|mut errors| errors.swap_remove(0))?;
        let (ty, mut bad) = (term.ty().unwrap_or(DataType::TEXT), Vec::new());
        let column = Frame::new(1).evaluate(&term, &Mask::all(1), world, &mut bad);
        match bad.into_iter().next() {
            Some(bad) => Err(Error::new(self.0.span.clone(), bad.reason)),
            None => Ok((ty, column.get(ty, 0).into_owned())),
        }
    }

    /// The parts whose texts, joined, are its text: the operands of `:`, in the branch that each
    /// `If` takes. Each has its span.
    pub fn parts<E>(
        &self,
        holds: &dyn Fn(&Expression) -> Result<bool, E>,
    ) -> Result<Vec<(Expression, std::ops::Range<usize>)>, E> {
        let parts = |node: &Node| Expression(node.clone()).parts(holds);
        match &self.0.shape {
            Shape::Chain(first, rest)
                if rest.iter().all(|(by, _)| *by == Operator::Concatenate) =>
            {
                let operands = [&**first].into_iter().chain(rest.iter().map(|(_, node)| node));
                Ok(operands.map(parts).collect::<Result<Vec<_>, E>>()?.concat())
            }
            Shape::If(branches, otherwise) => {
                for (condition, branch) in branches {
                    if holds(&Expression(condition.clone()))? {
                        return parts(branch);
                    }
                }
                parts(otherwise)
            }
            _ => Ok(vec![(self.clone(), self.0.span.clone())]),
        }
    }

    /// The mistakes that need no values to be found: in the calls of functions, mostly.
    pub fn mistakes(&self) -> Vec<Error> {
        let mut scope = AnyName(Local::new(&|_| None));
        let compiled = check::compile(&self.0, &mut scope, Purpose::Value(None), Dialect::Sequence);
        compiled.err().unwrap_or_default()
    }

    fn uses_field_marks(&self) -> bool {
        self.0.descendants().iter().any(|node| match &node.shape {
            Shape::Name(name) | Shape::Call(name, _) => {
                ["@FM", "@AM", "Extract"].iter().any(|mark| name.text.eq_ignore_ascii_case(mark))
            }
            _ => false,
        })
    }
}

struct Values<'a> {
    world: &'a dyn World,
    /// DataStage puts field marks between the lines of a command's output.
    lines_are_fields: bool,
}

impl Scope for Values<'_> {
    fn world(&self) -> &dyn World {
        self.world
    }

    fn resolve(&mut self, name: &Name) -> Result<Term, Error> {
        match self.world.lookup(&name.text) {
            Some((_, Value::Text(output)))
                if self.lines_are_fields && name.text.ends_with(".$CommandOutput") =>
            {
                Ok(Term::constant(&Value::Text(output.replace('\n', FIELD_MARK).into())))
            }
            Some((ty, value)) => {
                Term::typed_constant(ty, value).map_err(|why| Error::new(name.span.clone(), why))
            }
            None => Err(Error::new(name.span.clone(), format!("`{}` is not known", name.text))),
        }
    }
}

struct AnyName<'a>(Local<'a>);

impl Scope for AnyName<'_> {
    fn world(&self) -> &dyn World {
        &self.0
    }

    fn resolve(&mut self, _: &Name) -> Result<Term, Error> {
        Ok(Term::unknown(None))
    }
}

/// This machine's clock and zone rules, and what the caller supplies of the rest.
pub struct Local<'a> {
    pub lookup: &'a dyn Fn(&str) -> Option<Typed>,
    pub log: &'a dyn Fn(Level, &str),
    pub set_user_status: &'a dyn Fn(&str),
    pub next_key: &'a dyn Fn(&str, i64) -> Result<i64, String>,
}

impl<'a> Local<'a> {
    /// Logs to standard error, and has no user status and no counters.
    pub fn new(lookup: &'a dyn Fn(&str) -> Option<Typed>) -> Local<'a> {
        Local {
            lookup,
            log: &|_, message| eprintln!("{message}"),
            set_user_status: &|_| {},
            next_key: &|_, _| Err(crate::NO_COUNTERS.into()),
        }
    }

    /// What [`World::zone_offset`] gives on this machine.
    pub fn offset_in(zone: &str, seconds: i64) -> Option<i32> {
        let instant = jiff::Timestamp::from_second(seconds).ok()?;
        Some(jiff::tz::TimeZone::get(zone).ok()?.to_offset(instant).seconds())
    }
}

impl World for Local<'_> {
    fn lookup(&self, name: &str) -> Option<Typed> {
        (self.lookup)(name)
    }

    fn now(&self) -> (i64, i32) {
        let now = jiff::Timestamp::now();
        (now.as_microsecond(), jiff::tz::TimeZone::system().to_offset(now).seconds())
    }

    fn zone_offset(&self, zone: &str, seconds: i64) -> Option<i32> {
        Local::offset_in(zone, seconds)
    }

    fn log(&self, level: Level, message: &str) {
        (self.log)(level, message);
    }

    fn set_user_status(&self, status: &str) {
        (self.set_user_status)(status);
    }

    fn next_key(&self, counter: &str, least: i64) -> Result<i64, String> {
        (self.next_key)(counter, least)
    }
}
