//! Joins a plugin's types to the component's exports.

use std::cell::RefCell;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;

use crate::bindings::exports::restage::plugin::catalog::Offer;
use crate::bindings::exports::restage::plugin::{activity, catalog, stage};
use crate::data::Schema;
use crate::{
    ActivityType, Batch, Grant, Opening, Outcome, Part, Plan, Planned, Problem, Problems, Request,
    Result, Stage, StageType,
};

/// Makes the crate a plugin that offers these stage types and activity types.
#[macro_export]
macro_rules! plugin {
    ($(stages: [$($stage:ty),*])? $(,)? $(activities: [$($activity:ty),*])? $(,)?) => {
        #[unsafe(no_mangle)]
        pub fn restage_registry() -> $crate::Registry {
            $crate::Registry::default()$($(.stage::<$stage>())*)?$($(.activity::<$activity>())*)?
        }
    };
}

#[derive(Default)]
pub struct Registry {
    stages: Vec<StageEntry>,
    activities: Vec<ActivityEntry>,
}

type Needs = &'static [(Grant, &'static str)];

struct StageEntry {
    name: &'static str,
    needs: Needs,
    schema: fn() -> String,
    plan: fn(&Request) -> Result<Planned, Problems>,
}

struct ActivityEntry {
    name: &'static str,
    variables: &'static [&'static str],
    needs: Needs,
    schema: fn() -> String,
    check: fn(&str) -> Result<(), Problems>,
    run: fn(&str) -> Result<Outcome>,
}

impl Registry {
    pub fn stage<T: StageType>(mut self) -> Registry {
        let plan = |request: &Request| settings::<T>(&request.settings)?.plan(request);
        self.stages.push(StageEntry { name: T::NAME, needs: T::NEEDS, schema: schema::<T>, plan });
        self
    }

    pub fn activity<T: ActivityType>(mut self) -> Registry {
        self.activities.push(ActivityEntry {
            name: T::NAME,
            variables: T::VARIABLES,
            needs: T::NEEDS,
            schema: schema::<T>,
            check: |json| settings::<T>(json)?.check(),
            run: |json| settings::<T>(json).map_err(|problem| problem.message)?.run(),
        });
        self
    }
}

fn schema<T: JsonSchema>() -> String {
    let generator =
        SchemaSettings::draft2020_12().with(|s| s.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<T>().as_value().to_string()
}

pub(crate) fn settings<T: DeserializeOwned>(json: &str) -> Result<T, Problem> {
    let value: serde_json::Value =
        serde_json::from_str(json).map_err(|error| Problem::new("", error.to_string()))?;
    serde_path_to_error::deserialize(value).map_err(|error| {
        let steps = error
            .path()
            .iter()
            .map(|step| format!("/{}", step.to_string().trim_matches(['[', ']'])));
        Problem::new(steps.collect::<String>(), error.inner().to_string())
    })
}

fn registry() -> Registry {
    unsafe extern "Rust" {
        safe fn restage_registry() -> Registry;
    }
    // Without this, a panic reaches the host as a bare trap.
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(|place| format!(" in {place}")).unwrap_or_default();
        let message = panic.payload_as_str().unwrap_or_default();
        crate::log(crate::context::Level::Error, &format!("a panic{place}: {message}"))
    }));
    restage_registry()
}

fn owned(needs: Needs) -> Vec<(Grant, String)> {
    needs.iter().map(|(grant, value)| (*grant, value.to_string())).collect()
}

fn unknown(name: &str) -> Problem {
    Problem::new("/type", format!("this plugin has no type `{name}`"))
}

fn activity_entry(name: &str) -> Result<ActivityEntry, Problem> {
    registry().activities.into_iter().find(|entry| entry.name == name).ok_or_else(|| unknown(name))
}

thread_local! {
    static STAGE: RefCell<Option<Box<dyn Stage>>> = const { RefCell::new(None) };
}

fn with_stage<T>(call: impl FnOnce(&mut dyn Stage) -> Result<T>) -> Result<T> {
    STAGE.with_borrow_mut(|stage| call(stage.as_deref_mut().ok_or("the stage was not planned")?))
}

#[allow(dead_code, reason = "only a component has exports")]
struct Component;

#[cfg(target_arch = "wasm32")]
crate::bindings::export!(Component with_types_in crate::bindings);

impl catalog::Guest for Component {
    fn stages() -> Vec<Offer> {
        let offer = |entry: StageEntry| Offer {
            name: entry.name.into(),
            settings_schema: (entry.schema)(),
            variables: Vec::new(),
            needs: owned(entry.needs),
        };
        registry().stages.into_iter().map(offer).collect()
    }

    fn activities() -> Vec<Offer> {
        let offer = |entry: ActivityEntry| Offer {
            name: entry.name.into(),
            settings_schema: (entry.schema)(),
            variables: entry.variables.iter().map(|name| name.to_string()).collect(),
            needs: owned(entry.needs),
        };
        registry().activities.into_iter().map(offer).collect()
    }
}

impl activity::Guest for Component {
    fn check(type_name: String, settings: String) -> Vec<Problem> {
        let checked = activity_entry(&type_name)
            .map_err(Problems::from)
            .and_then(|entry| (entry.check)(&settings));
        checked.err().unwrap_or_default().0
    }

    fn run(type_name: String, settings: String) -> Outcome {
        let entry = activity_entry(&type_name).map_err(|problem| problem.message);
        entry.and_then(|entry| (entry.run)(&settings)).unwrap_or_else(Outcome::failure)
    }
}

impl stage::Guest for Component {
    fn plan(request: Request) -> Result<Plan, Vec<Problem>> {
        let entry = registry().stages.into_iter().find(|entry| entry.name == request.type_name);
        let entry = entry.ok_or_else(|| vec![unknown(&request.type_name)])?;
        let planned = (entry.plan)(&request).map_err(|problems| problems.0)?;
        STAGE.set(Some(planned.stage));
        Ok(planned.plan)
    }

    fn start() -> Result<Vec<u8>> {
        with_stage(|stage| stage.start())
    }

    fn announce() -> Result<Vec<Schema>> {
        with_stage(|stage| stage.announce())
    }

    fn open(opening: Opening) -> Result<()> {
        with_stage(|stage| stage.open(opening))
    }

    fn push(input: u32, rows: Batch) -> Result<()> {
        with_stage(|stage| stage.push(input, rows))
    }

    fn end(input: u32) -> Result<()> {
        with_stage(|stage| stage.end(input))
    }

    fn split() -> Result<Option<Part>> {
        with_stage(|stage| stage.split())
    }

    fn read(part: Part) -> Result<()> {
        with_stage(|stage| stage.read(part))
    }
}
