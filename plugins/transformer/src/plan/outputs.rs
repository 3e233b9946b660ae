//! The outputs: their constraints, and how each column is derived.

use restage_expression::{Purpose, Term};
use restage_sdk::data::{Field, suggestion};
use restage_sdk::{Declaration, Problem, Source};

use super::names::Place;
use super::{Compiler, Derivation, Output};
use crate::settings::{self, Transformer};

impl Compiler<'_> {
    pub fn outputs(&mut self, settings: &Transformer) -> Vec<Output> {
        let (constraint, columns) = (settings.constraint.clone(), settings.columns.clone());
        if settings.outputs.is_empty() {
            return vec![self.output(
                "",
                "",
                &settings::Output {
                    constraint,
                    otherwise: false,
                    columns,
                    drop: settings.drop.clone(),
                },
            )];
        }
        for (key, is_set) in [
            ("constraint", constraint.is_some()),
            ("columns", columns.is_some()),
            ("drop", !settings.drop.is_empty()),
        ] {
            if is_set {
                let problem =
                    Problem::new(format!("/{key}"), format!("`{key}` cannot go with `outputs`"));
                self.problems.add(problem.help(format!("give each output its own `{key}`")));
            }
        }
        let named = |(name, output): &(String, settings::Output)| {
            let setting = format!("/outputs/{}", name.replace('~', "~0").replace('/', "~1"));
            if name.is_empty() || name == "rejects" {
                let problem = Problem::new(&setting, format!("an output cannot be named `{name}`"));
                self.problems
                    .add(problem.help("`rejects` is the output for bad rows, and always there"));
            }
            self.output(name, &setting, output)
        };
        settings.outputs.iter().map(named).collect()
    }

    fn output(&mut self, name: &str, setting: &str, written: &settings::Output) -> Output {
        let constraint = written.constraint.as_ref().map(|text| {
            let source = Source::new(text, format!("{setting}/constraint"));
            self.expression(&source, Purpose::Condition, Place::Output)
        });
        let mut output = Output {
            name: name.into(),
            constraint,
            otherwise: written.otherwise,
            columns: Vec::new(),
            open: false,
        };
        let schema = self.names.schema;
        for (at, name) in written.drop.iter().enumerate() {
            if schema.find(name).is_none() && !schema.open {
                let problem = Problem::new(
                    format!("{setting}/drop/{at}"),
                    format!("the input has no column `{name}`"),
                );
                self.problems.add(problem.help(suggestion(name, schema.names())));
            }
        }
        let setting = format!("{setting}/columns");
        let Some(columns) = &written.columns else {
            self.add_rest(&mut output, &[], &written.drop);
            return output;
        };
        if columns.is_empty() {
            let problem = Problem::new(&setting, "an output needs a column");
            self.problems.add(problem.help("leave `columns` out for all of the input's"));
        }
        let declared = Declaration::list(columns, &setting, &mut self.problems);
        for column in &declared {
            if column.is_rest() {
                if column.ty.is_some() || column.not_null || column.expr.is_some() {
                    self.problems.add(column.name.whole_problem("`*` takes no type or expression"));
                }
                self.add_rest(&mut output, &declared, &written.drop);
            } else {
                let derived = self.column(column);
                output.open |= derived.is_none();
                output.columns.extend(derived);
            }
        }
        // What a mistake left out is not a mistake for the next stage too.
        output.open |= declared.len() < columns.len();
        output
    }

    fn add_rest(&self, output: &mut Output, listed: &[Declaration], dropped: &[String]) {
        let schema = self.names.schema;
        let named = listed.iter().map(|column| &column.name.text).chain(dropped);
        let replaced: Vec<_> = named.filter_map(|name| schema.find(name)).collect();
        let rest = schema.fields.iter().enumerate().filter(|(at, _)| !replaced.contains(at));
        output.columns.extend(rest.map(|(at, field)| (field.clone(), Derivation::Pass(at))));
        output.open |= schema.open;
    }

    /// Nothing, if its type is not yet known.
    fn column(&mut self, declared: &Declaration) -> Option<(Field, Derivation)> {
        self.refuse_file_keys(declared);
        if let Some(initial) = &declared.initial {
            self.problems.add(initial.whole_problem("only a variable has an `initial` value"));
        }
        let term = match &declared.expr {
            Some(source) => self.expression(source, Purpose::Value(declared.ty), Place::Output),
            None => {
                let listed = self.listed(declared);
                self.problems.keep(listed)?
            }
        };
        let (name, ty) = (declared.name.text.clone(), term.ty()?);
        let source = term.as_slot().and_then(|at| Some((at, self.names.schema.fields.get(at)?)));
        let may_be_null = source.is_none_or(|(_, field)| field.nullable);
        let field = Field { nullable: may_be_null && !declared.not_null, ..Field::new(name, ty) };
        Some(match source {
            _ if may_be_null && declared.not_null => {
                (field, Derivation::Compute(term.not_null(&self.names.context)))
            }
            Some((at, source)) if source.ty == ty => {
                (Field { native: source.native.clone(), ..field }, Derivation::Pass(at))
            }
            _ => (field, Derivation::Compute(term)),
        })
    }

    fn listed(&mut self, declared: &Declaration) -> Result<Term, Problem> {
        let name = &declared.name;
        let term = self.names.listed(&name.text);
        let term = term
            .map_err(|error| Problem { help: error.help, ..name.whole_problem(error.message) })?;
        match declared.ty {
            Some(ty) => {
                term.converted(ty, &self.names.context).map_err(|why| name.whole_problem(why))
            }
            None => Ok(term),
        }
    }
}
