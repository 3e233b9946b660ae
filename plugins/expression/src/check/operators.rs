//! Checks chains of operators.

use restage_data::{DataType, Rounding, Value};

use super::{Checker, Dialect, rules};
use crate::functions::operators::{self, EQUAL, GREATER, LESS};
use crate::number::Number;
use crate::syntax::{Node, Operator, Shape};
use crate::term::{Kind, Op};
use crate::{Error, Term};

/// A term, and where it was written.
struct Side<'a>(Term, &'a Node);

impl Checker<'_> {
    pub(super) fn chain(
        &mut self,
        first: &Node,
        rest: &[(Operator, Node)],
        target: Option<DataType>,
    ) -> Term {
        match rest[0].0 {
            Operator::And | Operator::Or => return self.logic(first, rest),
            Operator::Concatenate => return self.concatenation(first, rest),
            _ => {}
        }
        let mut left = self.term(first, None);
        for (at, (operator, node)) in rest.iter().enumerate() {
            let right = self.term(node, None);
            let sides = [Side(left, if at == 0 { first } else { node }), Side(right, node)];
            let done = self.binary(*operator, sides, target.filter(|_| at + 1 == rest.len()));
            left = self.keep(done.map_err(|why| Error::new(first.span.start..node.span.end, why)));
        }
        left
    }

    fn concatenation(&mut self, first: &Node, rest: &[(Operator, Node)]) -> Term {
        let mut parts = Vec::new();
        for node in [first].into_iter().chain(rest.iter().map(|(_, node)| node)) {
            let term = self.term(node, None);
            parts.push(self.convert(node, term, DataType::TEXT));
        }
        self.build().apply(&operators::CONCATENATE, parts, Kind::Typed(DataType::TEXT))
    }

    fn logic(&mut self, first: &Node, rest: &[(Operator, Node)]) -> Term {
        // It is true when all of any one of these are.
        let mut ways = vec![vec![self.condition(first)]];
        for (operator, node) in rest {
            let next = self.condition(node);
            if *operator == Operator::Or {
                ways.push(Vec::new());
            } else if self.dialect == Dialect::Sequence && ways.len() > 1 {
                ways = vec![vec![self.any_way(ways)]];
            }
            ways.last_mut().expect("there is a first").push(next);
        }
        self.any_way(ways)
    }

    fn any_way(&self, ways: Vec<Vec<Term>>) -> Term {
        let join = |settles, mut parts: Vec<Term>| match parts.len() {
            1 => parts.remove(0),
            _ => self.build().fold(Kind::TRUTH, Op::Logic(settles, parts)),
        };
        join(true, ways.into_iter().map(|parts| join(false, parts)).collect())
    }

    fn binary(
        &mut self,
        operator: Operator,
        sides: [Side; 2],
        target: Option<DataType>,
    ) -> Result<Term, String> {
        let orders = match operator {
            Operator::Equal => EQUAL,
            Operator::NotEqual => LESS | GREATER,
            Operator::Less => LESS,
            Operator::LessOrEqual => LESS | EQUAL,
            Operator::Greater => GREATER,
            Operator::GreaterOrEqual => GREATER | EQUAL,
            Operator::Matches => {
                let texts = self.both(sides, DataType::TEXT);
                return Ok(self.build().apply(&operators::MATCHES, texts, Kind::TRUTH));
            }
            _ => return self.arithmetic(operator, sides, target),
        };
        self.comparison(orders, sides)
    }

    fn both(&mut self, sides: [Side; 2], to: DataType) -> Vec<Term> {
        sides.into_iter().map(|Side(term, node)| self.convert(node, term, to)).collect()
    }

    fn arithmetic(
        &mut self,
        operator: Operator,
        sides: [Side; 2],
        target: Option<DataType>,
    ) -> Result<Term, String> {
        let number = |Side(term, node)| {
            if let Shape::Literal(Value::Text(text)) = &node.shape
                && Number::parse(text).is_none()
            {
                return Err(format!(
                    "{} is not a number; `:` joins texts",
                    restage_data::quoted(text)
                ));
            }
            self.build().number(term).map_err(|why| {
                format!("{why}; see DateOffsetByDays, DaysSinceFromDate and their like")
            })
        };
        let [a, b] = sides.map(number);
        let (a, b) = (a?, b?);
        let (function, kind) = match operator {
            Operator::Add => (&operators::ADD, rules::sum(a.kind, b.kind)),
            Operator::Subtract => (&operators::SUBTRACT, rules::sum(a.kind, b.kind)),
            Operator::Multiply => {
                (&operators::MULTIPLY, rules::product(a.kind, b.kind, self.places))
            }
            Operator::Divide => {
                (&operators::DIVIDE, rules::quotient(a.kind, b.kind, self.places, target))
            }
            _ => (&operators::POWER, rules::DOUBLE),
        };
        let build = self.build();
        let operands = match kind {
            rules::DOUBLE => build.alike(vec![a, b], Some(DataType::Double))?.1,
            _ => vec![a, b],
        };
        Ok(build.apply(function, operands, kind))
    }

    fn comparison(&mut self, orders: i64, sides: [Side; 2]) -> Result<Term, String> {
        let [a, b] = [sides[0].0.kind, sides[1].0.kind];
        let is_text = |kind| matches!(kind, Kind::Typed(ty) if ty.is_text());
        let is_number = |kind: Kind| kind == Kind::Numeral || kind.ty().is_number();
        let is_loose = self.dialect == Dialect::Sequence;
        let (function, mut operands) = match (a, b) {
            (Kind::Unknown, _) | (_, Kind::Unknown) => {
                return Ok(Term::unknown(Some(Kind::TRUTH.ty())));
            }
            _ if (is_text(a) || is_number(a)) && (is_text(b) || is_number(b)) => {
                let function = match (is_text(a), is_text(b)) {
                    (true, _) | (_, true) if is_loose => &operators::COMPARE_LOOSELY,
                    (true, true) => &operators::COMPARE_BYTES,
                    _ => &operators::COMPARE_NUMBERS,
                };
                (function, self.comparable(sides.map(|side| side.0), is_text(a) && is_text(b))?)
            }
            _ => {
                let ty = match (is_text(a), is_text(b)) {
                    (true, _) => self.type_against(&sides[0].0, b),
                    (_, true) => self.type_against(&sides[1].0, a),
                    _ => rules::common(a, b)?.ty(),
                };
                let function = match ty.layout() {
                    _ if a == Kind::Numeral || b == Kind::Numeral => &operators::COMPARE_NUMBERS,
                    restage_data::Layout::Varlen => &operators::COMPARE_BYTES,
                    _ => &operators::COMPARE_NUMBERS,
                };
                (function, self.both(sides, ty))
            }
        };
        operands.push(Term::constant(&Value::Int(orders)));
        Ok(self.build().apply(function, operands, Kind::TRUTH))
    }

    /// Numbers and texts, in the types that compare fastest.
    fn comparable(&self, sides: [Term; 2], both_text: bool) -> Result<Vec<Term>, String> {
        let any_float = sides.iter().any(|side| side.kind.ty().is_float());
        let ready = |side: Term| {
            let read = match side.value() {
                Some(Value::Text(text)) if !both_text => Number::parse(&text),
                _ => None,
            };
            let side = read.map_or(side, |number| Term::constant(&number.to_value()));
            match any_float && side.kind.ty().is_number() {
                true => self.build().convert(side, DataType::Double),
                false => Ok(side),
            }
        };
        sides.into_iter().map(ready).collect()
    }

    /// The type in which a text is compared with a date, a boolean or the like.
    fn type_against(&self, text: &Term, other: Kind) -> DataType {
        let stays_text = match text.value() {
            Some(value) if self.dialect == Dialect::Sequence => {
                value.convert(other.ty(), Rounding::Exact).is_err()
            }
            value => value.is_some_and(|value| value.to_string().trim().is_empty()),
        };
        if stays_text { DataType::TEXT } else { other.ty() }
    }
}
