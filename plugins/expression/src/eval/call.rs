//! One use of a function on one row: what its body reads, and where its result goes.

use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use restage_data::decimal::Misfit;
use restage_data::{Column, DataType, Rounding, Value, Values, decimal, quoted};

use super::{Text, cells};
use crate::World;
use crate::functions::{Body, Effect, Function};
use crate::number::Number;
use crate::term::{Op, Term};

/// Why a body gives no value.
#[derive(Debug)]
pub enum Stop {
    /// The result is NULL.
    Null,
    /// Completes a sentence that starts with the call and its arguments.
    Because(&'static str),
    /// A whole sentence, which names the value.
    Said(String),
    /// This argument is no format, option or the like. `check` reports it, if it is a constant.
    Misuse(usize, String),
}

impl Stop {
    pub const OVERFLOW: Stop = Stop::Because("is too large");
    pub const TOO_LONG: Stop = Stop::Because("is longer than the limit of 16 MiB");
}

impl From<String> for Stop {
    fn from(reason: String) -> Stop {
        Stop::Said(reason)
    }
}

pub type Outcome<T> = Result<T, Stop>;

/// A count or position from an argument, as near as it can be had.
#[inline]
pub fn index(number: i64) -> usize {
    usize::try_from(number.max(0)).unwrap_or(usize::MAX)
}

/// The place in an expression where a function is used.
pub struct Site {
    pub function: &'static Function,
    pub result: DataType,
    /// For each argument, whether it is the same on every row of every batch.
    constant: Vec<bool>,
    prepared: RefCell<Vec<Option<Prepared>>>,
}

/// An argument's last text, and what was made of it.
type Prepared = (String, Rc<dyn Any>);

impl Site {
    pub fn new(function: &'static Function, result: DataType, arguments: &[Term]) -> Site {
        let constant = arguments.iter().map(Term::is_constant).collect();
        Site { function, result, constant, prepared: RefCell::new(vec![None; arguments.len()]) }
    }
}

/// Where an argument's values are.
#[derive(Clone, Copy)]
pub struct Operand {
    pub column: usize,
    /// All ones for a value a row; zero for a column of one value.
    pub row_mask: usize,
    pub ty: DataType,
}

pub struct Call<'a> {
    pub(super) site: &'a Site,
    pub(super) columns: &'a [Rc<Column>],
    pub(super) operands: &'a [Operand],
    pub(super) row: usize,
    pub world: &'a dyn World,
}

impl<'a> Call<'a> {
    #[inline(always)]
    fn cell(&self, argument: usize) -> (&'a Column, usize) {
        let operand = &self.operands[argument];
        (&self.columns[operand.column], self.row & operand.row_mask)
    }

    pub fn count(&self) -> usize {
        self.operands.len()
    }

    pub fn ty(&self, argument: usize) -> DataType {
        self.operands[argument].ty
    }

    pub fn result(&self) -> DataType {
        self.site.result
    }

    #[inline]
    pub fn is_null(&self, argument: usize) -> bool {
        let (column, row) = self.cell(argument);
        column.is_null(row)
    }

    /// An integer, or a date or time as it is stored.
    #[inline]
    pub fn int(&self, argument: usize) -> i64 {
        match self.cell(argument) {
            (Column { values: Values::Int(numbers), .. }, row) => numbers[row],
            _ => unreachable!("the checker converts arguments"),
        }
    }

    #[inline]
    pub fn float(&self, argument: usize) -> f64 {
        match self.cell(argument) {
            (Column { values: Values::Float(numbers), .. }, row) => numbers[row],
            _ => unreachable!("the checker converts arguments"),
        }
    }

    #[inline]
    pub fn bytes(&self, argument: usize) -> &'a [u8] {
        match self.cell(argument) {
            (Column { values: Values::Varlen(strings), .. }, row) => strings.get(row),
            _ => unreachable!("the checker converts arguments"),
        }
    }

    #[inline]
    pub fn text(&self, argument: usize) -> &'a str {
        assert!(self.ty(argument).is_text());
        // SAFETY: a text column is UTF-8. `Frame::set` checks those that come from outside, and a
        // body writes text only through `Text` or as a `Value`.
        unsafe { std::str::from_utf8_unchecked(self.bytes(argument)) }
    }

    /// A number, or a text that reads as one.
    #[inline(always)]
    pub fn number(&self, argument: usize) -> Outcome<Number> {
        self.try_number(argument).ok_or_else(|| self.no_number(argument))
    }

    #[inline(always)]
    pub fn try_number(&self, argument: usize) -> Option<Number> {
        let (column, row) = self.cell(argument);
        let scale = self.ty(argument).scale();
        match &column.values {
            Values::Int(numbers) => Some(Number::Exact(numbers[row].into(), scale)),
            Values::Wide(numbers) => Some(Number::Exact(numbers.get(row), scale)),
            Values::Float(numbers) => Some(Number::Float(numbers[row])),
            Values::Varlen(_) if self.ty(argument).is_text() => Number::parse(self.text(argument)),
            Values::Varlen(_) => None,
        }
    }

    #[cold]
    fn no_number(&self, argument: usize) -> Stop {
        format!("{} is not a number", quoted(&self.value(argument).to_string())).into()
    }

    pub fn value(&self, argument: usize) -> Value<'a> {
        let (column, row) = self.cell(argument);
        column.get(self.ty(argument), row)
    }

    /// What `make` gives for a text argument, such as a format, made again only if that changes.
    #[inline]
    pub fn prepared<T: 'static>(
        &self,
        argument: usize,
        make: impl FnOnce(&str) -> Result<T, String>,
    ) -> Outcome<Rc<T>> {
        let kept = &mut self.site.prepared.borrow_mut()[argument];
        if let Some((text, made)) = kept
            && (self.site.constant[argument] || text == self.text(argument))
            && let Ok(made) = made.clone().downcast()
        {
            return Ok(made);
        }
        let text = self.text(argument);
        let made = Rc::new(make(text).map_err(|why| Stop::Misuse(argument, why))?);
        *kept = Some((text.into(), made.clone()));
        Ok(made)
    }

    /// Adds the result to `out`, or says why the row is bad and adds NULL.
    #[inline(always)]
    pub(super) fn append_to(&self, out: &mut Column) -> Result<(), String> {
        self.run(out).or_else(|stop| self.stopped(stop, out))
    }

    #[inline(always)]
    fn run(&self, out: &mut Column) -> Outcome<()> {
        match (self.site.function.body, &mut out.values) {
            (Body::Int(body), Values::Int(numbers)) => numbers.push(body(self)?),
            (Body::Test(body), Values::Int(numbers)) => numbers.push(body(self)?.into()),
            (Body::Float(body), Values::Float(numbers)) => numbers.push(self.finite(body(self)?)?),
            (Body::Number(body), _) => self.store(body(self)?, out)?,
            (Body::Text(body), Values::Varlen(strings)) => {
                let source = match self.operands.first().map(|_| &self.cell(0).0.values) {
                    Some(Values::Varlen(source)) => source.bytes.as_slice(),
                    _ => &[],
                };
                let mut text = Text::new(&mut strings.bytes, source);
                body(self, &mut text)?;
                if text.is_too_long() {
                    return Err(Stop::TOO_LONG);
                }
                strings.end_value();
            }
            (Body::Pick(body), _) => {
                let (column, row) = self.cell(body(self)?);
                cells::push_from(out, column, row);
            }
            (Body::Value(body), _) => self.store_value(body(self)?, out)?,
            _ => unreachable!("a function's body suits its result"),
        }
        Ok(())
    }

    /// Infinity and NaN pass through a function, but none makes them.
    #[inline]
    fn finite(&self, result: f64) -> Outcome<f64> {
        let given = |argument| self.ty(argument).is_float() && !self.float(argument).is_finite();
        match result {
            _ if result.is_finite() || (0..self.count()).any(given) => Ok(result),
            _ if result.is_nan() => Err(Stop::Because("is undefined")),
            _ => Err(Stop::Because("is infinite, or too large for a double")),
        }
    }

    #[inline(always)]
    fn store(&self, number: Number, out: &mut Column) -> Outcome<()> {
        let ty = self.result();
        match &mut out.values {
            Values::Float(numbers) => numbers.push(self.finite(number.to_float())?),
            Values::Varlen(strings) => {
                if let Number::Float(float) = number {
                    self.finite(float)?;
                }
                Text::new(&mut strings.bytes, &[]).push_number(number.shortest());
                strings.end_value();
            }
            _ => match number.digits(ty.scale(), Rounding::HalfAway) {
                Some(digits) if fits(digits, ty) => cells::push_digits(out, digits),
                _ => {
                    return Err(Misfit::TooLarge
                        .describe(&number.to_value().to_string(), ty)
                        .into());
                }
            },
        }
        Ok(())
    }

    fn store_value(&self, value: Value, out: &mut Column) -> Outcome<()> {
        match value.convert(self.result(), Rounding::HalfAway)? {
            Value::Decimal(digits, _) => cells::push_digits(out, digits),
            Value::Null => return Err(Stop::Null),
            value => {
                let nulls = std::mem::take(&mut out.nulls);
                out.push(&value);
                out.nulls = nulls;
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn stopped(&self, stop: Stop, out: &mut Column) -> Result<(), String> {
        cells::truncate(out, out.len());
        cells::push_null(out);
        match stop {
            Stop::Null => Ok(()),
            Stop::Because(why) => Err(format!("{} {why}", self.shown())),
            Stop::Said(reason) | Stop::Misuse(_, reason) => Err(reason),
        }
    }

    /// The call as it would be written with its values.
    fn shown(&self) -> String {
        let shown = |argument| match self.value(argument) {
            Value::Text(text) => quoted(&text),
            other => other.to_string(),
        };
        let arguments: Vec<String> = (0..self.count().min(8)).map(shown).collect();
        match self.site.function.name() {
            symbol if symbol.len() == 1 => arguments.join(&format!(" {symbol} ")),
            name => format!("{name}({})", arguments.join(", ")),
        }
    }
}

#[inline(always)]
fn fits(digits: i128, ty: DataType) -> bool {
    match ty {
        DataType::Decimal(d) => decimal::fits(digits, d.precision),
        _ => ty
            .integer_range()
            .is_some_and(|(least, most)| (least.into()..=most.into()).contains(&digits)),
    }
}

/// Tries a call with stand-ins for the arguments that vary, to find a constant that is misused.
pub fn check_constants(
    site: &Site,
    arguments: &[Term],
    spans: &[Range<usize>],
    world: &dyn World,
) -> Result<(), crate::Error> {
    let column = |term: &Term| match &term.op {
        Op::Constant(column) => column.clone(),
        _ => {
            let mut column = cells::empty(term.kind.ty(), 1);
            cells::push_filler(&mut column);
            Rc::new(column)
        }
    };
    let columns: Vec<_> = arguments.iter().map(column).collect();
    if site.function.effect > Effect::Outside || columns.iter().any(|column| column.is_null(0)) {
        return Ok(());
    }
    let operand =
        |(column, term): (usize, &Term)| Operand { column, row_mask: 0, ty: term.kind.ty() };
    let operands: Vec<_> = arguments.iter().enumerate().map(operand).collect();
    let call = Call { site, columns: &columns, operands: &operands, row: 0, world };
    match call.run(&mut cells::empty(site.result, 1)) {
        Err(Stop::Misuse(at, why)) if at < spans.len() && arguments[at].is_constant() => {
            Err(crate::Error::new(spans[at].clone(), why))
        }
        _ => Ok(()),
    }
}
