//! The result of one operation for a whole batch.

use std::rc::Rc;

use restage_data::{Column, DataType, Values};

use super::{Mask, cells};
use crate::lanes;

/// A value for each row, or one for all of them.
#[derive(Clone)]
pub struct Vector {
    pub column: Rc<Column>,
    pub is_constant: bool,
    pub ty: DataType,
}

impl Vector {
    pub(super) fn new(column: Column, ty: DataType) -> Vector {
        Vector { column: Rc::new(column), is_constant: false, ty }
    }

    pub fn row_mask(&self) -> usize {
        if self.is_constant { 0 } else { usize::MAX }
    }

    /// A byte a row, 1 for NULL; or empty, if no row is NULL.
    pub(super) fn nulls(&self, rows: usize) -> Vec<u8> {
        match self.column.nulls.as_slice() {
            [null] if self.is_constant => vec![*null; rows],
            nulls => nulls.to_vec(),
        }
    }

    /// Those of the `rows` where this condition is `truth`, and so not NULL.
    pub(super) fn rows_that_are(&self, truth: bool, rows: &Mask) -> Mask {
        let Values::Int(numbers) = &self.column.values else {
            unreachable!("a condition is an integer")
        };
        let flag = |number: &i64| u8::from((*number != 0) == truth);
        let mut found = Mask(if self.is_constant {
            rows.0.iter().map(|wanted| wanted & flag(&numbers[0])).collect()
        } else {
            lanes::zip::<16, _, _, _>(&rows.0, numbers, |wanted, number| wanted & flag(&number))
        });
        found.subtract(&Mask(self.nulls(rows.0.len())));
        found
    }

    /// Gives each row a value of its own.
    pub(super) fn spread(&mut self, rows: usize) {
        if std::mem::take(&mut self.is_constant) {
            self.column = Rc::new(self.column.take(&vec![0; rows]));
        }
    }
}

#[inline(never)]
pub fn truths((holds, nulls): (Mask, Vec<u8>)) -> Vector {
    let values = Values::Int(lanes::map::<16, _, _>(&holds.0, i64::from));
    Vector::new(Column { nulls, values }, DataType::Integer)
}

pub fn merge_flags(flags: &mut Vec<u8>, more: Vec<u8>) {
    if flags.is_empty() {
        *flags = more;
    } else {
        flags.iter_mut().zip(more).for_each(|(flag, more)| *flag |= more);
    }
}

pub fn any_null(arguments: &[Vector], rows: usize) -> Vec<u8> {
    let mut nulls = Vec::new();
    arguments.iter().for_each(|argument| merge_flags(&mut nulls, argument.nulls(rows)));
    nulls
}

/// Makes one column of several, each of which has the values of some rows.
pub struct Blend {
    parts: Vec<Vector>,
    /// For each row, the part that has its value.
    sources: Vec<u32>,
}

impl Blend {
    pub fn new(rows: &Mask) -> Blend {
        Blend { parts: Vec::new(), sources: vec![0; rows.0.len()] }
    }

    pub fn add(&mut self, part: Vector, rows: &Mask) {
        let number = self.parts.len() as u32;
        let source = |before, wanted| if wanted != 0 { number } else { before };
        self.sources = lanes::zip::<16, _, _, _>(&self.sources, &rows.0, source);
        self.parts.push(part);
    }

    pub fn into_vector(mut self, ty: DataType) -> Vector {
        if self.parts.len() == 1 {
            return self.parts.swap_remove(0);
        }
        let parts: Vec<_> =
            self.parts.iter().map(|part| (&*part.column, part.row_mask())).collect();
        let mut out = cells::empty(ty, self.sources.len());
        for (row, source) in self.sources.iter().enumerate() {
            let (column, row_mask) = parts[*source as usize];
            cells::push_from(&mut out, column, row & row_mask);
        }
        Vector::new(cells::finish(out), ty)
    }
}
