//! Runs a program that loops, or whose rows depend on earlier ones, a row at a time.
//!
//! All that reads no register has been computed by column first. A row that turns out bad is taken
//! back whole: its output rows, and its assignments to stage variables.

use std::rc::Rc;

use restage_expression::Machine;
use restage_sdk::data::BadValue;
use restage_sdk::{Result, reject_rows};

use super::pending::Pending;
use super::routines::{Labelled, Routines};
use super::saved::Record;
use super::{MOST_ROWS, Setup, Sheet};
use crate::plan::{ITERATION, OUTROWNUM, Program};

/// The passes that one row's loop may make, besides those that fetch a saved record.
const MOST_PASSES: i64 = 1_000_000;

/// Why a row, or the whole job, cannot go on.
enum Failure {
    Row(String),
    Job(String),
}

pub struct ByRow {
    routines: Routines,
    state: State,
}

struct State {
    machine: Machine,
    /// The stage variables have had their initial values.
    started: bool,
    pending: Vec<Pending>,
    bad: Vec<(Rc<Sheet>, BadValue)>,
}

impl ByRow {
    pub fn new(program: &Program) -> ByRow {
        let (routines, machine) = Routines::new(program);
        let pending = program.outputs.iter().map(Pending::new).collect();
        ByRow { routines, state: State { machine, started: false, pending, bad: Vec::new() } }
    }

    pub fn prepare(&self, sheet: &mut Sheet, setup: &Setup) {
        self.state.machine.fill(&mut sheet.frame, &sheet.good, &setup.context);
        sheet.bad.sort_by_key(|value| value.row);
    }

    /// `counts` has each output's rows so far.
    pub fn run(&mut self, sheet: &Rc<Sheet>, counts: &mut [i64], setup: &Setup) -> Result<()> {
        self.state.machine.enter(&sheet.frame);
        let (routines, record) = (&self.routines, Record { sheet: sheet.clone(), row: 0 });
        let mut walk =
            Walk { routines, state: &mut self.state, counts, setup, record, assigned: 0 };
        let mut already_bad = sheet.bad.iter().map(|value| value.reason.clone());
        for row in 0..sheet.frame.rows() {
            walk.turn_to(sheet, row);
            walk.assigned = 0;
            if setup.program.saves_records {
                setup.context.saved.borrow_mut().begin(&walk.record);
            }
            let done = match sheet.good.contains(row) {
                true => walk.input_row(),
                false => Err(Failure::Row(already_bad.next().unwrap_or_default())),
            };
            match done {
                Ok(()) => walk.keep()?,
                Err(Failure::Row(reason)) => {
                    walk.take_back(Record { sheet: sheet.clone(), row }, reason)?
                }
                Err(Failure::Job(reason)) => return setup.context.go_on().and(Err(reason)),
            }
        }
        Ok(())
    }

    pub fn flush(&mut self, setup: &Setup) -> Result<()> {
        self.state.flush(setup)
    }
}

impl State {
    fn flush(&mut self, setup: &Setup) -> Result<()> {
        setup.context.go_on()?;
        for run in std::mem::take(&mut self.bad).chunk_by(|a, b| Rc::ptr_eq(&a.0, &b.0)) {
            reject_rows(&run[0].0.batch, run.iter().map(|(_, value)| value.clone()).collect())?;
        }
        self.pending.iter_mut().enumerate().try_for_each(|(at, pending)| pending.send(at, setup))
    }
}

/// The way through one batch.
struct Walk<'a> {
    routines: &'a Routines,
    state: &'a mut State,
    counts: &'a mut [i64],
    setup: &'a Setup,
    /// The row that routines read.
    record: Record,
    /// How many stage variables the input row has assigned.
    assigned: usize,
}

impl Walk<'_> {
    #[inline]
    fn turn_to(&mut self, sheet: &Rc<Sheet>, row: usize) {
        if !Rc::ptr_eq(sheet, &self.record.sheet) {
            self.state.machine.enter(&sheet.frame);
            self.record.sheet = sheet.clone();
        }
        self.record.row = row;
    }

    #[inline(always)]
    fn compute(&mut self, Labelled { routine, label }: &Labelled) -> Result<(), Failure> {
        let Record { sheet, row } = &self.record;
        let done = self.state.machine.run(routine, &sheet.frame, *row, &self.setup.context);
        done.map_err(|reason| Failure::bad_value(label, reason))
    }

    #[inline]
    fn holds(&mut self, condition: &Labelled) -> Result<bool, Failure> {
        self.compute(condition)?;
        Ok(self.state.machine.truth(&condition.routine, self.record.row) == Some(true))
    }

    #[inline(always)]
    fn assign(&mut self, register: usize, value: &Labelled) -> Result<(), Failure> {
        self.compute(value)?;
        self.state.machine.assign(register, &value.routine, self.record.row);
        Ok(())
    }

    fn input_row(&mut self) -> Result<(), Failure> {
        let routines = self.routines;
        if !std::mem::replace(&mut self.state.started, true) {
            for variable in &routines.variables {
                self.assign(variable.register, &variable.initial).map_err(Failure::of_job)?;
            }
        }
        for variable in &routines.variables {
            self.assign(variable.register, &variable.value)?;
            self.assigned += 1;
        }
        match &routines.loop_while {
            Some(condition) => self.repeat(condition),
            None => self.route(),
        }
    }

    fn repeat(&mut self, condition: &Labelled) -> Result<(), Failure> {
        for variable in &self.routines.loop_variables {
            self.assign(variable.register, &variable.initial)?;
        }
        let (input, mut iteration, mut fetches) = (self.record.clone(), 0, 0);
        while iteration - fetches <= MOST_PASSES {
            iteration += 1;
            self.turn_to(&input.sheet, input.row);
            self.state.machine.set(ITERATION, iteration);
            // Once saved records have gone out, the input row cannot be taken back.
            let settled = |failure: Failure| if fetches > 0 { failure.of_job() } else { failure };
            if !self.holds(condition).map_err(settled)? {
                return Ok(());
            }
            let mut fetched = false;
            match (self.pass(&mut fetched), fetched) {
                (Ok(()), true) => self.keep().map_err(Failure::Job)?,
                (Err(Failure::Row(reason)), true) => self.reject(self.record.clone(), reason),
                (done, _) => done.map_err(settled)?,
            }
            fetches += i64::from(fetched);
        }
        Err(Failure::Job(format!(
            "`loop_while` still holds after {MOST_PASSES} passes for one row"
        )))
    }

    fn pass(&mut self, fetched: &mut bool) -> Result<(), Failure> {
        for variable in &self.routines.loop_variables {
            let done = self.assign(variable.register, &variable.value);
            if self.setup.program.saves_records
                && let Some(record) = self.setup.context.saved.borrow_mut().fetched.take()
            {
                self.turn_to(&record.sheet, record.row);
                *fetched = true;
            }
            done?;
        }
        self.route()
    }

    #[inline]
    fn route(&mut self) -> Result<(), Failure> {
        let mut taken = false;
        for route in &self.routines.routes {
            if self.setup.program.supplied.output_row {
                self.state.machine.set(OUTROWNUM, self.counts[route.output] + 1);
            }
            if route.otherwise && taken
                || !route.constraint.as_ref().map_or(Ok(true), |c| self.holds(c))?
            {
                continue;
            }
            for (at, column) in route.columns.iter().enumerate() {
                self.compute(column)?;
                let out = &mut self.state.pending[route.output].computed[at];
                self.state.machine.gather(&column.routine, self.record.row, out);
            }
            self.state.pending[route.output].add(&self.record);
            self.counts[route.output] += 1;
            taken = true;
        }
        Ok(())
    }

    /// Makes the output rows so far final. Those of a loop are sent before they pile up.
    #[inline]
    fn keep(&mut self) -> Result<()> {
        let mut most = 0;
        for pending in &mut self.state.pending {
            most = most.max(pending.keep());
        }
        if most > MOST_ROWS as usize { self.state.flush(self.setup) } else { Ok(()) }
    }

    fn reject(&mut self, record: Record, reason: String) {
        for (pending, count) in self.state.pending.iter_mut().zip(&mut *self.counts) {
            *count -= pending.undo() as i64;
        }
        self.state.bad.push((record.sheet, BadValue { row: record.row as u32, reason }));
    }

    #[cold]
    fn take_back(&mut self, input: Record, reason: String) -> Result<()> {
        let Setup { program, context, .. } = self.setup;
        for variable in &self.routines.variables[..self.assigned] {
            self.state.machine.undo(variable.register);
        }
        context.saved.borrow_mut().undo();
        let ends_group = input.sheet.ends_group(input.row);
        self.reject(input, reason.clone());
        if ends_group && (program.carries || program.saves_records) {
            self.state.flush(self.setup)?;
            return Err(format!(
                "{reason}; that row is the last of its group, which cannot end without it, \
                 so set bad rows aside in an earlier stage"
            ));
        }
        context.go_on()
    }
}

impl Failure {
    #[cold]
    fn bad_value(label: &str, reason: String) -> Failure {
        Failure::Row(format!("{label}: {reason}"))
    }

    fn of_job(self) -> Failure {
        let (Failure::Row(reason) | Failure::Job(reason)) = self;
        Failure::Job(reason)
    }
}
