//! How a step ended, and what it leaves for later ones.

use std::collections::BTreeMap;
use std::ops::AddAssign;
use std::sync::Arc;

use restage_data::DataType;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub ty: DataType,
    /// `None` is NULL.
    pub text: Option<Arc<str>>,
}

impl Variable {
    pub fn new(ty: DataType, text: Option<&str>) -> Variable {
        Variable { ty, text: text.map(Arc::from) }
    }

    pub fn text(text: &str) -> Variable {
        Variable::new(DataType::TEXT, Some(text))
    }

    pub fn integer(number: impl ToString) -> Variable {
        Variable::new(DataType::Bigint, Some(&number.to_string()))
    }
}

pub type Variables = BTreeMap<String, Variable>;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success,
    Warning,
    Errors,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub rows: u64,
    pub warnings: u64,
    pub errors: u64,
}

impl AddAssign for Totals {
    fn add_assign(&mut self, other: Totals) {
        self.rows += other.rows;
        self.warnings += other.warnings;
        self.errors += other.errors;
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The activity that failed.
    pub source: String,
    /// False if it could not even start.
    pub ran: bool,
    pub message: String,
}

impl Failure {
    /// What the activity named by `on_failure` has as its own variables.
    pub(crate) fn variables(&self) -> Variables {
        Variables::from([
            ("$ErrSource".into(), Variable::text(&self.source)),
            ("$ErrNumber".into(), Variable::integer(if self.ran { 1 } else { -1 })),
            ("$ErrMessage".into(), Variable::text(&self.message)),
        ])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    pub variables: Variables,
    pub totals: Totals,
}

impl Outcome {
    pub fn status(&self) -> Status {
        match self.totals {
            _ if self.failure.is_some() => Status::Failed,
            Totals { errors: 1.., .. } => Status::Errors,
            Totals { warnings: 1.., .. } => Status::Warning,
            _ => Status::Success,
        }
    }
}

impl From<Failure> for Outcome {
    fn from(failure: Failure) -> Outcome {
        Outcome { failure: Some(failure), ..Outcome::default() }
    }
}
