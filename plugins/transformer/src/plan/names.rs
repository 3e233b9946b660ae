//! What each name in an expression means.

use restage_expression::{Error, Form, Name, Scope, StageFunction, Term, World};
use restage_sdk::data::{DataType, Schema, nearest, suggestion};
use restage_sdk::{Input, context};

use super::{FIXED_REGISTERS, ITERATION, OUTROWNUM, Supplied};
use crate::settings::Transformer;
use crate::world::{Context, value_of};

/// The part of the stage that an expression is in, in the order in which they are computed.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Initial,
    Variable,
    LoopInitial,
    LoopCondition,
    LoopVariable,
    Output,
}

/// A stage variable or a loop variable. Its register follows from its position.
pub struct Known {
    pub name: String,
    pub declared: Option<DataType>,
    pub has_initial: bool,
    pub in_loop: bool,
    /// What its name stands for, once it has been computed.
    pub value: Option<Term>,
    /// Something reads it before that.
    pub read_early: bool,
}

pub struct Names<'a> {
    pub schema: &'a Schema,
    /// What may stand before a column's name, each with its dot.
    links: Vec<String>,
    has_loop: bool,
    pub place: Place,
    pub variables: Vec<Known>,
    pub supplied: Supplied,
    pub slots: usize,
    pub carries: bool,
    pub saves_records: bool,
    pub context: Context,
}

impl<'a> Names<'a> {
    pub fn new(input: &'a Input, settings: &Transformer) -> Names<'a> {
        let links = [input.link.as_str()].into_iter().chain(input.link.split('.'));
        Names {
            schema: &input.schema,
            links: links.chain(settings.link.as_deref()).map(|link| format!("{link}.")).collect(),
            has_loop: settings.loop_while.is_some(),
            place: Place::Initial,
            variables: Vec::new(),
            supplied: Supplied::default(),
            slots: input.schema.fields.len(),
            carries: false,
            saves_records: false,
            context: Context::new(settings.lossy),
        }
    }

    pub fn new_slot(&mut self) -> usize {
        self.slots += 1;
        self.slots - 1
    }

    /// What a name alone in `columns` stands for: a column, or else a variable.
    pub fn listed(&mut self, name: &str) -> Result<Term, Error> {
        let name = Name { text: name.into(), span: 0..name.len(), form: Form::Quoted };
        self.place = Place::Output;
        self.resolve(&name)
    }

    fn column(&self, name: &str) -> Option<Term> {
        let unqualified = self.links.iter().filter_map(|link| name.strip_prefix(link));
        let column =
            [name].into_iter().chain(unqualified).find_map(|name| self.schema.find(name))?;
        Some(Term::slot(column, self.schema.fields[column].ty))
    }

    fn variable(&mut self, at: usize, name: &Name) -> Result<Term, Error> {
        let wrong = |why: &str| Error::new(name.span.clone(), format!("`{}` {why}", name.text));
        let is_column = self.schema.find(&name.text).is_some();
        let variable = &mut self.variables[at];
        if variable.in_loop && self.place < Place::LoopCondition {
            return Err(wrong("has a value only within the loop"));
        }
        if let Some(value) = &variable.value {
            return Ok(value.clone());
        }
        if is_column && !variable.has_initial {
            return Err(wrong("is a column, and also a variable that is not yet computed").help(
                format!(
                    "write {}{} for the column, or give the variable an `initial` value",
                    self.links[0], name.text
                ),
            ));
        }
        let ty = variable.declared.ok_or_else(|| {
            wrong("is read before it is computed, so it needs a type")
                .help(format!("declare one, as in \"{} bigint = …\"", name.text))
        })?;
        variable.read_early = true;
        self.carries |= !variable.in_loop;
        Ok(Term::register(FIXED_REGISTERS + at, ty))
    }

    fn input_row(&mut self) -> Term {
        let slot = self.supplied.input_row.unwrap_or_else(|| self.new_slot());
        Term::slot(*self.supplied.input_row.insert(slot), DataType::Bigint)
    }

    fn output_row(&mut self) -> Term {
        self.supplied.output_row = true;
        Term::register(OUTROWNUM, DataType::Bigint)
    }

    fn system(&mut self, name: &Name) -> Option<Result<Term, Error>> {
        let wrong = |why: &str| Error::new(name.span.clone(), format!("{} {why}", name.text));
        Some(match name.text.to_ascii_uppercase().as_str() {
            "@INROWNUM" => Ok(self.input_row()),
            "@OUTROWNUM" if self.place == Place::Output => Ok(self.output_row()),
            "@OUTROWNUM" => Err(wrong("counts an output's rows, so only an output can use it")),
            "@ITERATION" if self.has_loop && self.place >= Place::LoopCondition => {
                Ok(Term::register(ITERATION, DataType::Bigint))
            }
            "@ITERATION" => Err(wrong("has a value only within the loop of `loop_while`")),
            "$RV_[LINE NUM]" => {
                let slot = self.supplied.line.unwrap_or_else(|| self.new_slot());
                let in_file = Term::slot(*self.supplied.line.insert(slot), DataType::Bigint);
                let counted =
                    if self.place == Place::Output { self.output_row() } else { self.input_row() };
                Ok(in_file.or_else(counted))
            }
            _ => return None,
        })
    }

    /// A name that is spelled exactly wins over one that differs in case.
    fn of_row(&mut self, name: &Name, is_parameter: bool) -> Option<Result<Term, Error>> {
        let is_column = self.schema.names().any(|column| column == name.text);
        let variable = |same: fn(&str, &str) -> bool| {
            self.variables.iter().position(|variable| same(&variable.name, &name.text))
        };
        let (exact, loose) = (variable(|a, b| a == b), variable(str::eq_ignore_ascii_case));
        let column = self.column(&name.text).filter(|_| name.form != Form::Reference);
        match (name.form, exact, loose) {
            (Form::Quoted, ..) if column.is_some() => column.map(Ok),
            (Form::Reference, ..) => None,
            (_, Some(at), _) => Some(self.variable(at, name)),
            _ if is_column && is_parameter => {
                let text = &name.text;
                let error =
                    Error::new(name.span.clone(), format!("`{text}` is a column and a parameter"));
                Some(Err(error.help(format!("write {}{text} or #{text}#", self.links[0]))))
            }
            _ if is_parameter => None,
            (_, _, Some(at)) if !is_column => Some(self.variable(at, name)),
            _ => column.map(Ok),
        }
    }

    /// Whether it may turn out to be a column, once the input's are known.
    fn may_be_column(&self, name: &Name) -> bool {
        let is_linked = self.links.iter().any(|link| name.text.starts_with(link));
        let is_plain = !name.text.contains('.') && !name.text.starts_with(['$', '@']);
        self.schema.open
            && (name.form == Form::Quoted || name.form == Form::Plain && (is_linked || is_plain))
    }

    fn unknown(&self, name: &Name) -> Error {
        let mut known: Vec<String> = self.schema.names().map(String::from).collect();
        known.extend(self.variables.iter().map(|variable| variable.name.clone()));
        let bare = self.links.iter().find_map(|link| name.text.strip_prefix(link));
        let what = if bare.is_some() || name.form == Form::Quoted {
            "column"
        } else {
            known.extend(context::names());
            known.extend(["@INROWNUM", "@OUTROWNUM", "@ITERATION"].map(String::from));
            "column, variable or parameter"
        };
        let known = || known.iter().map(String::as_str);
        let help = match name.text.split_once('.') {
            Some((link, column)) if bare.is_none() && nearest(&name.text, known()).is_none() => {
                format!("for a column, write {}{column}, or set link = \"{link}\"", self.links[0])
            }
            _ => suggestion(bare.unwrap_or(&name.text), known()),
        };
        Error::new(name.span.clone(), format!("there is no {what} `{}`", name.text)).help(help)
    }
}

impl Scope for Names<'_> {
    fn world(&self) -> &dyn World {
        &self.context
    }

    fn resolve(&mut self, name: &Name) -> Result<Term, Error> {
        let is_quoted = name.form == Form::Quoted;
        let parameter = if is_quoted { None } else { context::lookup(&name.text) };
        let of_row = match self.place {
            Place::Initial if parameter.is_none() => {
                let why = format!("`{}` is no parameter", name.text);
                return Err(Error::new(name.span.clone(), why)
                    .help("an `initial` value comes before any column or variable has one"));
            }
            Place::Initial => None,
            _ if is_quoted => self.of_row(name, false),
            _ => self.system(name).or_else(|| self.of_row(name, parameter.is_some())),
        };
        match (of_row, parameter) {
            (Some(found), _) => found,
            (_, Some(parameter)) if !parameter.known => Ok(Term::unknown(Some(parameter.ty))),
            (_, Some(parameter)) => value_of(&parameter)
                .and_then(|value| Term::typed_constant(parameter.ty, value))
                .map_err(|why| Error::new(name.span.clone(), why)),
            _ if self.may_be_column(name) => Ok(Term::unknown(None)),
            _ => Err(self.unknown(name)),
        }
    }

    fn stage_function(
        &mut self,
        function: StageFunction,
        arguments: Vec<Term>,
    ) -> Result<Term, String> {
        let known = arguments.iter().filter(|argument| argument.ty().is_some());
        let key = |argument: &Term| {
            let column = argument.as_slot()?;
            Some((column, self.schema.fields.get(column)?.ty))
        };
        let keys: Option<Vec<_>> = known.map(key).collect();
        let keys = keys.ok_or(format!("{function:?} takes input columns as they are"))?;
        let slot = self.new_slot();
        self.supplied.group_ends.push((slot, keys));
        Ok(Term::slot(slot, DataType::Integer))
    }
}
