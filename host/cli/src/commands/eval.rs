use std::sync::Arc;

use anyhow::Result;
use restage_data::{DataType, Value};
use restage_expression::{Error, Expression};
use restage_project::values::{environment_name, is_private};
use restage_project::{Diagnostic, Mistakes, Source};

use crate::output;

/// Print the value of an expression
#[derive(clap::Args)]
pub struct Eval {
    /// It can read the environment, as $NAME
    #[arg(allow_hyphen_values = true)]
    expression: String,
    /// Give the value as assigned to a column of this type, such as 'decimal(9,2)'
    #[arg(long = "type", value_name = "TYPE")]
    ty: Option<DataType>,
    /// Print the value, or null, and its type as JSON
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        let parsed = Expression::parse(&self.expression);
        let evaluated = parsed.and_then(|parsed| parsed.evaluate(environment, self.ty));
        let (ty, value) = evaluated.map_err(|error| self.marked(error))?;
        if self.json {
            return output::print(serde_json::json!({ "value": value.to_text(), "type": ty }));
        }
        output::print(value)
    }

    fn marked(&self, error: Error) -> Mistakes {
        let source = Arc::new(Source { path: "expression".into(), text: self.expression.clone() });
        Diagnostic { help: error.help, ..Diagnostic::at(&source, &error.span, error.message) }
            .into()
    }
}

fn environment(reference: &str) -> Option<(DataType, Value<'static>)> {
    let name = environment_name(reference).filter(|name| !is_private(name))?;
    Some((DataType::TEXT, Value::Text(std::env::var(name).ok()?.into())))
}
