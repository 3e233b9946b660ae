//! Stages that make up rows, columns or keys.

use toml_edit::{InlineTable, Value};

use super::format::{Item, items};
use super::rows::{Field, Rows};
use super::{Job, reading};
use crate::Gap;
use crate::model::Column;
use crate::translate::Outcome;
use crate::translate::expression::{column, literal};
use crate::translate::table::{Put, list, number, typed};

/// The one column of rows that are wanted only for their number.
const FILLER: &str = "generated_row";

/// How a column's values are made.
#[derive(Default)]
struct Recipe {
    values: Vec<String>,
    /// The letters that a text is filled with, one for each row.
    alphabet: Option<String>,
    start: Option<String>,
    step: Option<String>,
    limit: Option<String>,
    is_random: bool,
    null_percent: Option<String>,
}

impl Recipe {
    fn of(column: &Column) -> Outcome<Recipe> {
        let mut recipe = Recipe::default();
        let not_understood = || Gap::new("a generator that is not understood", &column.format);
        for Item { name, value } in items(&column.format) {
            match name.as_str() {
                "cycle" | "random" => {
                    recipe.is_random = name == "random";
                    items(&value)
                        .into_iter()
                        .try_for_each(|item| recipe.add(item))
                        .ok_or_else(not_understood)?;
                }
                "alphabet" => recipe.alphabet = Some(value),
                "nulls" => recipe.null_percent = Some(value),
                "epoch" if column.sql_type == 9 => recipe.start = Some(value),
                "function" | "epoch" | "invalids" | "zeros" | "scale" => {
                    return Err(not_understood());
                }
                _ => {}
            }
        }
        Ok(recipe)
    }

    fn add(&mut self, Item { name, value }: Item) -> Option<()> {
        // There is one partition.
        let count = match value.as_str() {
            "part" => "0".into(),
            "partcount" => "1".into(),
            _ => value.clone(),
        };
        match name.as_str() {
            "value" => self.values.push(value),
            "init" => self.start = Some(count),
            "incr" => self.step = Some(count),
            "limit" => self.limit = Some(count),
            "seed" => {}
            _ => return None,
        }
        Some(())
    }

    fn entry(self, generated: &Column) -> Value {
        let field = Field::of(generated);
        let width = if field.ty.starts_with("char") {
            generated.precision.min(1 << 16) as usize
        } else {
            1
        };
        let letters = self
            .alphabet
            .iter()
            .flat_map(|letters| letters.chars())
            .map(|letter| letter.to_string().repeat(width));
        let values: Vec<_> = self.values.into_iter().chain(letters).collect();
        let mut table =
            InlineTable::new().with("name", &field.name).with("type", field.declared_type());
        table.put_some(
            "values",
            (!values.is_empty()).then(|| values.iter().collect::<toml_edit::Array>()),
        );
        for (key, value) in [
            ("start", self.start),
            ("step", self.step),
            ("limit", self.limit),
            ("null_percent", self.null_percent),
        ] {
            table.put_some(key, value.as_deref().map(number));
        }
        table.put_some("random", self.is_random.then_some(true));
        if table.len() == 2 { field.declaration().into() } else { table.into() }
    }

    /// The same values, as a transformer makes them.
    fn expression(&self, generated: &Column) -> Option<String> {
        let (field, row) = (Field::of(generated), "(@INROWNUM - 1)");
        let (start, step) =
            (self.start.as_deref().unwrap_or("0"), self.step.as_deref().unwrap_or("1"));
        let width = if field.ty.starts_with("char") { generated.precision } else { 1 };
        let letters = self.alphabet.as_deref().unwrap_or("abcdefghijklmnopqrstuvwxyz");
        Some(match (&self.values[..], self.null_percent.as_deref().unwrap_or("0")) {
            (_, "100") => "SetNull()".into(),
            (_, share) if self.is_random || share != "0" => return None,
            ([only], _) => literal(only),
            ([], _) if field.is_text() && letters.chars().count() == 1 => {
                literal(&letters.repeat(width.min(1 << 16) as usize))
            }
            ([], _) if field.is_text() => format!(
                "Str({}[Mod({row}, {}) + 1, 1], {width})",
                literal(letters),
                letters.chars().count()
            ),
            ([], _) if field.ty == "date" => format!(
                "DateOffsetByDays('{}', {row})",
                self.start.as_deref().unwrap_or("1960-01-01")
            ),
            ([], _) if !field.is_number() => return None,
            ([], _) if step == "0" => start.into(),
            ([], _) => match &self.limit {
                Some(limit) => {
                    format!("{start} + {step} * Mod({row}, Int(({limit} - {start}) / {step}) + 1)")
                }
                None => format!("{start} + {step} * {row}"),
            },
            (values, _) if values.iter().any(|value| value.contains('|')) => return None,
            (values, _) => format!(
                "Field({}, '|', Mod({row}, {}) + 1)",
                literal(&values.join("|")),
                values.len()
            ),
        })
    }
}

/// The counter that takes the place of a state file or a database's sequence.
pub fn counter(source: &str) -> String {
    source.rsplit(['/', '\\']).next().unwrap_or_default().trim().into()
}

impl Job<'_, '_, '_> {
    pub(super) fn row_generator(&mut self) -> Outcome {
        let (place, link) = self.outputs().next().ok_or_else(|| self.wrongly_linked())?;
        if self.stage.properties.text("execmode") == "par" {
            self.depends_on_partitions("it makes so many rows in each partition");
        }
        let mut entries: Vec<_> = link
            .columns
            .iter()
            .map(|column| Ok(Recipe::of(column)?.entry(column)))
            .collect::<Outcome<_>>()?;
        let hidden = Vec::from_iter(entries.is_empty().then(|| FILLER.to_owned()));
        entries.extend(hidden.iter().map(|name| format!("{name} bigint").into()));
        let mut table = typed("row_generator");
        table.put_some(
            "rows",
            link.leaving.get("records").filter(|count| *count != "10").map(number),
        );
        self.rows[place] = Rows {
            open: false,
            hidden,
            ..Rows::declared(self.add_own(table.with("columns", list(entries))), link)
        };
        Ok(())
    }

    pub(super) fn column_generator(&mut self) -> Outcome {
        let mut generated = Vec::new();
        for name in self.stage.properties.all("schema").map(|item| item.value.trim()) {
            let mut declared = self.outputs().flat_map(|(_, link)| &link.columns);
            let declared = declared
                .find(|own| super::rows::source_of(own) == name)
                .ok_or_else(|| Gap::new("a generated column that no link declares", name))?;
            let value = Recipe::of(declared)?
                .expression(declared)
                .ok_or_else(|| Gap::new("a generator that is not understood", &declared.format))?;
            generated.push((Field { name: name.into(), ..Field::of(declared) }, value));
        }
        self.add_columns(generated)
    }

    /// The older Surrogate Key Generator, which keeps nothing from run to run.
    pub(super) fn row_numbers(&mut self) -> Outcome {
        let numbered = self.stage.properties.all("key").map(|key| {
            let ty =
                super::modify::schema_type(key.children.text("type")).unwrap_or("integer".into());
            let value = match key.children.get("initial").unwrap_or("0") {
                "1" => "@INROWNUM".into(),
                initial => format!("{initial} + @INROWNUM - 1"),
            };
            (Field::new(key.value.trim(), &ty), value)
        });
        self.add_columns(numbered.collect())
    }

    fn add_columns(&mut self, columns: Vec<(Field, String)>) -> Outcome {
        let mut rows = self.input()?;
        let entries =
            columns.iter().map(|(field, value)| format!("{} = {value}", field.declaration()));
        rows.link = self.add_own(
            reading("transformer", &rows)
                .with("columns", list(["*".into()].into_iter().chain(entries))),
        );
        rows.fields.retain(|own| columns.iter().all(|(field, _)| field.name != own.name));
        rows.hidden.retain(|name| columns.iter().all(|(field, _)| field.name != *name));
        rows.fields.extend(columns.into_iter().map(|(field, _)| field));
        self.map_outputs(&rows)
    }

    pub(super) fn surrogate_key(&mut self) -> Outcome {
        let properties = &self.stage.properties;
        let (counter, start) = (counter(properties.text("skid")), properties.get("startvalue"));
        let (key, output) = (properties.get("outputkey"), self.outputs().next());
        let Some(key) = key.filter(|_| output.is_some()) else {
            return Err(self.unlike("a stage that creates, updates or deletes a source of keys"));
        };
        self.flow.note_counter(&counter);
        let mut rows = if self.stage.inputs.is_empty() {
            let table = typed("row_generator")
                .with("rows", number(properties.get("records").unwrap_or("10")));
            let link = self.add(
                &format!("{}_rows", self.name),
                table.with("columns", list([format!("{FILLER} bigint")])),
            );
            Rows { link, hidden: vec![FILLER.into()], ..Rows::default() }
        } else {
            self.input()?
        };
        // A column of the key's name that comes in is replaced.
        let name = if rows.field(key).is_some() || rows.hidden.iter().any(|own| own == key) {
            format!("{key}_generated")
        } else {
            key.into()
        };
        let mut table =
            reading("surrogate_key", &rows).with("column", &name).with("counter", counter);
        table.put_some("start", start.filter(|start| *start != "1").map(number));
        rows.link = self.add_own(table);
        rows.fields.push(Field::new(&name, "bigint"));
        let value = |mapped: &Column| {
            (super::rows::source_of(mapped) == key && !mapped.derivation.contains('.'))
                .then(|| column(&name))
        };
        self.outputs().for_each(|(place, _)| self.map_link(place, &rows, &value));
        Ok(())
    }
}
