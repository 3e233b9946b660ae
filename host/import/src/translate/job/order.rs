//! Stages that order rows, or pass some of them on unchanged.

use toml_edit::Table;

use super::rows::{Field, Rows};
use super::{Job, reading, reading_all};
use crate::model::{Column, Properties, Property};
use crate::translate::Outcome;
use crate::translate::expression::{as_call, column};
use crate::translate::table::{Put, list, number};

#[derive(Clone, Default)]
pub struct Key {
    pub name: String,
    ignores_case: bool,
    descending: bool,
    nulls_last: bool,
    /// The rows are said to be in its order already.
    presorted: bool,
}

impl Key {
    fn of(key: &Property) -> Key {
        Key {
            name: key.value.trim().into(),
            ignores_case: key.children.text("cics") == "ci",
            descending: key.children.text("ascdesc") == "desc",
            nulls_last: key.children.any(&["nulls", "nullsposition"]) == Some("last"),
            presorted: key.children.is_on("sortedclustered"),
        }
    }

    fn sorting(&self, rows: &Rows) -> String {
        let (way, nulls) = (
            if self.descending { " desc" } else { "" },
            if self.nulls_last { " nulls last" } else { "" },
        );
        format!("{}{way}{nulls}{}", column(&self.name), self.case(rows))
    }

    /// DataStage lets any key ignore case, though only text has it.
    fn case(&self, rows: &Rows) -> &str {
        if self.ignores_case && rows.field(&self.name).is_none_or(Field::is_text) {
            " caseless"
        } else {
            ""
        }
    }
}

pub fn keys(properties: &Properties) -> Vec<Key> {
    listed(properties, "key")
}

pub fn listed(properties: &Properties, name: &str) -> Vec<Key> {
    properties.all(name).map(Key::of).collect()
}

/// The keys of a link's sort or partitioner: `tsort -key A -ci -desc -key B -nulls last`.
pub fn command_keys(command: &str) -> Vec<Key> {
    let key = |text: &str| {
        let words: Vec<_> = text.split_whitespace().collect();
        Some(Key {
            name: words.first()?.trim_matches('\'').into(),
            ignores_case: words.contains(&"-ci"),
            descending: words.contains(&"-desc"),
            nulls_last: words.contains(&"last"),
            presorted: false,
        })
    };
    command.split("-key ").skip(1).filter_map(key).collect()
}

/// The keys as a stage that groups or matches these rows lists them.
pub fn grouping(keys: &[Key], rows: &Rows) -> Vec<String> {
    keys.iter().map(|key| column(&key.name) + key.case(rows)).collect()
}

fn sorting(rows: &Rows, keys: &[Key], is_unique: bool) -> Table {
    let mut table =
        reading("sort", rows).with("keys", list(keys.iter().map(|key| key.sorting(rows))));
    table.put_some("unique", is_unique.then_some(true));
    table
}

impl Job<'_, '_, '_> {
    /// Makes a stage of each sort that is set on a link.
    pub(super) fn sort_inputs(&mut self) {
        for (place, link) in self.inputs() {
            self.check_partitioner(link);
            let (keys, rows) = (command_keys(link.entering.text("sort")), &self.rows[place]);
            if !keys.is_empty() {
                let table = sorting(rows, &keys, link.entering.text("sortadv").contains("-unique"));
                self.rows[place].link = self.add(&format!("{}_sorted", link.name), table);
            }
        }
    }

    pub(super) fn sort(&mut self) -> Outcome {
        const KEY_CHANGE: &str = "keyChange";
        const CLUSTER_CHANGE: &str = "clusterKeyChange";
        let (properties, mut rows) = (&self.stage.properties, self.input()?);
        let mut keys = keys(properties);
        let mut table = sorting(&rows, &keys, properties.is_on("unique"));
        if properties.is_on("flagkey") {
            table.put("key_change", KEY_CHANGE);
            rows.fields.push(Field::new(KEY_CHANGE, "tinyint"));
        }
        rows.link = self.add_own(table);
        if properties.is_on("flagcluster") {
            // A sort is stable, so one by the first of the same keys only marks their changes.
            keys.retain(|key| key.presorted);
            let table = sorting(&rows, &keys, false).with("key_change", CLUSTER_CHANGE);
            rows.link = self.add(&format!("{}_clusters", self.name), table);
            rows.fields.push(Field::new(CLUSTER_CHANGE, "tinyint"));
        }
        let flag = |mapped: &Column| {
            let (function, _) = as_call(&mapped.derivation)?;
            [KEY_CHANGE, CLUSTER_CHANGE]
                .into_iter()
                .find(|name| name.eq_ignore_ascii_case(function))
                .map(String::from)
        };
        self.outputs().for_each(|(place, _)| self.map_link(place, &rows, &flag));
        Ok(())
    }

    pub(super) fn remove_duplicates(&mut self) -> Outcome {
        let (properties, rows) = (&self.stage.properties, self.input()?);
        let mut table = reading("remove_duplicates", &rows)
            .with("keys", list(grouping(&keys(properties), &rows)));
        table.put_some("keep", properties.get("keep").filter(|keep| *keep != "first"));
        self.pass_on(&rows, table)
    }

    pub(super) fn funnel(&mut self) -> Outcome {
        let inputs: Vec<_> = self.inputs().map(|(place, _)| self.exactly(place)).collect();
        let mut rows = inputs.first().cloned().ok_or_else(|| self.wrongly_linked())?;
        for field in &mut rows.fields {
            let others = || inputs.iter().filter_map(|input| input.field(&field.name));
            let (is_alike, nullable) =
                (others().all(|other| other.ty == field.ty), others().any(|other| other.nullable));
            (field.ty, field.nullable) =
                (if is_alike { field.ty.clone() } else { String::new() }, nullable);
        }
        rows.link = self.add_own(reading_all("funnel", inputs.iter().map(|input| &input.link)));
        if self.stage.properties.text("operator") == "sortfunnel" {
            rows.link = self.add(
                &format!("{}_sorted", self.name),
                sorting(&rows, &keys(&self.stage.properties), false),
            );
        }
        self.map_outputs(&rows)
    }

    pub(super) fn head(&mut self) -> Outcome {
        let properties = &self.stage.properties;
        if self.inputs().any(|(_, link)| self.design.stages[link.from].kind == "PxSort") {
            self.flow.note(format!(
                "{} takes the top rows of all, and not of each partition.",
                self.name
            ));
        } else if !properties.is_on("all") && properties.all("part").count() != 1 {
            self.needs_one_partition("it takes so many rows of each partition");
        }
        let rows = self.input()?;
        self.pass_on(&rows, self.counting("head", &rows))
    }

    pub(super) fn sample(&mut self) -> Outcome {
        let period =
            self.stage.properties.get("sample").ok_or_else(|| self.unlike("a sample at random"))?;
        self.needs_one_partition("it takes one in so many rows of each partition");
        let rows = self.input()?;
        self.pass_on(
            &rows,
            reading("transformer", &rows)
                .with("constraint", format!("Mod(@INROWNUM, {period}) = 0")),
        )
    }

    pub(super) fn peek(&mut self) -> Outcome {
        let rows = self.input()?;
        let mut table = self.counting("peek", &rows);
        let mut shown: Vec<_> =
            self.stage.properties.all("field").map(|field| &field.value).collect();
        if shown.is_empty() && !rows.open && !rows.hidden.is_empty() {
            shown.extend(rows.fields.iter().map(|field| &field.name));
        }
        table.put_some("columns", (!shown.is_empty()).then(|| list(shown)));
        self.pass_on(&rows, table)
    }

    /// The keys that Head and Peek share.
    fn counting(&self, kind: &str, rows: &Rows) -> Table {
        const ALL: &str = "1000000000000";
        let (properties, mut table) = (&self.stage.properties, reading(kind, rows));
        let count = if properties.is_on("all") {
            Some(ALL)
        } else {
            properties.get("nrecs").filter(|count| *count != "10")
        };
        table.put_some("rows", count.map(number));
        for (key, usual) in [("skip", "0"), ("period", "1")] {
            table.put_some(key, properties.get(key).filter(|value| *value != usual).map(number));
        }
        table
    }

    fn pass_on(&mut self, rows: &Rows, table: Table) -> Outcome {
        let rows = rows.from(self.add_own(table));
        self.map_outputs(&rows)
    }
}
