//! An expression whose names are resolved and whose every part has a type.

use std::rc::Rc;

use restage_data::{Column, DataType, Rounding, Value};

use crate::eval::{Site, narrowed};
use crate::functions::Effect;

#[derive(Clone)]
pub struct Term {
    pub(crate) kind: Kind,
    pub(crate) op: Op,
    /// The strongest effect of any part.
    pub(crate) effect: Effect,
}

/// A type, as the checker knows it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Typed(DataType),
    /// What arithmetic on text gives: an exact number of any scale, held as text.
    Numeral,
    /// A NULL that fits any type.
    Null,
    /// Found only at run time, or lost to a mistake.
    Unknown,
}

#[derive(Clone)]
pub(crate) enum Op {
    /// A column of one row.
    Constant(Rc<Column>),
    /// Has no value yet, and is never evaluated.
    Unknown,
    /// A slot of the frame.
    Slot(usize),
    /// A register of the machine.
    Register(usize),
    Apply(Rc<Site>, Vec<Term>),
    /// Conditions with their values, and the value where none holds.
    Choose(Vec<(Term, Term)>, Box<Term>),
    /// `Or` if this truth settles it, else `And`.
    Logic(bool, Vec<Term>),
    /// The first, or else where that is NULL the second.
    Coalesce(Box<[Term; 2]>),
    /// Whether it can be computed.
    Valid(Box<Term>),
}

impl Kind {
    /// The type of what tests and comparisons give: 1 or 0.
    pub const TRUTH: Kind = Kind::Typed(DataType::Integer);

    /// The type in which its values are held.
    pub fn ty(self) -> DataType {
        match self {
            Kind::Typed(ty) => ty,
            _ => DataType::TEXT,
        }
    }
}

impl Term {
    pub(crate) fn new(kind: Kind, op: Op) -> Term {
        let own = match &op {
            Op::Register(_) => Effect::ByRow,
            Op::Apply(site, _) => site.function.effect,
            _ => Effect::None,
        };
        let mut term = Term { kind, op, effect: own };
        term.effect = term.parts().iter().fold(own, |most, part| most.max(part.effect));
        term
    }

    /// A value in the type that it has when written as a literal.
    pub fn constant(value: &Value) -> Term {
        let ty = match *value {
            Value::Null | Value::Text(_) => DataType::TEXT,
            Value::Boolean(_) => DataType::Boolean,
            Value::Int(number) if i32::try_from(number).is_ok() => DataType::Integer,
            Value::Int(_) => DataType::Bigint,
            Value::Decimal(digits, scale) => {
                let figures = digits.unsigned_abs().checked_ilog10().unwrap_or(0) as u8 + 1;
                DataType::decimal(figures.max(scale).min(38), scale)
            }
            Value::Real(_) => DataType::Real,
            Value::Double(_) => DataType::Double,
            Value::Bytes(_) => DataType::Varbinary,
            Value::Date(_) => DataType::Date,
            Value::Time(_) => DataType::Time,
            Value::Timestamp(_) => DataType::Timestamp,
            Value::Timestamptz(_) => DataType::Timestamptz,
        };
        let kind = if value.is_null() { Kind::Null } else { Kind::Typed(ty) };
        Term::from_column(kind, Column::of(ty, [value.clone()]))
    }

    pub(crate) fn from_column(kind: Kind, column: Column) -> Term {
        Term::new(kind, Op::Constant(Rc::new(narrowed(column))))
    }

    pub fn typed_constant(ty: DataType, value: Value) -> Result<Term, String> {
        let value = value.convert(ty, Rounding::HalfAway)?;
        Ok(Term::from_column(Kind::Typed(ty), Column::of(ty, [value])))
    }

    /// What `check` has in place of a value, whose type it may know.
    pub fn unknown(ty: Option<DataType>) -> Term {
        Term::new(ty.map_or(Kind::Unknown, Kind::Typed), Op::Unknown)
    }

    /// The column in a slot of the [`Frame`](crate::Frame).
    pub fn slot(slot: usize, ty: DataType) -> Term {
        Term::new(Kind::Typed(ty), Op::Slot(slot))
    }

    /// The value in a register of the [`Machine`](crate::Machine).
    pub fn register(register: usize, ty: DataType) -> Term {
        Term::new(Kind::Typed(ty), Op::Register(register))
    }

    /// This term's value, once it has been put in a slot.
    pub fn in_slot(&self, slot: usize) -> Term {
        Term::new(self.kind, Op::Slot(slot))
    }

    /// This term's value, once it has been put in a register.
    pub fn in_register(&self, register: usize) -> Term {
        Term::new(self.kind, Op::Register(register))
    }

    /// Nothing, if it is found only at run time.
    pub fn ty(&self) -> Option<DataType> {
        (self.kind != Kind::Unknown).then_some(self.kind.ty())
    }

    /// The slot, if this is no more than what a slot holds.
    pub fn as_slot(&self) -> Option<usize> {
        match self.op {
            Op::Slot(slot) => Some(slot),
            _ => None,
        }
    }

    /// The slots that it reads, each once for each use.
    pub fn slots(&self) -> Vec<usize> {
        let (mut slots, mut waiting) = (Vec::new(), vec![self]);
        while let Some(term) = waiting.pop() {
            slots.extend(term.as_slot());
            waiting.extend(term.parts());
        }
        slots
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.op, Op::Constant(_))
    }

    /// Its value, if it is a constant.
    pub(crate) fn value(&self) -> Option<Value<'_>> {
        match &self.op {
            Op::Constant(column) => Some(column.get(self.kind.ty(), 0)),
            _ => None,
        }
    }

    /// Whether only a [`Machine`](crate::Machine) can evaluate it.
    pub fn goes_by_row(&self) -> bool {
        self.effect >= Effect::ByRow
    }

    /// Whether one of its functions must see every row, in order.
    pub fn needs_one_stream(&self) -> bool {
        self.effect == Effect::Ordered
    }

    pub(crate) fn parts(&self) -> Vec<&Term> {
        match &self.op {
            Op::Constant(_) | Op::Unknown | Op::Slot(_) | Op::Register(_) => Vec::new(),
            Op::Apply(_, parts) | Op::Logic(_, parts) => parts.iter().collect(),
            Op::Choose(branches, otherwise) => {
                branches.iter().flat_map(|(a, b)| [a, b]).chain([&**otherwise]).collect()
            }
            Op::Coalesce(pair) => pair.iter().collect(),
            Op::Valid(inner) => vec![inner],
        }
    }
}
