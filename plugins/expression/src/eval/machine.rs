//! Evaluates terms a row at a time, for those that depend on earlier rows.
//!
//! Only the steps that read a register run here. Every other part of a term is moved to a slot, and
//! computed beforehand by column.

use std::rc::Rc;

use restage_data::{Column, DataType, Values};

use super::short::Short;
use super::{Call, Frame, Gathered, Mask, Operand, Site, cells};
use crate::World;
use crate::functions::Effect;
use crate::term::{Op, Term};

/// The registers, and the cells in which routines keep their workings.
pub struct Machine {
    /// A step's result lies after its operands.
    cells: Vec<Rc<Column>>,
    /// Each register's cell. The cell after that holds its value before the last assignment.
    registers: Vec<usize>,
    /// The slots that routines read, each with its cell.
    loads: Vec<(usize, usize)>,
    /// The parts of terms that are computed by column, each with its slot.
    hoisted: Vec<(usize, Term)>,
    next_slot: usize,
    /// The frame's slots have rows without a value.
    wary: bool,
}

/// A term, made ready for one [`Machine`].
pub struct Routine {
    steps: Vec<Step>,
    result: Operand,
}

/// Each but the first ends in the cell for its result.
enum Step {
    /// Fails if the row has no value in this slot.
    Require(usize),
    Apply(Rc<Site>, Vec<Operand>, Option<Short>, usize),
    Choose(Vec<(Routine, Routine)>, Box<Routine>, usize),
    Logic(bool, Vec<Routine>, usize),
    Coalesce(Box<[Routine; 2]>, usize),
    Valid(Box<Routine>, usize),
}

impl Machine {
    /// The slots from `free_slots` on are the machine's to fill.
    pub fn new(free_slots: usize) -> Machine {
        Machine {
            cells: Vec::new(),
            registers: Vec::new(),
            loads: Vec::new(),
            hoisted: Vec::new(),
            next_slot: free_slots,
            wary: false,
        }
    }

    /// Adds the next register, counting from 0. It starts as NULL.
    pub fn add_register(&mut self, ty: DataType) {
        let cell = self.add_cell(ty);
        self.add_cell(ty);
        self.registers.push(cell);
    }

    fn add_cell(&mut self, ty: DataType) -> usize {
        let mut column = cells::empty(ty, 1);
        cells::push_null(&mut column);
        self.cells.push(Rc::new(column));
        self.cells.len() - 1
    }

    /// The registers that the term reads must have been added.
    pub fn prepare(&mut self, term: &Term) -> Routine {
        let mut steps = Vec::new();
        let result = self.operand(term, &mut steps);
        Routine { steps, result }
    }

    fn operand(&mut self, term: &Term, steps: &mut Vec<Step>) -> Operand {
        let ty = term.kind.ty();
        let column = match &term.op {
            Op::Constant(column) => {
                self.cells.push(column.clone());
                self.cells.len() - 1
            }
            Op::Register(register) => self.registers[*register],
            _ if term.effect <= Effect::Outside => return self.load(term, steps),
            Op::Apply(site, parts) => {
                let mut operands = Vec::new();
                for part in parts {
                    operands.push(self.operand(part, steps));
                }
                let short = Short::new(site, &operands);
                steps.push(Step::Apply(site.clone(), operands, short, self.cells.len()));
                self.add_cell(ty)
            }
            _ => {
                steps.push(self.branching(term));
                self.add_cell(ty)
            }
        };
        Operand { column, row_mask: 0, ty }
    }

    #[inline(never)]
    fn branching(&mut self, term: &Term) -> Step {
        let mut parts: Vec<_> = term.parts().into_iter().map(|part| self.prepare(part)).collect();
        let into = self.cells.len();
        if let Op::Logic(settles, _) = term.op {
            return Step::Logic(settles, parts, into);
        }
        let last = parts.pop().expect("each of these has parts");
        match term.op {
            Op::Valid(_) => Step::Valid(Box::new(last), into),
            Op::Coalesce(_) => Step::Coalesce(Box::new([parts.swap_remove(0), last]), into),
            _ => {
                let mut parts = parts.into_iter();
                let branches = std::iter::from_fn(|| parts.next().zip(parts.next()));
                Step::Choose(branches.collect(), Box::new(last), into)
            }
        }
    }

    #[inline(never)]
    fn load(&mut self, term: &Term, steps: &mut Vec<Step>) -> Operand {
        let slot = term.as_slot().unwrap_or_else(|| {
            self.hoisted.push((self.next_slot, term.clone()));
            self.next_slot += 1;
            self.next_slot - 1
        });
        let column = self.add_cell(term.kind.ty());
        self.loads.push((slot, column));
        steps.push(Step::Require(slot));
        Operand { column, row_mask: usize::MAX, ty: term.kind.ty() }
    }

    /// Computes by column all that routines will read of a frame's `rows`.
    pub fn fill(&self, frame: &mut Frame, rows: &Mask, world: &dyn World) {
        for (slot, term) in &self.hoisted {
            frame.derive(*slot, term, rows, world);
        }
        let count = frame.rows();
        for (slot, _) in &self.loads {
            frame.slots[*slot].vector.spread(count);
        }
    }

    /// Makes a frame that has been filled the one whose rows routines read.
    pub fn enter(&mut self, frame: &Frame) {
        for (slot, cell) in &self.loads {
            self.cells[*cell] = frame.slots[*slot].vector.column.clone();
        }
        self.wary = self.loads.iter().any(|(slot, _)| !frame.slots[*slot].invalid.is_empty());
    }

    /// Computes a routine for a row of the frame last entered. The error says why the row is bad.
    #[inline(always)]
    pub fn run(
        &mut self,
        routine: &Routine,
        frame: &Frame,
        row: usize,
        world: &dyn World,
    ) -> Result<(), String> {
        for step in &routine.steps {
            match step {
                Step::Require(_) if !self.wary => {}
                Step::Apply(_, _, Some(short), into)
                    if let Some(number) = short.take(&self.cells, row) =>
                {
                    put(&mut self.cells[*into], number);
                }
                _ => self.step(step, frame, row, world)?,
            }
        }
        Ok(())
    }

    fn apply(
        &mut self,
        site: &Site,
        operands: &[Operand],
        into: usize,
        row: usize,
        world: &dyn World,
    ) -> Result<(), String> {
        let (columns, rest) = self.cells.split_at_mut(into);
        let (call, out) = (Call { site, columns, operands, row, world }, cleared(&mut rest[0]));
        if !site.function.sees_nulls && (0..operands.len()).any(|at| call.is_null(at)) {
            cells::push_null(out);
            return Ok(());
        }
        call.append_to(out)
    }

    #[inline(never)]
    fn step(
        &mut self,
        step: &Step,
        frame: &Frame,
        row: usize,
        world: &dyn World,
    ) -> Result<(), String> {
        let (chosen, into) = match step {
            Step::Require(slot) => {
                let invalid = &frame.slots[*slot].invalid;
                let found = invalid.binary_search_by_key(&(row as u32), |value| value.row);
                return found.map_or(Ok(()), |at| Err(invalid[at].reason.clone()));
            }
            Step::Apply(site, operands, _, into) => {
                return self.apply(site, operands, *into, row, world);
            }
            Step::Choose(branches, otherwise, into) => {
                let mut chosen = &**otherwise;
                for (condition, value) in branches {
                    self.run(condition, frame, row, world)?;
                    if self.truth(condition, row) == Some(true) {
                        chosen = value;
                        break;
                    }
                }
                self.run(chosen, frame, row, world)?;
                (chosen, into)
            }
            Step::Coalesce(pair, into) => {
                self.run(&pair[0], frame, row, world)?;
                let missing = self.is_null(&pair[0], row);
                if missing {
                    self.run(&pair[1], frame, row, world)?;
                }
                (&pair[usize::from(missing)], into)
            }
            Step::Logic(settles, parts, into) => {
                let mut truth = Some(!settles);
                for part in parts {
                    self.run(part, frame, row, world)?;
                    match self.truth(part, row) {
                        Some(found) if found == *settles => return self.settle(*into, Some(found)),
                        Some(_) => {}
                        None => truth = None,
                    }
                }
                return self.settle(*into, truth);
            }
            Step::Valid(inner, into) => {
                let valid = self.run(inner, frame, row, world).is_ok();
                return self.settle(*into, (!valid || !self.is_null(inner, row)).then_some(valid));
            }
        };
        self.copy(chosen, row, *into);
        Ok(())
    }

    fn settle(&mut self, cell: usize, truth: Option<bool>) -> Result<(), String> {
        match truth {
            Some(truth) => put(&mut self.cells[cell], truth.into()),
            None => cells::push_null(cleared(&mut self.cells[cell])),
        }
        Ok(())
    }

    #[inline(always)]
    fn result(&self, routine: &Routine, row: usize) -> (&Column, usize) {
        (&self.cells[routine.result.column], row & routine.result.row_mask)
    }

    fn is_null(&self, routine: &Routine, row: usize) -> bool {
        let (column, row) = self.result(routine, row);
        column.is_null(row)
    }

    /// What a condition that has just run gave; nothing for NULL.
    #[inline]
    pub fn truth(&self, condition: &Routine, row: usize) -> Option<bool> {
        match self.result(condition, row) {
            (column, row) if column.is_null(row) => None,
            (Column { values: Values::Int(numbers), .. }, row) => Some(numbers[row] != 0),
            _ => unreachable!("a condition is an integer"),
        }
    }

    #[inline(always)]
    fn copy(&mut self, routine: &Routine, row: usize, into: usize) {
        match routine.result.small(&self.cells, row) {
            Some(number) => put(&mut self.cells[into], number),
            None => self.copy_any(routine, row, into),
        }
    }

    fn copy_any(&mut self, routine: &Routine, row: usize, into: usize) {
        let cells = self.cells.get_disjoint_mut([routine.result.column, into]);
        let [from, into] = cells.expect("no routine gives the cell that it is copied to");
        cells::push_from(cleared(into), from, row & routine.result.row_mask);
    }

    /// Gives a register what a routine that has just run gave.
    #[inline]
    pub fn assign(&mut self, register: usize, routine: &Routine, row: usize) {
        self.copy(routine, row, self.registers[register] + 1);
        self.undo(register);
    }

    /// Takes back a register's last assignment.
    #[inline]
    pub fn undo(&mut self, register: usize) {
        self.cells.swap(self.registers[register], self.registers[register] + 1);
    }

    /// Gives an integer register a value.
    #[inline]
    pub fn set(&mut self, register: usize, number: i64) {
        put(&mut self.cells[self.registers[register]], number);
    }

    /// Adds what a routine that has just run gave.
    #[inline]
    pub fn gather(&self, routine: &Routine, row: usize, out: &mut Gathered) {
        let (column, row) = self.result(routine, row);
        cells::push_from(&mut out.column, column, row);
    }
}

#[inline(always)]
fn owned(cell: &mut Rc<Column>) -> &mut Column {
    Rc::get_mut(cell).expect("only the machine holds a cell that it writes")
}

#[inline(always)]
fn cleared(cell: &mut Rc<Column>) -> &mut Column {
    let column = owned(cell);
    cells::truncate(column, 0);
    column
}

#[inline(always)]
fn put(cell: &mut Rc<Column>, number: i64) {
    let column = owned(cell);
    column.nulls.clear();
    match &mut column.values {
        Values::Int(numbers) if numbers.len() == 1 => numbers[0] = number,
        values => *values = Values::Int(vec![number]),
    }
}
