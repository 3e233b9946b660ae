//! Runs a program whose rows are independent, a column at a time.
//!
//! Columns are computed at the batch's full length, and the host picks out each output's rows.

use restage_expression::Mask;
use restage_sdk::data::Column;
use restage_sdk::{Result, emit, reject_rows};

use super::{Setup, Sheet};
use crate::plan::Output;

pub fn run(mut sheet: Sheet, setup: &Setup) -> Result<()> {
    let mut untaken = sheet.good.clone();
    let mut derived = Vec::new();
    for at in setup.program.output_order() {
        let output = &setup.program.outputs[at];
        let mut offered = sheet.good.clone();
        if output.otherwise {
            offered.intersect(&untaken);
        }
        let rows = constrain(&mut sheet, output, offered, setup);
        untaken.subtract(&rows);
        if !rows.is_empty() {
            derived.push((at, derive(&mut sheet, output, &rows, setup), rows));
        }
    }
    setup.context.go_on()?;
    reject_rows(&sheet.batch, std::mem::take(&mut sheet.bad))?;
    for (at, columns, mut rows) in derived {
        rows.intersect(&sheet.good);
        let whole = setup.assemble(at, &sheet.batch, columns);
        match rows.count() {
            0 => {}
            count if count == sheet.frame.rows() => emit(at as u32, whole)?,
            _ => emit(at as u32, whole.select(&rows.positions()))?,
        }
    }
    Ok(())
}

fn constrain(sheet: &mut Sheet, output: &Output, offered: Mask, setup: &Setup) -> Mask {
    let Some(constraint) = &output.constraint else { return offered };
    let mut bad = Vec::new();
    let mut rows = sheet.frame.filter(constraint, &offered, &setup.context, &mut bad);
    sheet.condemn(bad, || output.label(None));
    rows.intersect(&sheet.good);
    rows
}

fn derive(sheet: &mut Sheet, output: &Output, rows: &Mask, setup: &Setup) -> Vec<Column> {
    let mut rows = rows.clone();
    let compute = |(field, term)| {
        let mut bad = Vec::new();
        let column = sheet.frame.evaluate(term, &rows, &setup.context, &mut bad);
        bad.iter().for_each(|value| rows.remove(value.row as usize));
        sheet.condemn(bad, || output.label(Some(field)));
        column
    };
    output.computed().map(compute).collect()
}
