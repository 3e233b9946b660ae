//! What a stage tells the host about itself.

use crate::Stage;
pub use crate::bindings::exports::restage::plugin::stage::{
    ColumnSource, InputPlan, OutputPlan, Reading, StagePlan as Plan,
};
use crate::data::Schema;

/// A plan, and the instance that will carry it out.
pub struct Planned {
    pub(crate) plan: Plan,
    pub(crate) stage: Box<dyn Stage>,
}

impl Plan {
    /// A stage that turns its inputs' batches into its outputs' as they come, on one instance.
    pub fn transform(inputs: Vec<InputPlan>, outputs: Vec<OutputPlan>) -> Plan {
        Plan {
            inputs,
            outputs,
            rejects: None,
            reading: Reading::Never,
            parallel: false,
            writes: false,
        }
    }

    pub fn source(schema: Schema) -> Plan {
        Plan {
            reading: Reading::AfterInputs,
            ..Plan::transform(Vec::new(), vec![OutputPlan::new("", schema)])
        }
    }

    /// A target that writes every column, and rejects whole input rows.
    pub fn target(input: &Schema) -> Plan {
        Plan { writes: true, ..Plan::transform(vec![InputPlan::all(input)], Vec::new()) }
            .rejecting_input(input)
    }

    /// Lets each worker have an instance.
    pub fn parallel(self, parallel: bool) -> Plan {
        Plan { parallel, ..self }
    }

    /// Says that bad rows are handed over with these columns.
    pub fn rejecting(self, schema: Schema) -> Plan {
        Plan { rejects: Some(OutputPlan::new("rejects", schema)), ..self }
    }

    /// Says that bad rows are handed over as they came from the first input.
    pub fn rejecting_input(self, input: &Schema) -> Plan {
        let mut rejects = OutputPlan::copy("rejects", 0, input);
        rejects.schema.key.clear();
        Plan { rejects: Some(rejects), ..self }
    }

    pub fn run_by(self, stage: impl Stage + 'static) -> Planned {
        Planned { plan: self, stage: Box::new(stage) }
    }
}

impl InputPlan {
    /// A streamed input of which these columns are read.
    pub fn reading(columns: impl IntoIterator<Item = usize>) -> InputPlan {
        InputPlan {
            reads: columns.into_iter().map(|column| column as u32).collect(),
            rank: 0,
            streams: true,
        }
    }

    /// A streamed input of which every column is read.
    pub fn all(schema: &Schema) -> InputPlan {
        InputPlan::reading(0..schema.fields.len())
    }
}

impl OutputPlan {
    /// An output that passes no input column on. The main output's name is empty.
    pub fn new(name: &str, schema: Schema) -> OutputPlan {
        OutputPlan { name: name.into(), schema, passes: Vec::new() }
    }

    /// An output that has the columns of an input.
    pub fn copy(name: &str, input: u32, schema: &Schema) -> OutputPlan {
        let passes =
            (0..schema.fields.len() as u32).map(|column| vec![ColumnSource { input, column }]);
        OutputPlan { name: name.into(), schema: schema.clone(), passes: passes.collect() }
    }
}
