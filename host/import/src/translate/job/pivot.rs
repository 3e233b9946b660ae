//! Pivot Enterprise.

use super::rows::{Field, Rows};
use super::{Job, reading};
use crate::translate::Outcome;
use crate::translate::expression::column;
use crate::translate::table::{Put, list};

/// The options of the pivot operator: `-derive NEW -from A -from B -index NAME`, and the like.
#[derive(Default)]
struct Pivot<'a> {
    /// Each output column, and the columns that it takes its values from.
    derived: Vec<(&'a str, Vec<&'a str>)>,
    groups: Vec<&'a str>,
    /// In a vertical pivot, the columns that are spread out, and over how many.
    spread: Vec<&'a str>,
    width: usize,
    index: Option<&'a str>,
}

impl<'a> Pivot<'a> {
    fn parse(command: &'a str) -> Option<Pivot<'a>> {
        const WIDEST: usize = 10_000;
        let words: Vec<_> =
            command.split_whitespace().map(|word| word.trim_matches('\'')).collect();
        let mut pivot = Pivot::default();
        for pair in words.chunks(2) {
            match *pair {
                ["-derive", name] => pivot.derived.push((name, Vec::new())),
                ["-from", source] => pivot.derived.last_mut()?.1.push(source),
                ["-group", name] => pivot.groups.push(name),
                ["-pivot", name] => pivot.spread.push(name),
                ["-array", count] => {
                    pivot.width = count.parse().ok().filter(|count| *count <= WIDEST)?
                }
                ["-index", name] => pivot.index = Some(name),
                ["-type", _] => {}
                _ => return None,
            }
        }
        Some(pivot)
    }
}

impl Job<'_, '_, '_> {
    pub(super) fn pivot(&mut self) -> Outcome {
        let (properties, input) = (&self.stage.properties, self.input()?);
        let is_vertical = properties.text("pivottype").contains("vertical");
        let command = match is_vertical {
            true => properties.text("verticalpivotcustomosh").into(),
            false => format!(
                "{} {}",
                properties.text("pivotcustominputosh"),
                properties.text("pivotcustomosh")
            ),
        };
        let pivot = Pivot::parse(&command)
            .filter(|pivot| !pivot.derived.is_empty() || !pivot.spread.is_empty());
        let pivot = pivot.ok_or_else(|| self.unlike("a pivot that is not understood"))?;
        let (kept, mut pivoted): (Vec<_>, Vec<_>) =
            pivot.derived.iter().partition(|(name, sources)| *sources == [*name]);
        let keys: Vec<_> = kept.iter().map(|(name, _)| *name).chain(pivot.groups).collect();
        let mut names: Vec<_> =
            pivoted.iter().map(|(name, _)| *name).chain(pivot.index).map(String::from).collect();
        let mut entries: Vec<_> = pivoted
            .drain(..)
            .map(|(name, sources)| format!("{name} = {}", sources.join(", ")))
            .collect();
        for name in &pivot.spread {
            let numbered = (0..pivot.width)
                .map(|place| if place == 0 { name.to_string() } else { format!("{name}_{place}") });
            entries.push(format!("{name} = {}", numbered.clone().collect::<Vec<_>>().join(", ")));
            names.extend(numbered);
        }
        let mut table = reading("pivot", &input);
        table.put_some("direction", is_vertical.then_some("vertical"));
        table = table.with("keys", list(keys.iter().copied())).with("columns", list(entries));
        table.put_some("index", pivot.index);
        let unknown = |name: &str| Field { nullable: true, ..Field::new(name, "") };
        let of_keys = keys.iter().map(|name| input.field(name).cloned().unwrap_or(unknown(name)));
        let fields = of_keys.chain(names.iter().map(|name| unknown(name))).collect();
        let result = Rows { link: self.add_own(table), fields, ..Rows::default() };
        self.outputs().for_each(|(place, _)| {
            self.map_link(place, &result, &|mapped| {
                result.field(&mapped.name).map(|own| column(&own.name))
            })
        });
        Ok(())
    }
}
