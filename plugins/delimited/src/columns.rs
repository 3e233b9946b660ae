//! The columns that a job expects in a file, and where a header says they are.

use std::collections::{BTreeMap, BTreeSet};

use restage_sdk::data::{BadValue, Column, DataType, Field, Rounding, Schema, Value, suggestion};
use restage_sdk::{ColumnSetting, Declaration, Problem, Problems, Result, context};

use crate::spelling::Format;

#[derive(Clone, Debug)]
pub struct Listed {
    pub field: Field,
    pub format: Option<Format>,
    /// In a fixed-width file.
    pub width: Option<u32>,
    /// What stands for NULL when reading, in place of the file's own.
    pub null: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Columns {
    pub listed: Vec<Listed>,
    /// Where the file's other columns go, until they are known.
    pub rest: Option<usize>,
    /// Every column of a file must be among those listed.
    pub complete: bool,
    /// In a `not null` text column, what would be NULL is empty text.
    pub required_text_may_be_empty: bool,
    /// Text that is too long for its column is cut, with a warning.
    pub cuts_text: bool,
    /// The names of the columns to add with each row's file and line.
    pub file_name: Option<String>,
    pub line_number: Option<String>,
}

impl Listed {
    pub fn plain(field: Field) -> Listed {
        Listed { field, format: None, width: None, null: None }
    }

    pub fn bad_value(&self, row: usize, why: impl std::fmt::Display) -> BadValue {
        BadValue { row: row as u32, reason: format!("column `{}`: {why}", self.field.name) }
    }

    /// A column of text, with each value cut to the length that it was declared with.
    pub fn cut(&self, texts: Column) -> Column {
        let mut cut = Column::with_capacity(self.field.ty, texts.len());
        for value in (0..texts.len()).map(|row| texts.get(DataType::TEXT, row)) {
            cut.push(&value.clone().convert(self.field.ty, Rounding::Exact).unwrap_or_else(
                |why| {
                    context::log(
                        context::Level::Warning,
                        &format!("column `{}`: {why}; it is cut", self.field.name),
                    );
                    let most = self.field.ty.max_length().unwrap_or(0) as usize;
                    Value::Text(value.to_string().chars().take(most).collect::<String>().into())
                },
            ));
        }
        cut
    }

    /// The values that were found `wrong`, and any NULL that the column must not hold.
    pub fn bad_values(
        &self,
        column: &Column,
        wrong: Vec<BadValue>,
    ) -> impl Iterator<Item = BadValue> {
        let nulls = if self.field.nullable { &[][..] } else { &column.nulls };
        let nulls = nulls.iter().enumerate().filter(|(_, null)| **null != 0);
        let wrong = wrong.into_iter().map(|value| self.bad_value(value.row as usize, value.reason));
        wrong
            .chain(nulls.map(|(row, _)| self.bad_value(row, "it is NULL, and declared `not null`")))
    }

    /// `default` gives the type of a column that was declared without one.
    pub fn declared(declared: &Declaration, default: DataType) -> Result<Listed, Problem> {
        if let Some(source) = declared.expr.as_ref().or(declared.initial.as_ref()) {
            let problem = source.whole_problem("a column here takes no expression");
            return Err(problem.help("derive it in a transformer"));
        }
        let ty = declared.ty.unwrap_or(default);
        let format = declared
            .format
            .as_ref()
            .map(|source| Format::new(&source.text, ty).map_err(|why| source.whole_problem(why)));
        let field = Field { nullable: !declared.not_null, ..Field::new(&declared.name.text, ty) };
        Ok(Listed { field, format: format.transpose()?, width: declared.width, null: None })
    }
}

impl Columns {
    /// Reads the `columns` setting. Without it, a file has the columns that it shows.
    pub fn declared(setting: Option<&[ColumnSetting]>) -> Result<Columns, Problems> {
        let Some(setting) = setting else {
            return Ok(Columns { rest: Some(0), complete: true, ..Columns::default() });
        };
        if setting.is_empty() {
            return Err(Problem::new("/columns", "list a column, or leave `columns` out").into());
        }
        let (mut columns, mut problems) = (Columns::default(), Problems::default());
        for declared in Declaration::list(setting, "/columns", &mut problems) {
            if declared.is_rest() {
                (columns.rest, columns.complete) = (Some(columns.listed.len()), true);
            } else {
                columns.listed.extend(problems.keep(Listed::declared(&declared, DataType::TEXT)));
            }
        }
        problems.into_result().map(|()| columns)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.listed.iter().map(|listed| listed.field.name.as_str())
    }

    pub fn added(&self) -> impl Iterator<Item = Field> {
        let added = [(&self.file_name, DataType::TEXT), (&self.line_number, DataType::Bigint)];
        added.into_iter().filter_map(|(name, ty)| {
            Some(Field { nullable: false, ..Field::new(name.as_ref()?, ty) })
        })
    }

    pub fn schema(&self) -> Schema {
        let fields = self.listed.iter().map(|listed| listed.field.clone()).chain(self.added());
        Schema { open: self.rest.is_some(), ..Schema::new(fields.collect()) }
    }

    /// Takes in the file's other columns, as text.
    pub fn settle(&mut self, others: impl IntoIterator<Item = String>) -> Result<()> {
        let Some(at) = self.rest.take() else { return Ok(()) };
        let text = |name| Listed::plain(Field::new(name, DataType::TEXT));
        self.listed.splice(at..at, others.into_iter().map(text));
        let help = "to name them yourself, list `columns` and set match = \"position\"";
        self.refuse_repeats().map_err(|why| format!("{why}; {help}"))
    }

    pub fn refuse_repeats(&self) -> Result<()> {
        let (schema, mut seen) = (self.schema(), BTreeSet::new());
        let repeated = schema.names().find(|name| !seen.insert(*name));
        repeated.map_or(Ok(()), |name| Err(format!("two columns are named `{name}`")))
    }

    /// Refuses what only a fixed-width file can have.
    pub fn refuse_fixed_width(&self) -> Result<(), Problem> {
        let is_fixed = |listed: &&Listed| {
            listed.width.is_some() || matches!(listed.format, Some(Format::Stored(_)))
        };
        self.listed.iter().find(is_fixed).map_or(Ok(()), |listed| {
            let message =
                format!("`{}` is laid out for a file with format = \"fixed\"", listed.field.name);
            Err(Problem::new("/columns", message))
        })
    }

    /// Takes in the other columns that the lead found.
    pub fn adopt(&mut self, schema: &Schema) -> Result<()> {
        let count = schema.fields.len().saturating_sub(self.schema().fields.len());
        self.settle(schema.names().skip(self.rest.unwrap_or(0)).take(count).map(String::from))
    }

    /// The place of each listed column among `names`: the one spelled the same, or else the only
    /// one that differs in case.
    pub fn find(&self, names: &[String]) -> Vec<Result<usize>> {
        let mut places: BTreeMap<String, Vec<usize>> = BTreeMap::new();
        for (place, name) in names.iter().enumerate() {
            places.entry(name.to_lowercase()).or_default().push(place);
        }
        let find = |name: &str| {
            let alike = places.get(&name.trim().to_lowercase()).map_or(&[][..], Vec::as_slice);
            let same: Vec<_> = alike.iter().filter(|place| names[**place] == name).collect();
            match (alike, &same[..]) {
                (&[place], _) | (_, &[&place]) => Ok(place),
                ([], _) => Err(format!("has no column `{name}`")),
                _ => Err(format!("has more than one column `{name}`")),
            }
        };
        self.names().map(find).collect()
    }

    /// As [`Columns::find`], with the first mistake and what to try.
    pub fn places(&self, names: &[String]) -> Result<Vec<usize>> {
        let explained = self.find(names).into_iter().zip(self.names()).map(|(place, name)| {
            place.map_err(|why| {
                let others = names
                    .iter()
                    .map(String::as_str)
                    .filter(|other| self.names().all(|own| own != *other));
                format!("{why}; {}", suggestion(name, others))
            })
        });
        explained.collect()
    }
}
