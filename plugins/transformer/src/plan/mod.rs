//! Checks the settings against the input, and makes a program of them.

mod names;
mod outputs;
mod variables;

use std::collections::BTreeSet;

use names::{Names, Place};
use restage_expression::{Expression, Purpose, Term};
use restage_sdk::data::{DataType, Field, Schema};
use restage_sdk::{
    ColumnSource, Declaration, Input, InputPlan, OutputPlan, Plan, Problem, Problems, Source,
};

use crate::settings::Transformer;

/// The registers that come before those of the variables.
pub const ITERATION: usize = 0;
pub const OUTROWNUM: usize = 1;
pub const FIXED_REGISTERS: usize = 2;

/// The first slots of a frame are the input's columns. The rest are given out as they are needed.
pub struct Program {
    /// The input columns that some term reads.
    pub reads: Vec<(usize, DataType)>,
    pub supplied: Supplied,
    pub variables: Vec<Variable>,
    pub loop_while: Option<Term>,
    pub loop_variables: Vec<Variable>,
    pub outputs: Vec<Output>,
    pub slots: usize,
    /// A variable keeps its value from one row to the next.
    pub carries: bool,
    pub saves_records: bool,
}

/// The values that the stage itself supplies, where they are used: mostly, their slots.
#[derive(Default)]
pub struct Supplied {
    pub input_row: Option<usize>,
    pub line: Option<usize>,
    pub output_row: bool,
    /// For each `LastRowInGroup`, its slot and its columns. `LastRow` has none.
    pub group_ends: Vec<(usize, Vec<(usize, DataType)>)>,
}

pub struct Variable {
    /// How a bad row's reason names it.
    pub label: String,
    pub term: Term,
    pub home: Home,
}

pub enum Home {
    /// It is computed by column. If it is `tested` for validity, a row fails only on using it.
    Slot {
        slot: usize,
        tested: bool,
    },
    Register {
        register: usize,
        initial: Term,
    },
}

pub struct Output {
    pub name: String,
    pub constraint: Option<Term>,
    pub otherwise: bool,
    pub columns: Vec<(Field, Derivation)>,
    /// It may have more columns, which `check` cannot know.
    pub open: bool,
}

pub enum Derivation {
    /// This input column, untouched.
    Pass(usize),
    Compute(Term),
}

impl Program {
    pub fn compile(settings: &Transformer, input: &Input) -> Result<Program, Problems> {
        let mut compiler =
            Compiler { names: Names::new(input, settings), problems: Problems::default() };
        let stage = Declaration::list(&settings.variables, "/variables", &mut compiler.problems);
        let looped =
            Declaration::list(&settings.loop_variables, "/loop_variables", &mut compiler.problems);
        if settings.loop_while.is_none() && !looped.is_empty() {
            let problem = Problem::new("/loop_variables", "there is no loop for these");
            compiler
                .problems
                .add(problem.help("add one, such as loop_while = \"@ITERATION <= 3\""));
        }
        let (variables, loop_variables) = compiler.variables(settings, &stage, &looped);
        let loop_while = settings.loop_while.as_ref().map(|text| {
            compiler.expression(
                &Source::new(text, "/loop_while"),
                Purpose::Condition,
                Place::LoopCondition,
            )
        });
        let outputs = compiler.outputs(settings);
        compiler.problems.into_result()?;
        let Names { supplied, slots, saves_records, carries, .. } = compiler.names;
        let mut program = Program {
            reads: Vec::new(),
            supplied,
            variables,
            loop_while,
            loop_variables,
            outputs,
            slots,
            carries,
            saves_records,
        };
        let read: BTreeSet<usize> = program.terms().flat_map(Term::slots).collect();
        let typed = |column: usize| Some((column, input.schema.fields.get(column)?.ty));
        program.reads = read.into_iter().filter_map(typed).collect();
        Ok(program)
    }

    fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut terms: Vec<&Term> = self.loop_while.iter().collect();
        for variable in self.variables.iter().chain(&self.loop_variables) {
            terms.push(&variable.term);
            if let Home::Register { initial, .. } = &variable.home {
                terms.push(initial);
            }
        }
        for output in &self.outputs {
            terms.extend(output.constraint.iter().chain(output.computed().map(|(_, term)| term)));
        }
        terms.into_iter()
    }

    pub fn goes_by_row(&self) -> bool {
        self.loop_while.is_some() || self.carries || self.terms().any(Term::goes_by_row)
    }

    pub fn is_parallel(&self) -> bool {
        !self.carries
            && self.supplied.group_ends.is_empty()
            && !self.terms().any(Term::needs_one_stream)
    }

    /// The positions of the outputs, with `otherwise` ones after the rest.
    pub fn output_order(&self) -> Vec<usize> {
        let (otherwise, first): (Vec<_>, Vec<_>) =
            (0..self.outputs.len()).partition(|at| self.outputs[*at].otherwise);
        [first, otherwise].concat()
    }

    pub fn plan(&self, input: &Schema) -> Plan {
        let keys = self.supplied.group_ends.iter().flat_map(|(_, columns)| columns);
        let reads: BTreeSet<_> = self.reads.iter().chain(keys).map(|(column, _)| *column).collect();
        // A loop repeats rows, so their key is one no longer.
        let key = if self.loop_while.is_some() { &[] } else { input.key.as_slice() };
        let outputs = self.outputs.iter().map(|output| output.plan(key)).collect();
        Plan::transform(vec![InputPlan::reading(reads)], outputs)
            .rejecting_input(input)
            .parallel(self.is_parallel())
    }
}

impl Output {
    pub fn computed(&self) -> impl Iterator<Item = (&Field, &Term)> {
        self.columns.iter().filter_map(|(field, derivation)| match derivation {
            Derivation::Pass(_) => None,
            Derivation::Compute(term) => Some((field, term)),
        })
    }

    /// How a bad row's reason names one of its columns, or else its constraint.
    pub fn label(&self, field: Option<&Field>) -> String {
        let part =
            field.map_or("the constraint".into(), |field| format!("column `{}`", field.name));
        if self.name.is_empty() { part } else { format!("{part} of `{}`", self.name) }
    }

    fn plan(&self, input_key: &[u32]) -> OutputPlan {
        let source = |(_, derivation): &(Field, Derivation)| match derivation {
            Derivation::Pass(column) => vec![ColumnSource { input: 0, column: *column as u32 }],
            Derivation::Compute(_) => Vec::new(),
        };
        let passes: Vec<_> = self.columns.iter().map(source).collect();
        let place = |column: &u32| {
            let passes_it =
                |sources: &Vec<ColumnSource>| sources.iter().any(|s| s.column == *column);
            passes.iter().position(passes_it).map(|at| at as u32)
        };
        let schema = Schema {
            fields: self.columns.iter().map(|(field, _)| field.clone()).collect(),
            key: input_key.iter().map(place).collect::<Option<_>>().unwrap_or_default(),
            open: self.open,
        };
        OutputPlan { name: self.name.clone(), schema, passes }
    }
}

struct Compiler<'a> {
    names: Names<'a>,
    problems: Problems,
}

impl Compiler<'_> {
    /// After a mistake, this gives a term that causes no others.
    fn expression(&mut self, source: &Source, purpose: Purpose, place: Place) -> Term {
        self.names.place = place;
        let compiled =
            Expression::parse(&source.text).map_err(|error| vec![error]).and_then(|parsed| {
                for (function, only, name) in [
                    ("SaveInputRecord", Place::Variable, "variables"),
                    ("GetSavedInputRecord", Place::LoopVariable, "loop_variables"),
                ] {
                    if place != only && !parsed.calls(function).is_empty() {
                        self.problems
                            .add(source.whole_problem(format!("{function} belongs in `{name}`")));
                    }
                }
                parsed.compile(&mut self.names, purpose)
            });
        compiled.unwrap_or_else(|errors| {
            for error in errors {
                self.problems
                    .add(Problem { help: error.help, ..source.problem(error.span, error.message) });
            }
            Term::unknown(if let Purpose::Value(ty) = purpose { ty } else { None })
        })
    }

    /// Refuses the keys that only a file's columns have.
    fn refuse_file_keys(&mut self, declared: &Declaration) {
        if declared.width.is_some() || declared.format.is_some() {
            let problem =
                declared.name.whole_problem("only a file's columns have a `width` or a `format`");
            self.problems.add(problem.help("here, use a function such as DateToString or Fmt"));
        }
    }
}
