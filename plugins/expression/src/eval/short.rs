//! A function's [`ShortCut`], fitted to the place where it is used. It is what makes a running
//! total fast.

use std::rc::Rc;

use restage_data::{Column, Values};

use super::{Operand, Site};
use crate::functions::{Body, ShortCut};
use crate::number::{small_power, small_product, small_range};

pub struct Short {
    compute: ShortCut,
    /// Each with what brings it to the common scale.
    operands: [Option<(Operand, i64)>; 3],
    range: (i64, i64),
}

impl Operand {
    /// Its value, unless that is NULL or not held in 64 bits.
    #[inline(always)]
    pub(super) fn small(&self, columns: &[Rc<Column>], row: usize) -> Option<i64> {
        let (column, row) = (&columns[self.column], row & self.row_mask);
        match &column.values {
            Values::Int(numbers) if !column.is_null(row) => Some(numbers[row]),
            _ => None,
        }
    }
}

impl Short {
    pub fn new(site: &Site, operands: &[Operand]) -> Option<Short> {
        let (compute, range) = site.function.short_cut.zip(small_range(site.result))?;
        let scale = match site.function.body {
            Body::Test(_) => operands.iter().map(|operand| operand.ty.scale()).max()?,
            _ => site.result.scale(),
        };
        let mut scaled = [None; 3];
        for (at, operand) in operands.iter().enumerate() {
            let unit =
                if at < 2 { small_power(scale.checked_sub(operand.ty.scale())?)? } else { 1 };
            scaled[at] = Some((*operand, unit));
        }
        Some(Short { compute, operands: scaled, range })
    }

    /// The result's digits; or nothing, which leaves the row to the function's body.
    #[inline(always)]
    pub fn take(&self, columns: &[Rc<Column>], row: usize) -> Option<i64> {
        let mut values = [0; 3];
        for (value, operand) in values.iter_mut().zip(&self.operands) {
            if let Some((operand, unit)) = operand {
                let digits = operand.small(columns, row)?;
                *value = if *unit == 1 { digits } else { small_product(digits, *unit)? };
            }
        }
        let result = (self.compute)(values[0], values[1], values[2])?;
        (self.range.0..=self.range.1).contains(&result).then_some(result)
    }
}
