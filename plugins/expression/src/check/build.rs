//! Makes terms out of terms, converting and folding as it goes.

use std::rc::Rc;

use restage_data::{DataType, Value};

use super::rules;
use crate::eval::Site;
use crate::functions::{Effect, Function, casts, lossy, operators};
use crate::term::{Kind, Op};
use crate::{Frame, Mask, Term, World};

pub struct Builder<'a> {
    pub world: &'a dyn World,
}

impl Builder<'_> {
    /// The arguments have the types that the function's body reads.
    pub fn apply(&self, function: &'static Function, arguments: Vec<Term>, kind: Kind) -> Term {
        self.fold(kind, Op::Apply(Rc::new(Site::new(function, kind.ty(), &arguments)), arguments))
    }

    /// A constant that has no value is left as it is, to fail just the rows that come to it.
    pub(crate) fn fold(&self, kind: Kind, op: Op) -> Term {
        let term = Term::new(kind, op);
        let parts = term.parts();
        if kind == Kind::Unknown || parts.iter().any(|part| part.kind == Kind::Unknown) {
            return Term { op: Op::Unknown, ..term };
        }
        if term.effect == Effect::None && parts.iter().all(|part| part.is_constant()) {
            let mut bad = Vec::new();
            let column = Frame::new(1).evaluate(&term, &Mask::all(1), self.world, &mut bad);
            if bad.is_empty() {
                return Term::from_column(kind, column);
            }
        }
        term
    }

    /// As an assignment converts.
    pub fn convert(&self, term: Term, to: DataType) -> Result<Term, String> {
        let (from, kind) = (term.kind.ty(), Kind::Typed(to));
        let holds_digits = match (from, to) {
            (DataType::Decimal(a), DataType::Decimal(b)) => {
                a.scale == b.scale && a.precision <= b.precision
            }
            _ => false,
        };
        match term.kind {
            Kind::Unknown => Ok(Term { kind, ..term }),
            Kind::Null if term.is_constant() => Term::typed_constant(to, Value::Null),
            _ if self.world.is_lossy() && lossy::differs(from, to) => {
                Ok(self.convert_lossily(term, to))
            }
            _ if from.widens_to(to) || holds_digits => Ok(Term { kind, ..term }),
            _ if !from.converts_to(to) => Err(format!(
                "this is {}, which cannot become {}",
                term.kind.described(),
                kind.described()
            )),
            _ if to.max_length().is_some() && !from.is_text() => {
                self.convert(self.convert(term, DataType::TEXT)?, to)
            }
            _ => Ok(self.apply(casts::between(from, to), vec![term], kind)),
        }
    }

    fn convert_lossily(&self, mut term: Term, to: DataType) -> Term {
        if to.is_text() && matches!(term.kind.ty(), DataType::Decimal(_)) {
            term = self.apply(&lossy::PADDED, vec![term], Kind::Typed(DataType::TEXT));
        }
        self.apply(&lossy::CAST, vec![term], Kind::Typed(to))
    }

    /// Converts values that take each other's place to `target`, or else to a type that holds all.
    pub(crate) fn alike(
        &self,
        values: Vec<Term>,
        target: Option<DataType>,
    ) -> Result<(Kind, Vec<Term>), String> {
        let kind = match target {
            Some(ty) => Kind::Typed(ty),
            None => {
                values.iter().try_fold(Kind::Null, |kind, value| rules::common(kind, value.kind))?
            }
        };
        let convert = |value| self.convert(value, kind.ty());
        Ok((kind, values.into_iter().map(convert).collect::<Result<_, _>>()?))
    }

    /// What [`Call::number`](crate::eval::Call::number) reads.
    pub fn number(&self, term: Term) -> Result<Term, String> {
        match term.kind {
            Kind::Null => self.convert(term, DataType::Integer),
            Kind::Typed(DataType::Real) => self.convert(term, DataType::Double),
            kind if kind.ty().converts_to(DataType::Double) => Ok(term),
            kind => Err(format!("this is {}, where a number is needed", kind.described())),
        }
    }

    /// An integer that is zero for false.
    pub fn truth(&self, term: Term) -> Result<Term, String> {
        match term.kind {
            Kind::Null | Kind::Unknown => self.convert(term, DataType::Integer),
            Kind::Typed(ty) if ty.is_integer() || ty == DataType::Boolean => Ok(term),
            kind if kind.ty().converts_to(DataType::Double) => {
                Ok(self.apply(&operators::TRUTH, vec![term], Kind::TRUTH))
            }
            kind => Err(format!("this is {}, which is neither true nor false", kind.described())),
        }
    }
}

impl Term {
    /// As assigned to a column of that type.
    pub fn converted(self, to: DataType, world: &dyn World) -> Result<Term, String> {
        Builder { world }.convert(self, to)
    }

    /// The same, but that NULL makes a bad row.
    pub fn not_null(self, world: &dyn World) -> Term {
        let refusal = Builder { world }.apply(&casts::NOT_NULL, Vec::new(), self.kind);
        self.or_else(refusal)
    }

    /// This, or where it is NULL another of the same type.
    pub fn or_else(self, other: Term) -> Term {
        Term::new(self.kind, Op::Coalesce(Box::new([self, other])))
    }
}
