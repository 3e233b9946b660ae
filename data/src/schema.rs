//! The names and types of a link's columns.

use std::fmt;

use serde::{Deserialize, Serialize};
#[cfg(feature = "wasmtime")]
use wasmtime::component::{ComponentType, Lift, Lower};

use crate::DataType;

/// A column's type in the database that it came from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(record))]
pub struct NativeType {
    pub dialect: String,
    pub name: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(record))]
pub struct Field {
    pub name: String,
    pub ty: DataType,
    pub nullable: bool,
    pub native: Option<NativeType>,
}

impl Field {
    /// A nullable field.
    pub fn new(name: impl Into<String>, ty: DataType) -> Field {
        Field { name: name.into(), ty, nullable: true, native: None }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}{}", self.name, self.ty, if self.nullable { "" } else { " not null" })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "wasmtime", derive(ComponentType, Lift, Lower), component(record))]
pub struct Schema {
    pub fields: Vec<Field>,
    /// The positions of the primary key's fields, if there is one.
    pub key: Vec<u32>,
    /// There may be other fields, which are found only at run time.
    pub open: bool,
}

impl Schema {
    pub fn new(fields: Vec<Field>) -> Schema {
        Schema { fields, ..Schema::default() }
    }

    /// A schema of which nothing is known yet.
    pub fn unknown() -> Schema {
        Schema { open: true, ..Schema::default() }
    }

    /// The position of the field spelled this way, or else of the only one that differs in case.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.names().position(|known| known == name).or_else(|| {
            let folded = |text: &str| text.to_lowercase();
            let wanted = folded(name);
            let mut alike = self.names().enumerate().filter(|(_, known)| folded(known) == wanted);
            alike.next().filter(|_| alike.next().is_none()).map(|(position, _)| position)
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| field.name.as_str())
    }
}

impl fmt::Display for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fields: Vec<_> = self.fields.iter().map(Field::to_string).collect();
        f.write_str(&fields.join(", "))
    }
}
