//! What a link carries, and the mapping by which any DataStage stage can choose, rename and convert
//! its output's columns.

use toml_edit::Table;

use super::{Job, reading};
use crate::model::{Column, Link};
use crate::translate::Outcome;
use crate::translate::expression::{self, as_call, as_name, column};
use crate::translate::table::{Put, list};

/// Types that are known only so far, and so equal none that a link declares.
pub const SOME_INTEGER: &str = "some integer";
pub const SOME_NUMBER: &str = "some number";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub name: String,
    /// Empty if it is not known.
    pub ty: String,
    pub nullable: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// What a stage's `input` calls them.
    pub link: String,
    pub fields: Vec<Field>,
    /// They have other columns too, which are known only at run time.
    pub open: bool,
    /// Columns that are still there, though DataStage's link has left them out. Most stages never
    /// look, so a stage to remove them is added only before one that does.
    pub hidden: Vec<String>,
    /// The same, of columns that are not known.
    pub hides_others: bool,
}

pub fn type_name(column: &Column) -> String {
    let Column { precision, scale, unsigned, .. } = *column;
    match column.sql_type {
        1 | -8 if precision > 0 => format!("char({precision})"),
        2 | 3 if precision == 0 => {
            format!("decimal(38,{})", if scale == 0 { 10 } else { scale.min(38) })
        }
        2 | 3 => format!("decimal({},{})", precision.max(scale).min(38), scale.min(38)),
        -7 | -6 if !unsigned => "tinyint".into(),
        -7 | -6 => "smallint".into(),
        5 if !unsigned => "smallint".into(),
        5 => "integer".into(),
        4 if !unsigned => "integer".into(),
        4 | -5 => "bigint".into(),
        6 | 7 => "real".into(),
        8 => "double".into(),
        9 | 91 => "date".into(),
        10 | 92 => "time".into(),
        11 | 93 => "timestamp".into(),
        -4..=-2 => "varbinary".into(),
        12 | -9 if precision > 0 => format!("varchar({precision})"),
        _ => "varchar".into(),
    }
}

impl Field {
    pub fn of(column: &Column) -> Field {
        Field { name: column.name.clone(), ty: type_name(column), nullable: column.nullable }
    }

    pub fn new(name: &str, ty: &str) -> Field {
        Field { name: name.into(), ty: ty.into(), nullable: false }
    }

    pub fn is_text(&self) -> bool {
        self.ty.contains("char")
    }

    pub fn is_integer(&self) -> bool {
        self.ty.contains("int")
    }

    /// The decimal places of an exact number.
    pub fn scale(&self) -> Option<u32> {
        let scale =
            self.ty.split_once(',').and_then(|(_, scale)| scale.trim_end_matches(')').parse().ok());
        scale.or(self.is_integer().then_some(0))
    }

    pub fn is_number(&self) -> bool {
        self.scale().is_some() || matches!(&*self.ty, "real" | "double" | SOME_NUMBER)
    }

    /// Its type as a declaration has it.
    pub fn declared_type(&self) -> String {
        format!("{}{}", self.ty, if self.nullable { "" } else { " not null" })
    }

    pub fn declaration(&self) -> String {
        format!("{} {}", column(&self.name), self.declared_type())
    }

    /// What DataStage gives in place of NULL to a column that cannot hold it.
    pub fn or_default(&self, value: &str) -> String {
        match () {
            () if self.is_text() => format!("NullToEmpty({value})"),
            () if self.is_number() => format!("NullToZero({value})"),
            () => value.into(),
        }
    }
}

impl Rows {
    pub fn declared(output: String, link: &Link) -> Rows {
        Rows {
            link: output,
            fields: link.columns.iter().map(Field::of).collect(),
            open: link.propagates(),
            ..Rows::default()
        }
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.fields.iter().find(|field| field.name == name)
    }

    /// The `columns` of the source that they come from.
    pub fn declarations(&self) -> Option<toml_edit::Array> {
        let entries =
            self.fields.iter().map(Field::declaration).chain(self.open.then(|| "*".into()));
        (!self.fields.is_empty()).then(|| list(entries))
    }

    /// The same columns, from another stage.
    pub fn from(&self, link: String) -> Rows {
        Rows { link, ..self.clone() }
    }

    /// The `rejects` of the stage that took these rows.
    pub fn rejected(&self, stage: &str) -> Rows {
        let mut rows = self.from(format!("{stage}.rejects"));
        rows.hidden.push("reject_reason".into());
        rows
    }
}

/// One output of a transformer.
#[derive(Default)]
pub struct Derived {
    entries: Vec<String>,
    dropped: Vec<String>,
    /// Their link is not yet set.
    pub rows: Rows,
    /// A value is converted or computed, and so may not fit.
    pub computes: bool,
    renames: bool,
}

impl Derived {
    /// `columns` pairs each field with its expression. If `propagates`, the input's others go on too.
    pub fn new(input: &Rows, columns: Vec<(Field, String)>, propagates: bool) -> Derived {
        let mut derived = Derived::default();
        for (field, value) in columns {
            derived.add(input, field, &value);
        }
        let listed = derived.rows.fields.clone();
        let is_listed = |name: &String| listed.iter().any(|own| own.name == *name);
        derived.dropped.extend(input.hidden.iter().cloned());
        derived.dropped.sort();
        derived.dropped.dedup();
        derived.dropped.retain(|name| propagates && !is_listed(name));
        let is_other = |field: &&Field| {
            propagates && !is_listed(&field.name) && !derived.dropped.contains(&field.name)
        };
        let others: Vec<_> = input.fields.iter().filter(is_other).cloned().collect();
        derived.rows.open = propagates && input.open;
        if derived.rows.open || !others.is_empty() && !input.hides_others {
            derived.entries.push("*".into());
        } else {
            derived.entries.extend(others.iter().map(|field| column(&field.name)));
            derived.dropped.clear();
        }
        derived.rows.fields.extend(others);
        derived
    }

    fn add(&mut self, input: &Rows, mut field: Field, value: &str) {
        let source = input.fields.iter().find(|source| column(&source.name) == value);
        let mut entry = column(&field.name);
        match source.filter(|source| {
            field.ty.is_empty() || source.ty == field.ty && (field.nullable || !source.nullable)
        }) {
            Some(source) => field.ty = source.ty.clone(),
            None if field.ty.is_empty() => self.computes |= as_name(value).is_none(),
            None => (entry, self.computes) = (field.declaration(), true),
        }
        if source.map_or(column(&field.name) != value, |source| source.name != field.name) {
            entry += &format!(" = {value}");
            self.dropped.extend(source.map(|source| source.name.clone()));
            self.renames = true;
        }
        self.entries.push(entry);
        self.rows.fields.push(field);
    }

    /// Keeps a column from going on, though the input's others do.
    pub fn leave_out(&mut self, name: &str) {
        self.rows.fields.retain(|field| field.name != name);
        self.entries.retain(|entry| *entry != column(name));
        if self.entries.contains(&"*".into()) && !self.dropped.contains(&name.into()) {
            self.dropped.push(name.into());
        }
    }

    pub fn put_into(&self, table: &mut Table, input: &Rows) {
        let is_all = self.entries.iter().eq(&input
            .fields
            .iter()
            .map(|field| column(&field.name))
            .collect::<Vec<_>>());
        let is_whole = is_all && !input.open && !input.hides_others && input.hidden.is_empty()
            || self.entries == ["*"];
        table.put_some("columns", (!is_whole).then(|| list(&self.entries)));
        table.put_some("drop", (!self.dropped.is_empty()).then(|| list(&self.dropped)));
    }
}

/// The column that a mapping takes a link's column from.
pub fn source_of(mapped: &Column) -> &str {
    let written = mapped.derivation.split(';').next().unwrap_or_default().trim();
    let written = as_call(written).map_or(written, |(_, argument)| argument);
    Some(written.split_once('.').map_or(written, |(_, name)| name))
        .filter(|name| !name.is_empty())
        .unwrap_or(&mapped.name)
}

/// A mapping cuts decimal places off, where an assignment here would round them.
pub fn cut_to(field: &Field, source: Option<&Field>, value: String) -> String {
    let may_be_finer = |scale| {
        source.is_some_and(|source| {
            source.is_number() && source.scale().is_none_or(|own| own > scale)
        })
    };
    match field.scale().filter(|scale| may_be_finer(*scale)) {
        Some(_) if field.is_integer() => format!("Int({value})"),
        Some(_) => format!("DecimalToDecimal({value}, 'trunc_zero')"),
        None => value,
    }
}

impl Job<'_, '_, '_> {
    /// Lets a transformer lose what DataStage's does, if that is wanted.
    pub(super) fn allow_losses(&self, table: &mut Table, has_rejects: bool) {
        if self.flow.is_faithful() {
            table.put("lossy", true);
            table.put_some("bad_rows", (!has_rejects).then_some("warn"));
        }
    }

    /// Adds a transformer that has one output.
    pub(super) fn add_derived(&mut self, name: &str, input: &Rows, derived: &Derived) -> Rows {
        let mut table = reading("transformer", input);
        derived.put_into(&mut table, input);
        if derived.computes {
            self.allow_losses(&mut table, false);
        }
        derived.rows.from(self.add(name, table))
    }

    /// The rows with more columns, each a name and an expression.
    pub(super) fn extended(
        &mut self,
        name: &str,
        input: &Rows,
        columns: &[(String, String)],
    ) -> Rows {
        if columns.is_empty() {
            return input.clone();
        }
        let entries = columns.iter().map(|(name, value)| format!("{} = {value}", column(name)));
        let table = reading("transformer", input)
            .with("columns", list(["*".into()].into_iter().chain(entries)));
        let mut rows = input.from(self.add(name, table));
        rows.hidden.extend(columns.iter().map(|(name, _)| name.clone()));
        rows
    }

    /// A link's rows, without the columns that DataStage had left out.
    pub(super) fn exactly(&mut self, link: usize) -> Rows {
        let rows = self.rows[link].clone();
        if rows.hidden.is_empty() && !rows.hides_others {
            return rows;
        }
        let columns = rows
            .fields
            .iter()
            .filter(|_| !rows.open)
            .map(|field| (field.clone(), column(&field.name)));
        self.add_derived(
            &self.design.links[link].name,
            &rows,
            &Derived::new(&rows, columns.collect(), rows.open),
        )
    }

    /// What a link's mapping makes of a stage's result. `special` gives the expression of a column
    /// that is not simply one of the result's.
    pub(super) fn mapping(
        result: &Rows,
        link: &Link,
        special: &dyn Fn(&Column) -> Option<String>,
    ) -> Derived {
        let map = |mapped: &Column| {
            let (field, source) = (Field::of(mapped), source_of(mapped));
            let value = special(mapped).unwrap_or_else(|| column(source));
            let origin = expression::names(&value).find_map(|name| result.field(name));
            let value = cut_to(&field, origin, value.clone());
            (field, value)
        };
        Derived::new(result, link.columns.iter().map(map).collect(), link.propagates())
    }

    pub(super) fn map_link(
        &mut self,
        place: usize,
        result: &Rows,
        special: &dyn Fn(&Column) -> Option<String>,
    ) {
        let link = &self.design.links[place];
        let derived = Job::mapping(result, link, special);
        self.rows[place] = if derived.computes || derived.renames {
            self.add_derived(&link.name, result, &derived)
        } else {
            let all = result.fields.iter().map(|field| &field.name).chain(&result.hidden);
            let hidden = all.filter(|name| derived.rows.field(name).is_none()).cloned().collect();
            let hides_others = result.hides_others || result.open && !derived.rows.open;
            Rows { link: result.link.clone(), hidden, hides_others, ..derived.rows }
        };
    }

    pub(super) fn map_outputs(&mut self, result: &Rows) -> Outcome {
        self.outputs().for_each(|(place, _)| self.map_link(place, result, &|_| None));
        Ok(())
    }
}
