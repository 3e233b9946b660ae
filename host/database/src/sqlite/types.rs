//! What SQLite's declared types mean. They promise nothing about the values.

use restage_data::DataType;

/// How a column changes what is put into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Affinity {
    Integer,
    Text,
    /// It changes nothing.
    Blob,
    Real,
    Numeric,
}

impl Affinity {
    /// SQLite's own rules, in its order.
    pub fn of(declared: &str) -> Affinity {
        let declared = declared.to_ascii_uppercase();
        let has = |parts: &[&str]| parts.iter().any(|part| declared.contains(part));
        match () {
            () if has(&["INT"]) => Affinity::Integer,
            () if has(&["CHAR", "CLOB", "TEXT"]) => Affinity::Text,
            () if has(&["BLOB"]) || declared.is_empty() => Affinity::Blob,
            () if has(&["REAL", "FLOA", "DOUB"]) => Affinity::Real,
            () => Affinity::Numeric,
        }
    }

    /// Whether text that looks like a number becomes one.
    pub fn is_numeric(self) -> bool {
        !matches!(self, Affinity::Text | Affinity::Blob)
    }
}

/// The type that a declaration asks for, if it is clear. `DECIMAL_TEXT(p,s)` is a decimal that is
/// too long for a float, and so is kept as text.
pub(super) fn declared(declaration: &str) -> Option<DataType> {
    let named = declaration.to_ascii_lowercase().replace("decimal_text", "decimal").parse().ok();
    match Affinity::of(declaration) {
        // `INTERVAL` and `POINT` have this affinity too.
        Affinity::Integer => {
            let word = |word: &str| word.ends_with("INT") && word != "POINT" || word == "INTEGER";
            let upper = declaration.to_ascii_uppercase();
            upper.split(|c: char| !c.is_ascii_alphabetic()).any(word).then_some(DataType::Bigint)
        }
        Affinity::Real => Some(DataType::Double),
        Affinity::Text => named.or(Some(DataType::TEXT)),
        Affinity::Blob => named,
        Affinity::Numeric => named.filter(|ty: &DataType| !ty.is_text()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn declarations_are_read_as_people_write_them() {
        for (declaration, ty) in [
            ("int", Some("bigint")),
            ("UNSIGNED BIG INT", Some("bigint")),
            ("TINYINT(1)", Some("bigint")),
            ("NVARCHAR(20)", Some("varchar(20)")),
            ("VARYING CHARACTER(9)", Some("varchar")),
            ("FLOAT", Some("double")),
            ("NUMERIC(10, 2)", Some("decimal(10,2)")),
            ("DECIMAL_TEXT(38,10)", Some("decimal(38,10)")),
            ("DATETIME", Some("timestamp")),
            ("BLOB", Some("varbinary")),
            ("NUMERIC", None),
            ("INTERVAL", None),
            ("STRING", None),
            ("", None),
        ] {
            assert_eq!(declared(declaration).map(String::from).as_deref(), ty, "{declaration}");
        }
    }
}
