//! Stage variables and loop variables: their terms, and where their values are kept.

use restage_expression::{Expression, Purpose, Term};
use restage_sdk::data::{DataType, Value};
use restage_sdk::{Declaration, Problems, Source};

use super::names::{Known, Place};
use super::{Compiler, FIXED_REGISTERS, Home, Variable};
use crate::settings::Transformer;

const VALIDITY_TESTS: [&str; 4] =
    ["IsValidDate", "IsValidTime", "IsValidTimestamp", "IsValidDecimal"];

impl Compiler<'_> {
    pub fn variables(
        &mut self,
        settings: &Transformer,
        stage: &[Declaration],
        looped: &[Declaration],
    ) -> (Vec<Variable>, Vec<Variable>) {
        let all = || stage.iter().chain(looped).enumerate();
        for (at, declared) in all() {
            let name = &declared.name;
            if at >= stage.len() && stage.iter().any(|other| other.name.text == name.text) {
                self.problems
                    .add(name.whole_problem(format!("`{}` is in `variables` too", name.text)));
            }
            self.names.variables.push(Known {
                name: name.text.clone(),
                declared: declared.ty,
                has_initial: declared.initial.is_some(),
                in_loop: at >= stage.len(),
                value: None,
                read_early: false,
            });
        }
        let written = expressions(settings);
        let calls = |function| written.iter().flat_map(move |parsed| parsed.calls(function));
        self.names.saves_records = calls("SaveInputRecord").next().is_some();
        let tested: Vec<_> = VALIDITY_TESTS.into_iter().flat_map(calls).flatten().collect();
        let mut variables = Vec::new();
        for (at, declared) in all() {
            let tested =
                tested.iter().any(|name| name.text.eq_ignore_ascii_case(&declared.name.text));
            variables.push(self.variable(at, declared, tested));
        }
        let loop_variables = variables.split_off(stage.len());
        (variables, loop_variables)
    }

    fn variable(&mut self, at: usize, declared: &Declaration, tested: bool) -> Variable {
        self.refuse_file_keys(declared);
        let in_loop = self.names.variables[at].in_loop;
        let (place, start) = match in_loop {
            true => (Place::LoopVariable, Place::LoopInitial),
            false => (Place::Variable, Place::Initial),
        };
        let term = self.derivation(declared, place, start);
        let ty = term.ty();
        let initial = match &declared.initial {
            Some(source) => self.expression(source, Purpose::Value(ty), start),
            None => blank(ty),
        };
        // A saved record brings back its columns, but not the variables computed from them.
        let by_row = in_loop
            || self.names.saves_records
            || term.goes_by_row()
            || self.names.variables[at].read_early;
        let (value, home) = if by_row {
            let register = FIXED_REGISTERS + at;
            (term.in_register(register), Home::Register { register, initial })
        } else {
            let slot = self.names.new_slot();
            let value = if term.is_constant() { term.clone() } else { term.in_slot(slot) };
            (value, Home::Slot { slot, tested })
        };
        self.names.variables[at].value = Some(value);
        Variable { label: format!("variable `{}`", declared.name.text), term, home }
    }

    /// One with no expression keeps its initial value.
    fn derivation(&mut self, declared: &Declaration, place: Place, start: Place) -> Term {
        let term = match (&declared.expr, &declared.initial) {
            (Some(source), _) => self.expression(source, Purpose::Value(declared.ty), place),
            (None, Some(source)) => {
                let before = std::mem::take(&mut self.problems);
                let term = self.expression(source, Purpose::Value(declared.ty), start);
                // Its mistakes are reported when it is compiled as the initial value.
                self.problems = before;
                term
            }
            (None, None) => {
                let name = &declared.name;
                let problem = name.whole_problem(format!("`{}` has no value", name.text));
                self.problems.add(problem.help(format!("write \"{} = EXPRESSION\"", name.text)));
                Term::unknown(declared.ty)
            }
        };
        if declared.not_null { term.not_null(&self.names.context) } else { term }
    }
}

/// Zero, the empty text, or else NULL.
fn blank(ty: Option<DataType>) -> Term {
    let value = match ty {
        Some(ty) if ty.is_text() => Value::Text("".into()),
        Some(ty) if ty.is_number() || ty == DataType::Boolean => Value::Int(0),
        _ => Value::Null,
    };
    ty.and_then(|ty| Term::typed_constant(ty, value).ok()).unwrap_or(Term::unknown(None))
}

/// Every expression of the stage that is well formed.
fn expressions(settings: &Transformer) -> Vec<Expression> {
    let outputs = || settings.outputs.iter().map(|(_, output)| output);
    let lists = [&settings.variables, &settings.loop_variables].into_iter();
    let lists = lists.chain(&settings.columns).chain(outputs().flat_map(|output| &output.columns));
    let declared = lists.flat_map(|list| Declaration::list(list, "", &mut Problems::default()));
    let conditions = [&settings.constraint, &settings.loop_while].into_iter();
    let conditions = conditions.chain(outputs().map(|output| &output.constraint)).flatten();
    let sources = declared
        .filter_map(|column| column.expr)
        .chain(conditions.map(|text| Source::new(text, "")));
    sources.filter_map(|source| Expression::parse(&source.text).ok()).collect()
}
