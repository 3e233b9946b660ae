//! The numbers behind `@INROWNUM` and `@OUTROWNUM`, which parallel instances hand on by `relay`.

use restage_sdk::{Result, relay};

use crate::plan::Program;

pub struct Counts {
    /// The rows so far of the input, and then of each output.
    rows: Vec<i64>,
    numbers_input: bool,
    numbers_outputs: bool,
    is_parallel: bool,
    /// This instance has the counts, and the next chunk waits for them.
    taken: bool,
}

impl Counts {
    pub fn new(program: &Program) -> Counts {
        Counts {
            rows: vec![0; 1 + program.outputs.len()],
            numbers_input: program.supplied.input_row.is_some(),
            numbers_outputs: program.supplied.output_row,
            is_parallel: program.is_parallel(),
            taken: false,
        }
    }

    fn take(&mut self) -> Result<()> {
        if self.is_parallel && !self.taken {
            let state = relay::take()?;
            self.rows.fill(0);
            for (count, bytes) in self.rows.iter_mut().zip(state.as_chunks().0) {
                *count = i64::from_le_bytes(*bytes);
            }
            self.taken = true;
        }
        Ok(())
    }

    pub fn pass(&mut self) {
        if std::mem::take(&mut self.taken) {
            relay::pass(
                &self.rows.iter().flat_map(|count| count.to_le_bytes()).collect::<Vec<_>>(),
            );
        }
    }

    /// The number of the first of these rows, if anything reads it.
    pub fn number_input(&mut self, rows: u32, ends_chunk: bool) -> Result<i64> {
        if self.numbers_input {
            self.take()?;
        }
        let first = self.rows[0] + 1;
        self.rows[0] += i64::from(rows);
        if ends_chunk && !self.numbers_outputs {
            self.pass();
        }
        Ok(first)
    }

    pub fn outputs(&mut self) -> Result<&mut [i64]> {
        if self.numbers_outputs {
            self.take()?;
        }
        Ok(&mut self.rows[1..])
    }
}
