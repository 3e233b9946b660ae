//! Finds results that depended on how DataStage partitioned the rows. Here there is one stream.

use super::Job;
use super::order::{command_keys, keys};
use crate::Gap;
use crate::model::{Link, Stage};
use crate::translate::expression::mentions;

const GROUPING: [&str; 5] = ["PxAggregator", "PxRemDup", "PxJoin", "PxMerge", "PxChangeCapture"];

fn is_sequential(stage: &Stage) -> bool {
    stage.properties.text("execmode").ends_with("seq")
}

impl Job<'_, '_, '_> {
    pub(super) fn depends_on_partitions(&mut self, why: &str) {
        let advice = format!("{why}. Delete this gap if one stream of all rows is what was meant.");
        self.flow.gap(&self.name, Gap::new("a result that depended on partitioning", advice));
    }

    pub(super) fn needs_one_partition(&mut self, why: &str) {
        if !is_sequential(self.stage) {
            self.depends_on_partitions(why);
        }
    }

    /// A stage that groups rows saw each group whole only if they were partitioned by its keys.
    pub(super) fn check_partitioner(&mut self, link: &Link) {
        let (written, own) = (link.entering.text("partcol"), keys(&self.stage.properties));
        let is_grouping = GROUPING.contains(&&*self.stage.kind);
        let splits = match written.split_whitespace().next().unwrap_or_default() {
            "entire" => !link.is_reference() && self.stage.kind != "PxJoin",
            "roundrobin" | "random" => is_grouping || link.is_reference(),
            "hash" | "modulus" | "range" => {
                is_grouping
                    && command_keys(written)
                        .iter()
                        .any(|key| own.iter().all(|own| own.name != key.name))
            }
            _ => false,
        };
        if splits {
            self.needs_one_partition(&format!("{} was partitioned by `{written}`", link.name));
        }
    }

    /// A transformer's row numbers, and values that carry over, were those of one partition.
    pub(super) fn check_one_stream(&mut self) {
        let variables = &self.stage.variables;
        let of_links = self.outputs().flat_map(|(_, link)| {
            link.columns
                .iter()
                .map(|column| &*column.derivation)
                .chain(link.leaving.get("constraint"))
        });
        let all: Vec<_> = variables
            .iter()
            .chain(&self.stage.loop_variables)
            .map(|variable| &*variable.derivation)
            .chain(of_links)
            .collect();
        let uses = |name: &str| all.iter().any(|text| mentions(text, name));
        let carries = uses("LastRowInGroup")
            || variables.iter().enumerate().any(|(place, variable)| {
                let later =
                    variables[place..].iter().filter(|later| !later.derivation.trim().is_empty());
                later.into_iter().any(|later| mentions(&variable.derivation, &later.name))
            });
        let upstream: Vec<_> =
            std::iter::successors(self.inputs().next().map(|(_, link)| link), |link| {
                self.design.stages[link.from].inputs.first().map(|place| &self.design.links[*place])
            })
            .collect();
        let is_sorted = |link: &Link| {
            link.entering.get("sort").is_some() || self.design.stages[link.from].kind == "PxSort"
        };
        let orders = upstream.iter().find(|link| {
            is_sorted(link) || GROUPING.contains(&&*self.design.stages[link.from].kind)
        });
        let is_grouped = upstream
            .iter()
            .any(|link| is_sorted(link) || link.entering.text("partcol").starts_with("hash"));
        if carries && orders.is_some_and(|link| !is_sorted(link)) {
            self.depends_on_partitions("its variables carry over, between rows that DataStage had sorted for an earlier stage");
        } else if uses("@PARTITIONNUM") || uses("@NUMPARTITIONS") {
            // It was written to give the same for any number of them.
        } else if uses("@INROWNUM") && !carries || uses("@OUTROWNUM") {
            self.needs_one_partition("it numbers the rows of each partition");
        } else if carries && !is_grouped {
            self.needs_one_partition(
                "its variables carry over from row to row within each partition",
            );
        }
    }
}
