//! The Aggregator.

use super::order;
use super::rows::{Field, Rows, SOME_INTEGER, SOME_NUMBER, source_of};
use super::{Job, reading};
use crate::model::Column;
use crate::translate::Outcome;
use crate::translate::expression::{as_call, column};
use crate::translate::table::{Put, list};

/// Each calculation, and Restage's function for it.
const CALCULATIONS: [(&str, &str); 8] = [
    ("sum", "sum"),
    ("min", "min"),
    ("max", "max"),
    ("mean", "avg"),
    ("count", "count"),
    ("range", "range"),
    ("std", "stddev"),
    ("var", "variance"),
];

/// One output column.
struct Calculation<'a> {
    /// As a mapping names it, and the column that it is of.
    called: (&'a str, &'a str),
    field: Field,
    /// What DataStage gives where every value is NULL.
    zero_for_null: bool,
}

impl<'f> Job<'_, '_, 'f> {
    pub(super) fn aggregator(&mut self) -> Outcome {
        let (properties, input) = (&self.stage.properties, self.input()?);
        let keys = order::keys(properties);
        if properties.any(&["rereduce", "weight"]).is_some() {
            return Err(self.unlike("an aggregation that has weights, or is of an earlier one"));
        }
        let (entries, calculations): (Vec<_>, Vec<_>) =
            self.calculations(&input)?.into_iter().unzip();
        let numbers = properties.all("reduce").filter_map(|reduced| {
            Some((
                as_number(&input, &reduced.value)?,
                format!("AsDouble({})", column(&reduced.value)),
            ))
        });
        let numbers =
            self.extended(&format!("{}_numbers", self.name), &input, &numbers.collect::<Vec<_>>());
        let mut table = reading("aggregator", &numbers);
        table.put_some("keys", (!keys.is_empty()).then(|| list(order::grouping(&keys, &input))));
        table.put_some("columns", (!entries.is_empty()).then(|| list(entries)));
        let of_keys = keys.iter().map(|key| {
            input
                .field(&key.name)
                .cloned()
                .unwrap_or(Field { nullable: true, ..Field::new(&key.name, "") })
        });
        let fields = of_keys
            .chain(calculations.iter().map(|calculation| calculation.field.clone()))
            .collect();
        let result = Rows { link: self.add_own(table), fields, ..Rows::default() };
        let value = |mapped: &Column| {
            let function =
                as_call(&mapped.derivation).map(|(function, _)| function.to_ascii_lowercase());
            let is_called = |own: &&Calculation| {
                function.as_deref() == Some(own.called.0)
                    && (own.called.1.is_empty() || own.called.1 == source_of(mapped))
            };
            let is_named = |own: &&Calculation| {
                own.field.name == mapped.name
                    && (function.is_some() || source_of(mapped) == mapped.name)
            };
            let found =
                calculations.iter().find(is_called).or_else(|| calculations.iter().find(is_named));
            let Some(Calculation { field, zero_for_null, .. }) = found else {
                return function.is_some().then(|| mapped.derivation.clone());
            };
            Some(if *zero_for_null {
                field.or_default(&column(&field.name))
            } else {
                column(&field.name)
            })
        };
        self.outputs().for_each(|(place, _)| self.map_link(place, &result, &value));
        Ok(())
    }

    /// Each with its entry in `columns`.
    fn calculations(&self, input: &Rows) -> Outcome<Vec<(String, Calculation<'f>)>> {
        let properties = &self.stage.properties;
        if properties.text("selection") == "count" {
            let count = |name: &str| Calculation {
                called: ("reccount", ""),
                field: Field::new(name, "bigint"),
                zero_for_null: false,
            };
            return Ok(properties
                .all("countfield")
                .map(|item| (format!("{} = count(*)", column(&item.value)), count(&item.value)))
                .collect());
        }
        let mut all = Vec::new();
        for reduced in properties.all("reduce") {
            let source = input
                .field(&reduced.value)
                .cloned()
                .unwrap_or(Field { nullable: true, ..Field::default() });
            for item in reduced.children.0.iter().filter(|item| {
                item.is_on()
                    && !matches!(&*item.name, "preservetype" | "decimaloutput" | "todecimal")
            }) {
                let known = CALCULATIONS.iter().find(|(name, _)| *name == item.name);
                let (called, function) =
                    known.ok_or_else(|| self.unlike(format!("the calculation `{}`", item.name)))?;
                let ty = match *function {
                    "count" => "bigint",
                    "min" | "max" if !source.is_text() => &source.ty,
                    "sum" if source.is_integer() => SOME_INTEGER,
                    _ => SOME_NUMBER,
                };
                let value = column(
                    &as_number(input, &reduced.value)
                        .filter(|_| *function != "count")
                        .unwrap_or(reduced.value.clone()),
                );
                let nullable = source.nullable && *function != "count";
                let calculation = Calculation {
                    called: (called, &reduced.value),
                    field: Field { nullable, ..Field::new(&item.value, ty) },
                    zero_for_null: nullable && !properties.is_on("nulres"),
                };
                all.push((format!("{} = {function}({value})", column(&item.value)), calculation));
            }
        }
        Ok(all)
    }
}

/// DataStage calculates with numbers, whatever a column's type. This names those of a text column.
fn as_number(input: &Rows, name: &str) -> Option<String> {
    input.field(name).filter(|field| field.is_text()).map(|_| format!("{name}_number"))
}
