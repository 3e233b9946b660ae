//! A program's terms, made ready to run a row at a time.

use restage_expression::{Machine, Routine, Term};
use restage_sdk::data::DataType;

use crate::plan::{FIXED_REGISTERS, Home, Program, Variable};

pub struct Routines {
    pub variables: Vec<Assignment>,
    pub loop_while: Option<Labelled>,
    pub loop_variables: Vec<Assignment>,
    pub routes: Vec<Route>,
}

pub struct Labelled {
    pub routine: Routine,
    /// How a bad row's reason names it.
    pub label: String,
}

pub struct Assignment {
    pub register: usize,
    pub value: Labelled,
    pub initial: Labelled,
}

pub struct Route {
    /// The output's position.
    pub output: usize,
    pub otherwise: bool,
    pub constraint: Option<Labelled>,
    pub columns: Vec<Labelled>,
}

impl Routines {
    pub fn new(program: &Program) -> (Routines, Machine) {
        let mut machine = Machine::new(program.slots);
        let variables = program.variables.iter().chain(&program.loop_variables);
        let types = variables.map(|variable| variable.term.ty().unwrap_or(DataType::TEXT));
        for ty in [DataType::Bigint; FIXED_REGISTERS].into_iter().chain(types) {
            machine.add_register(ty);
        }
        let mut ready = |term: &Term, label| Labelled { routine: machine.prepare(term), label };
        let mut assignments = |variables: &[Variable]| {
            let assignment = |Variable { label, term, home }: &Variable| match home {
                Home::Slot { .. } => None,
                Home::Register { register, initial } => Some(Assignment {
                    register: *register,
                    value: ready(term, label.clone()),
                    initial: ready(initial, format!("the initial value of {label}")),
                }),
            };
            variables.iter().filter_map(assignment).collect()
        };
        let variables = assignments(&program.variables);
        let loop_variables = assignments(&program.loop_variables);
        let loop_while = program.loop_while.as_ref().map(|term| ready(term, "`loop_while`".into()));
        let route = |at: usize| {
            let output = &program.outputs[at];
            let constraint = output.constraint.as_ref().map(|term| ready(term, output.label(None)));
            let columns =
                output.computed().map(|(field, term)| ready(term, output.label(Some(field))));
            Route {
                output: at,
                otherwise: output.otherwise,
                constraint,
                columns: columns.collect(),
            }
        };
        let routes = program.output_order().into_iter().map(route).collect();
        (Routines { variables, loop_while, loop_variables, routes }, machine)
    }
}
