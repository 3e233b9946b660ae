//! Join, Merge and Lookup. Each takes on its other inputs one at a time.

use std::collections::HashMap;

use super::order::{self, Key};
use super::rows::{Field, Rows, source_of};
use super::{Job, reading, reading_all};
use crate::Gap;
use crate::model::{Column, Link};
use crate::translate::Outcome;
use crate::translate::expression::{self, as_name, column};
use crate::translate::table::{Put, list};

/// The rows so far, and the expression over them for each `LINK.COLUMN` of the inputs taken on.
struct Joined {
    rows: Rows,
    values: HashMap<String, String>,
}

impl Joined {
    fn new(rows: Rows) -> Joined {
        Joined { rows, values: HashMap::new() }
    }

    fn value(&self, mapped: &Column) -> Option<String> {
        self.values
            .get(mapped.derivation.trim())
            .or_else(|| {
                self.values.get(source_of(mapped)).filter(|_| !mapped.derivation.contains('.'))
            })
            .cloned()
    }

    /// A row without a match gets 0 or the empty text in each column that cannot be NULL.
    fn allow_no_match(&mut self, link: &Link, fields: impl Iterator<Item = (Field, String)>) {
        for (field, name) in fields.filter(|(field, _)| !field.nullable) {
            let value = field.or_default(&column(&name));
            self.values.insert(format!("{}.{}", link.name, field.name), value);
            self.rows
                .fields
                .iter_mut()
                .filter(|own| own.name == name)
                .for_each(|own| own.nullable = true);
        }
    }
}

impl Job<'_, '_, '_> {
    /// Readies an input to be joined on: a column that the rows so far have too is renamed, if the
    /// mapping wants it, and else left out. If `copied`, so is a key that it wants.
    fn take_on(
        &mut self,
        joined: &mut Joined,
        place: usize,
        keys: &[String],
        copied: bool,
        is_outer: bool,
    ) -> Rows {
        let (link, mut rows) = (&self.design.links[place], self.rows[place].clone());
        let is_wanted = |name: &str| {
            let written = format!("{}.{name}", link.name);
            let of_mappings = self
                .outputs()
                .flat_map(|(_, output)| &output.columns)
                .map(|mapped| &mapped.derivation);
            let of_keys =
                self.inputs().flat_map(|(_, input)| &input.columns).map(|key| &key.key_expression);
            of_mappings.chain(of_keys).any(|text| expression::names(text).any(|own| own == written))
        };
        let is_taken =
            |name: &String| joined.rows.field(name).is_some() || joined.rows.hidden.contains(name);
        let (mut entries, mut dropped, mut added) = (Vec::new(), rows.hidden.clone(), Vec::new());
        dropped.retain(|name| !keys.contains(name));
        for field in &rows.fields {
            let is_key = keys.contains(&field.name);
            if !is_key && !is_taken(&field.name) {
                added.push((field.clone(), field.name.clone()));
                continue;
            }
            dropped.extend((!is_key).then(|| field.name.clone()));
            if is_wanted(&field.name) && (copied || !is_key) {
                let name = format!("{}_{}", link.name, field.name);
                entries.push(format!("{} = {}", column(&name), column(&field.name)));
                joined.values.insert(format!("{}.{}", link.name, field.name), column(&name));
                added.push((field.clone(), name));
            }
        }
        if !entries.is_empty() || !dropped.is_empty() || rows.hides_others {
            let mut table = reading("transformer", &rows);
            let kept = keys.iter().chain(
                added.iter().filter(|(field, name)| field.name == *name).map(|(_, name)| name),
            );
            let kept: Vec<_> =
                if rows.open { vec!["*".into()] } else { kept.map(|name| column(name)).collect() };
            table.put("columns", list(kept.into_iter().chain(entries)));
            table.put_some("drop", (rows.open && !dropped.is_empty()).then(|| list(dropped)));
            rows.link = self.add(&link.name, table);
        }
        joined.rows.open |= rows.open;
        for (field, name) in &added {
            joined.rows.fields.push(Field { name: name.clone(), ..field.clone() });
        }
        if is_outer {
            joined.allow_no_match(link, added.into_iter());
        }
        rows
    }

    fn finish(&mut self, joined: &Joined, outputs: impl Iterator<Item = usize>) -> Outcome {
        outputs
            .for_each(|place| self.map_link(place, &joined.rows, &|mapped| joined.value(mapped)));
        Ok(())
    }

    pub(super) fn join(&mut self) -> Outcome {
        let kind = match self.stage.properties.text("operator") {
            "leftouterjoin" => "left",
            "rightouterjoin" => "right",
            "fullouterjoin" => "full",
            _ => "inner",
        };
        let joined = self.joined(kind)?;
        self.finish(&joined, self.stage.outputs.iter().copied())
    }

    pub(super) fn merge(&mut self) -> Outcome {
        let drops = self.stage.properties.text("dropbadmasterskeepbadmasters") == "dropBadMasters";
        let joined = self.joined(if drops { "inner" } else { "left" })?;
        let (master, keys) =
            (self.rows[self.stage.inputs[0]].clone(), order::keys(&self.stage.properties));
        self.refuse_repeats(&master, &keys);
        for (place, update) in self.stage.outputs.iter().zip(&self.stage.inputs).skip(1) {
            let (rows, name) = (self.rows[*update].clone(), &self.design.links[*place].name);
            let table = reading("lookup", &rows)
                .with("reference", &master.link)
                .with("keys", list(order::grouping(&keys, &rows)))
                .with("missing", "reject");
            let rejected = rows.rejected(&self.add(&format!("{name}_matched"), table));
            self.map_link(*place, &rejected, &|mapped| Some(column(&mapped.name)));
        }
        self.finish(&joined, self.stage.outputs.iter().copied().take(1))
    }

    /// A Merge gives an update to the first master row of its key, and a join to every one.
    fn refuse_repeats(&mut self, master: &Rows, keys: &[Key]) {
        let counts = reading("aggregator", master)
            .with("keys", list(order::grouping(keys, master)))
            .with("columns", list(["master_rows = count(*)"]));
        let counts = master.from(self.add(&format!("{}_masters", self.name), counts));
        let constraint = format!(
            "If master_rows = 1 Then 0 Else Len(ForceError('a key repeats in the master of {}'))",
            self.name
        );
        let guard = reading("transformer", &counts).with("constraint", constraint);
        self.add(&format!("{}_repeats", self.name), guard);
    }

    fn joined(&mut self, kind: &str) -> Outcome<Joined> {
        let inputs: Vec<_> = self.inputs().collect();
        let [(first, left), others @ ..] = &inputs[..] else { return Err(self.wrongly_linked()) };
        if others.is_empty() {
            return Err(self.wrongly_linked());
        }
        let keys = order::keys(&self.stage.properties);
        self.note_null_keys(&keys);
        let mut joined = Joined::new(self.rows[*first].clone());
        if joined.rows.hides_others {
            joined.rows = self.exactly(*first);
        }
        let names: Vec<_> = keys.iter().map(|key| key.name.clone()).collect();
        if matches!(kind, "right" | "full") {
            let own: Vec<_> = joined
                .rows
                .fields
                .iter()
                .filter(|field| !names.contains(&field.name))
                .map(|field| (field.clone(), field.name.clone()))
                .collect();
            joined.allow_no_match(left, own.into_iter());
        }
        for (number, (place, link)) in others.iter().enumerate() {
            let mut right =
                self.take_on(&mut joined, *place, &names, false, matches!(kind, "left" | "full"));
            if kind == "full" {
                joined.rows = self.with_own_keys(&mut joined, None, "leftRec", &names);
                right = self.with_own_keys(&mut joined, Some(&right), "rightRec", &names);
            }
            let mut table = reading_all("join", [&joined.rows.link, &right.link])
                .with("keys", list(order::grouping(&keys, &right)));
            table.put_some("kind", (kind != "inner").then_some(kind));
            joined.rows.link = self.add_part(number + 1 == others.len(), &link.name, table);
        }
        Ok(joined)
    }

    /// A full join gives each side's keys, as `leftRec_KEY` and `rightRec_KEY`.
    fn with_own_keys(
        &mut self,
        joined: &mut Joined,
        right: Option<&Rows>,
        side: &str,
        keys: &[String],
    ) -> Rows {
        let rows = right.unwrap_or(&joined.rows).clone();
        let copies: Vec<_> =
            keys.iter().map(|key| (format!("{side}_{key}"), column(key))).collect();
        let link = self.extended(&format!("{}_{side}", self.name), &rows, &copies).link;
        let link_name =
            self.inputs().nth(right.is_some().into()).map_or("", |(_, link)| &link.name);
        for (key, (name, _)) in keys.iter().zip(&copies) {
            let field =
                rows.field(key).cloned().unwrap_or(Field { nullable: true, ..Field::default() });
            let value = if field.nullable { column(name) } else { field.or_default(&column(name)) };
            for written in
                [format!("{link_name}.{key}"), format!("{link_name}.{name}"), name.clone()]
            {
                joined.values.insert(written, value.clone());
            }
            joined.rows.fields.push(Field { name: name.clone(), nullable: true, ..field });
        }
        right.unwrap_or(&joined.rows).from(link)
    }

    fn note_null_keys(&mut self, keys: &[Key]) {
        let may_be_null = |key: &&Key| {
            self.inputs().all(|(place, _)| {
                self.rows[place].field(&key.name).is_some_and(|field| field.nullable)
            })
        };
        if let Some(key) = keys.iter().find(may_be_null) {
            self.flow.note(format!(
                "In {}, rows whose {} is NULL no longer match each other.",
                self.name, key.name
            ));
        }
    }

    pub(super) fn lookup(&mut self) -> Outcome {
        let (references, streams): (Vec<_>, Vec<_>) =
            self.inputs().partition(|(_, link)| link.is_reference());
        let ([(stream, _)], [.., (last, _)]) = (&streams[..], &references[..]) else {
            return Err(self.wrongly_linked());
        };
        let input = if self.rows[*stream].hides_others {
            self.exactly(*stream)
        } else {
            self.rows[*stream].clone()
        };
        let (mut joined, mut rejected) = (Joined::new(input.clone()), Vec::new());
        for (place, link) in &references {
            rejected.extend(self.look_up(&mut joined, *place, place == last)?);
            link.columns.iter().for_each(|own| {
                _ = joined
                    .values
                    .entry(format!("{}.{}", link.name, own.name))
                    .or_insert(column(&own.name))
            });
        }
        let (rejects, outputs): (Vec<_>, Vec<_>) =
            self.outputs().enumerate().partition(|(number, (_, link))| {
                link.is_reject() || *number > 0 && !rejected.is_empty()
            });
        for (_, (place, link)) in rejects {
            let rows = self.rejected_by(&input, &rejected, &link.name);
            self.map_link(place, &rows, &|_| None);
        }
        self.finish(&joined, outputs.into_iter().map(|(_, (place, _))| place))
    }

    /// The stream's own columns, of the rows that these lookups reject.
    fn rejected_by(&mut self, input: &Rows, lookups: &[String], name: &str) -> Rows {
        let own = |rows: &Rows| match input.open {
            true => reading("transformer", rows).with("drop", list(["reject_reason"])),
            false => reading("transformer", rows)
                .with("columns", list(input.fields.iter().map(|field| column(&field.name)))),
        };
        let parts: Vec<_> =
            lookups.iter().map(|lookup| self.add(name, own(&input.rejected(lookup)))).collect();
        let link = match &parts[..] {
            [] => self.add(name, own(input).with("constraint", "@FALSE")),
            [only] => only.clone(),
            _ => self.add(name, reading_all("funnel", parts)),
        };
        Rows {
            link,
            fields: input.fields.clone(),
            open: input.open,
            hidden: input.hidden.iter().filter(|_| input.open).cloned().collect(),
            hides_others: false,
        }
    }

    /// Takes on one reference, and returns the stage that rejects rows without a match, if one does.
    fn look_up(
        &mut self,
        joined: &mut Joined,
        place: usize,
        is_last: bool,
    ) -> Outcome<Option<String>> {
        let link = &self.design.links[place];
        let (missing, condition) =
            (link.entering.get("lookupfail").unwrap_or("fail"), link.entering.get("condition"));
        let unmet = link.entering.get("conditionnotmet").unwrap_or("fail");
        let keys: Vec<_> =
            link.columns.iter().filter(|key| !key.key_expression.trim().is_empty()).collect();
        if keys.is_empty() || keys.iter().any(|key| key.key_expression.contains("#<")) {
            return Err(Gap::new("a lookup by range, or without keys", &link.name));
        }
        let mut condition = condition.map(|written| self.over(joined, written));
        if let Some(test) = condition.take_if(|_| unmet != missing) {
            let constraint = match unmet {
                "drop" => test,
                "fail" => format!(
                    "If {test} Then 1 Else Len(ForceError('the condition of {} is not met'))",
                    link.name
                ),
                _ => {
                    return Err(Gap::new(
                        "a lookup that treats an unmet condition and a missing row differently",
                        test,
                    ));
                }
            };
            let table = reading("transformer", &joined.rows).with("constraint", constraint);
            joined.rows.link = self.add(&format!("{}_condition", link.name), table);
        }
        let (mut pairs, mut computed) = (Vec::new(), Vec::new());
        for key in &keys {
            let mut value = self.over(joined, &key.key_expression);
            if condition.is_some()
                || as_name(&value).is_none_or(|name| {
                    !key.key_expression.contains('.') || self.flow.parameter(name).is_some()
                })
            {
                let name = format!("{}_{}_key", link.name, key.name);
                computed.push((
                    name.clone(),
                    condition.as_ref().map_or(value.clone(), |test| {
                        format!("If {test} Then {value} Else SetNull()")
                    }),
                ));
                value = name;
            }
            pairs.push(if value == column(&key.name) {
                value.clone()
            } else {
                format!("{value} = {}", column(&key.name))
            });
            joined.values.insert(format!("{}.{}", link.name, key.name), value);
        }
        joined.rows = self.extended(&format!("{}_keys", link.name), &joined.rows, &computed);
        let names: Vec<_> = keys.iter().map(|key| key.name.clone()).collect();
        let reference =
            self.take_on(joined, place, &names, missing == "continue", missing == "continue");
        let lookup = |rows: &Rows, reference: &str| {
            let mut table =
                reading("lookup", rows).with("reference", reference).with("keys", list(&pairs));
            table.put_some("missing", (missing != "fail").then_some(missing));
            table
        };
        if !link.entering.is_on("allowdups") {
            joined.rows.link =
                self.add_part(is_last, &link.name, lookup(&joined.rows, &reference.link));
            return Ok((missing == "reject").then(|| joined.rows.link.clone()));
        }
        // Only a join gives every match, and only a lookup fails or rejects without one.
        if matches!(missing, "fail" | "reject") {
            let known = self.add(
                &format!("{}_known", link.name),
                reading("aggregator", &reference).with("keys", list(&names)),
            );
            joined.rows.link =
                self.add(&format!("{}_found", link.name), lookup(&joined.rows, &known));
        }
        let rejecting = (missing == "reject").then(|| joined.rows.link.clone());
        let mut table =
            reading_all("join", [&joined.rows.link, &reference.link]).with("keys", list(&pairs));
        table.put_some("kind", (missing == "continue").then_some("left"));
        joined.rows.link = self.add_part(is_last, &link.name, table);
        Ok(rejecting)
    }

    /// An expression of the Lookup, over the rows so far.
    fn over(&mut self, joined: &Joined, written: &str) -> String {
        let own = |name: &str| {
            let (link, own) = name.split_once('.')?;
            let is_input = self.inputs().any(|(_, input)| input.name == link);
            joined.values.get(name).cloned().or_else(|| is_input.then(|| column(own)))
        };
        let text = expression::rename(written, |name| {
            own(name).or_else(|| {
                self.flow.parameters.iter().any(|own| own.name == name).then(|| format!("#{name}#"))
            })
        });
        self.flow.note_counters(&text);
        text
    }
}
