//! Evaluates a term for a whole batch, one operation at a time.

use std::rc::Rc;

use restage_data::{BadValue, Column, DataType, Values};

use super::vector::{Blend, Vector, any_null, merge_flags, truths};
use super::{Call, Mask, Operand, Site, cells};
use crate::functions::Effect;
use crate::term::{Op, Term};
use crate::{World, lanes};

/// The most that one operation's texts take in one batch.
const MAX_COLUMN_BYTES: usize = 256 << 20;

/// The columns of one batch that terms read.
pub struct Frame {
    rows: usize,
    pub(super) slots: Vec<Slot>,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub vector: Vector,
    /// In order of row. Such a row is bad only if it reads this slot.
    pub invalid: Vec<BadValue>,
}

impl Frame {
    pub fn new(rows: usize) -> Frame {
        Frame { rows, slots: Vec::new() }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// # Panics
    /// If a text is not UTF-8.
    pub fn set(&mut self, slot: usize, ty: DataType, column: Column) {
        if let Values::Varlen(strings) = &column.values {
            assert!(!ty.is_text() || lanes::is_ascii(&strings.bytes) || strings.is_text());
        }
        let mut column = cells::narrowed(column);
        if !column.has_nulls() {
            column.nulls.clear();
        }
        self.put(slot, Slot { vector: Vector::new(column, ty), invalid: Vec::new() });
    }

    /// Fills a slot with a term's values, and returns the rows for which there is none.
    pub fn derive(
        &mut self,
        slot: usize,
        term: &Term,
        rows: &Mask,
        world: &dyn World,
    ) -> &[BadValue] {
        let mut invalid = Vec::new();
        let vector = Evaluation { frame: self, world, bad: &mut invalid }.vector(term, rows);
        invalid.sort_by_key(|value| value.row);
        invalid.dedup_by_key(|value| value.row);
        self.put(slot, Slot { vector, invalid });
        &self.slots[slot].invalid
    }

    fn put(&mut self, slot: usize, content: Slot) {
        if self.slots.len() <= slot {
            let unused = Vector::new(cells::empty(DataType::Integer, 0), DataType::Integer);
            self.slots.resize(slot + 1, Slot { vector: unused, invalid: Vec::new() });
        }
        self.slots[slot] = content;
    }

    /// A column as long as the frame. Those of the `rows` that have no value are added to `bad`.
    pub fn evaluate(
        &self,
        term: &Term,
        rows: &Mask,
        world: &dyn World,
        bad: &mut Vec<BadValue>,
    ) -> Column {
        let mut vector = Evaluation { frame: self, world, bad }.vector(term, rows);
        vector.spread(self.rows);
        cells::stored(Rc::unwrap_or_clone(vector.column), term.kind.ty())
    }

    /// Those of the `rows` for which a condition holds.
    pub fn filter(
        &self,
        condition: &Term,
        rows: &Mask,
        world: &dyn World,
        bad: &mut Vec<BadValue>,
    ) -> Mask {
        let mut evaluation = Evaluation { frame: self, world, bad };
        match &condition.op {
            Op::Logic(settles, parts) => evaluation.logic(*settles, parts, rows).0,
            _ => evaluation.vector(condition, rows).rows_that_are(true, rows),
        }
    }
}

struct Evaluation<'a> {
    frame: &'a Frame,
    world: &'a dyn World,
    bad: &'a mut Vec<BadValue>,
}

impl Evaluation<'_> {
    fn vector(&mut self, term: &Term, rows: &Mask) -> Vector {
        let ty = term.kind.ty();
        let vector = match &term.op {
            Op::Constant(column) => Vector { column: column.clone(), is_constant: true, ty },
            Op::Slot(slot) => self.read(*slot, rows),
            Op::Apply(site, parts) => {
                let mut arguments = Vec::with_capacity(parts.len());
                for part in parts {
                    arguments.push(self.vector(part, rows));
                }
                self.apply(site, &arguments, rows)
            }
            Op::Choose(branches, otherwise) => self.choose(ty, branches, otherwise, rows),
            Op::Logic(settles, parts) => truths(self.logic(*settles, parts, rows)),
            Op::Coalesce(pair) => self.coalesce(ty, pair, rows),
            Op::Valid(inner) => self.valid(inner, rows),
            Op::Unknown | Op::Register(_) => unreachable!("a frame has no such value"),
        };
        // A conversion that changes no value changes only the term's type.
        Vector { ty, ..vector }
    }

    fn read(&mut self, slot: usize, rows: &Mask) -> Vector {
        let Slot { vector, invalid } = &self.frame.slots[slot];
        self.bad.extend(invalid.iter().filter(|value| rows.contains(value.row as usize)).cloned());
        vector.clone()
    }

    #[inline(never)]
    fn apply(&mut self, site: &Site, arguments: &[Vector], rows: &Mask) -> Vector {
        let function = site.function;
        let uniform = arguments.iter().all(|argument| argument.is_constant);
        if uniform && function.effect <= Effect::Outside && !rows.is_empty() {
            let mut bad = Vec::new();
            let column = lift(site, arguments, &Mask::all(1), self.world, &mut bad);
            if bad.is_empty() {
                return Vector { is_constant: true, ..Vector::new(column, site.result) };
            }
        }
        if function.effect == Effect::Noticed {
            // A row that has failed goes on as NULL, into branches that it would never have taken.
            let mut rows = rows.clone();
            self.bad.iter().for_each(|value| rows.remove(value.row as usize));
            return Vector::new(lift(site, arguments, &rows, self.world, self.bad), site.result);
        }
        // A kernel works on every row. For texts, that does not pay if few are wanted.
        let has_text = arguments.iter().any(|argument| argument.ty.is_text());
        let pays = !uniform && (!has_text || rows.count() * 8 >= self.frame.rows);
        let kernel = function.kernel.filter(|_| pays);
        let column = match kernel.and_then(|kernel| kernel(arguments, site.result)) {
            Some(values) if function.sees_nulls => Column::from(values),
            Some(values) => Column { nulls: any_null(arguments, self.frame.rows), values },
            None => lift(site, arguments, rows, self.world, self.bad),
        };
        Vector::new(column, site.result)
    }

    #[inline(never)]
    fn choose(
        &mut self,
        ty: DataType,
        branches: &[(Term, Term)],
        last: &Term,
        rows: &Mask,
    ) -> Vector {
        let (mut open, mut blend) = (rows.clone(), Blend::new(rows));
        for (condition, value) in branches {
            let taken = self.frame.filter(condition, &open, self.world, self.bad);
            if !taken.is_empty() {
                blend.add(self.vector(value, &taken), &taken);
                open.subtract(&taken);
                if open.is_empty() {
                    return blend.into_vector(ty);
                }
            }
        }
        blend.add(self.vector(last, &open), &open);
        blend.into_vector(ty)
    }

    #[inline(never)]
    fn coalesce(&mut self, ty: DataType, [first, second]: &[Term; 2], rows: &Mask) -> Vector {
        let first = self.vector(first, rows);
        let (mut blend, missing) = (Blend::new(rows), rows.among(&first.nulls(self.frame.rows)));
        blend.add(first, rows);
        if !missing.is_empty() {
            blend.add(self.vector(second, &missing), &missing);
        }
        blend.into_vector(ty)
    }

    /// The rows for which it is true, and those for which it is NULL.
    #[inline(never)]
    fn logic(&mut self, settles: bool, parts: &[Term], rows: &Mask) -> (Mask, Vec<u8>) {
        let (mut open, mut unsure) = (rows.clone(), Vec::new());
        for part in parts {
            let truth = self.vector(part, &open);
            open.subtract(&truth.rows_that_are(settles, &open));
            merge_flags(&mut unsure, truth.nulls(self.frame.rows));
        }
        let unsure = if unsure.is_empty() { Mask(unsure) } else { open.among(&unsure) };
        let (mut holds, except) = if settles { (rows.clone(), &open) } else { (open, &unsure) };
        holds.subtract(except);
        (holds, unsure.0)
    }

    #[inline(never)]
    fn valid(&mut self, inner: &Term, rows: &Mask) -> Vector {
        let before = self.bad.len();
        let mut nulls = self.vector(inner, rows).nulls(self.frame.rows);
        let mut valid = rows.clone();
        for value in self.bad.drain(before..) {
            valid.remove(value.row as usize);
            nulls.get_mut(value.row as usize).into_iter().for_each(|null| *null = 0);
        }
        truths((valid, nulls))
    }
}

/// Runs a function's body on each wanted row.
fn lift(
    site: &Site,
    arguments: &[Vector],
    rows: &Mask,
    world: &dyn World,
    bad: &mut Vec<BadValue>,
) -> Column {
    let columns: Vec<_> = arguments.iter().map(|argument| argument.column.clone()).collect();
    let operand = |(column, argument): (usize, &Vector)| Operand {
        column,
        row_mask: argument.row_mask(),
        ty: argument.ty,
    };
    let operands: Vec<_> = arguments.iter().enumerate().map(operand).collect();
    let count = rows.0.len();
    let nulls = if site.function.sees_nulls { Vec::new() } else { any_null(arguments, count) };
    let mut out = cells::empty(site.result, count);
    let mut wanted = rows.clone();
    wanted.subtract(&Mask(nulls.clone()));
    let mut call = Call { site, columns: &columns, operands: &operands, row: 0, world };
    for (row, wanted) in wanted.0.iter().enumerate() {
        if *wanted == 0 {
            cells::push_filler(&mut out);
            continue;
        }
        call.row = row;
        let done = match &out.values {
            Values::Varlen(strings) if strings.bytes.len() > MAX_COLUMN_BYTES => {
                cells::push_null(&mut out);
                Err("the texts of neighbouring rows pass the limit of 256 MiB together".into())
            }
            _ => call.append_to(&mut out),
        };
        if let Err(reason) = done {
            bad.push(BadValue { row: row as u32, reason });
        }
    }
    let mut out = cells::finish(out);
    merge_flags(&mut out.nulls, nulls);
    out
}
