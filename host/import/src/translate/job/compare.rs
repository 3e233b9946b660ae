//! Change Capture.

use super::order;
use super::rows::{Field, Rows};
use super::{Job, reading_all};
use crate::model::Column;
use crate::translate::Outcome;
use crate::translate::expression::column;
use crate::translate::table::{Put, list};

const CODE: &str = "change_code";
/// In the order of their usual codes, from 0.
const CHANGES: [&str; 4] = ["copy", "insert", "delete", "edit"];

impl Job<'_, '_, '_> {
    pub(super) fn change_capture(&mut self) -> Outcome {
        let properties = &self.stage.properties;
        let [before, after] = self.stage.inputs[..] else { return Err(self.wrongly_linked()) };
        let (before, after) = (self.exactly(before), self.exactly(after));
        let (keys, values) = self.compared(&before, &after)?;
        let is_kept = |change: &str| {
            let chosen = properties.get(&format!("keep{change}drop{change}"));
            chosen.map_or(change != "copy", |chosen| chosen.starts_with("keep"))
        };
        let mut table =
            reading_all("change_capture", [&before.link, &after.link]).with("keys", list(keys));
        table.put_some("values", values.map(list));
        let kept: Vec<_> = CHANGES.into_iter().filter(|change| is_kept(change)).collect();
        table.put_some("changes", (kept != CHANGES[1..]).then(|| list(kept)));
        let name = properties.get("codefield").unwrap_or(CODE);
        table.put_some("code_column", (name != CODE).then_some(name));
        let mut rows = after.from(self.add_own(table));
        rows.fields.push(Field::new(name, "tinyint"));
        let own = CHANGES.iter().enumerate().filter_map(|(usual, change)| {
            let code = properties
                .get(&format!("{change}code"))
                .filter(|code| *code != usual.to_string() && is_kept(change))?;
            Some(format!("If {name} = {usual} Then {code} Else "))
        });
        let code = own.collect::<String>() + name;
        let value = |mapped: &Column| {
            (mapped.derivation.trim().eq_ignore_ascii_case("ChangeCode()") || mapped.name == name)
                .then(|| code.clone())
        };
        if code != name
            && !self
                .outputs()
                .all(|(_, link)| link.columns.iter().any(|mapped| value(mapped).is_some()))
        {
            return Err(self
                .unlike("change codes of its own, on a link that does not declare their column"));
        }
        self.outputs().for_each(|(place, _)| self.map_link(place, &rows, &value));
        Ok(())
    }

    /// The keys, and the columns to compare unless those are all the others.
    fn compared(&self, before: &Rows, after: &Rows) -> Outcome<(Vec<String>, Option<Vec<String>>)> {
        let properties = &self.stage.properties;
        let listed = |name| order::grouping(&order::listed(properties, name), after);
        let (keys, values) = (listed("key"), [listed("value"), listed("excludevalue")].concat());
        let shared = after
            .fields
            .iter()
            .filter(|field| before.field(&field.name).is_some())
            .map(|field| column(&field.name));
        let is_listed = |name: &String| {
            keys.iter().chain(&values).any(|own| own.trim_end_matches(" caseless") == name)
        };
        let others: Vec<_> = shared.filter(|name| !is_listed(name)).collect();
        let is_open = before.open || after.open;
        match properties.text("selection") {
            "allvalues"
                if values.is_empty() && (is_open || before.fields.len() == after.fields.len()) =>
            {
                Ok((keys, None))
            }
            "allvalues" | "allkeys" if is_open => {
                Err(self.unlike("a comparison of all but some columns, which are not declared"))
            }
            "allvalues" => Ok((keys, Some(others))),
            "allkeys" => Ok((others, Some(values))),
            _ => Ok((keys, Some(values))),
        }
    }
}
