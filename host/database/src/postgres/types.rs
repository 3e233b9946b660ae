//! PostgreSQL's types. Those that `DataType` lacks travel as their text.

use restage_data::DataType;
use restage_data::calendar::MICROS_PER_DAY;

/// PostgreSQL counts from 2000-01-01.
pub(super) const EPOCH_DAYS: i64 = 10_957;
pub(super) const EPOCH_MICROS: i64 = EPOCH_DAYS * MICROS_PER_DAY;

pub(super) const NAME: u32 = 19;
pub(super) const NUMERIC: u32 = 1700;
const CHAR: u32 = 1042;
const VARCHAR: u32 = 1043;
const TIMETZ: u32 = 1266;
const INTERVAL: u32 = 1186;

const PLAIN: [(u32, &str, DataType); 12] = [
    (16, "boolean", DataType::Boolean),
    (17, "bytea", DataType::Varbinary),
    (20, "bigint", DataType::Bigint),
    (21, "smallint", DataType::Smallint),
    (23, "integer", DataType::Integer),
    (25, "text", DataType::TEXT),
    (700, "real", DataType::Real),
    (701, "double precision", DataType::Double),
    (1082, "date", DataType::Date),
    (1083, "time", DataType::Time),
    (1114, "timestamp", DataType::Timestamp),
    (1184, "timestamptz", DataType::Timestamptz),
];

/// A column's type as the server reports it. A domain is reported as its base type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Type {
    pub oid: u32,
    /// What is in the type's brackets, or -1.
    pub modifier: i32,
}

impl Type {
    /// The type as which a value is bound. For text it is 0, which leaves it to the server.
    pub fn of(ty: DataType) -> Type {
        let oid = match ty {
            DataType::Tinyint => return Type::of(DataType::Smallint),
            DataType::Decimal(_) => NUMERIC,
            _ if ty.is_text() => 0,
            _ => PLAIN.iter().find(|(.., own)| *own == ty).map_or(0, |(oid, ..)| *oid),
        };
        Type { oid, modifier: -1 }
    }

    fn plain(self) -> Option<(&'static str, DataType)> {
        PLAIN.iter().find(|(oid, ..)| *oid == self.oid).map(|(_, name, ty)| (*name, *ty))
    }

    fn argument(self) -> Option<u32> {
        u32::try_from(self.modifier.saturating_sub(4)).ok()
    }

    pub fn data_type(self) -> Option<DataType> {
        match (self.oid, self.argument()) {
            (VARCHAR, length) => Some(DataType::Varchar(length)),
            (CHAR, length) => Some(length.map_or(DataType::TEXT, DataType::Char)),
            (NUMERIC, argument) => {
                let (precision, scale) = (argument? >> 16, argument? & 0xffff);
                (precision <= 38 && scale <= precision)
                    .then(|| DataType::decimal(precision as u8, scale as u8))
            }
            _ => self.plain().map(|(_, ty)| ty),
        }
    }

    /// The name for `CREATE TABLE`, where it takes no asking.
    pub fn name(self) -> Option<String> {
        match (self.plain(), self.data_type()?) {
            (Some((name, _)), _) if self.modifier >= 0 => {
                Some(format!("{name}({})", self.modifier))
            }
            (Some((name, _)), _) => Some(name.into()),
            (None, DataType::TEXT) if self.oid == CHAR => Some("bpchar".into()),
            (None, ty) => Some(ty.to_string()),
        }
    }

    /// The decimal places to which the server would round a value, without a word.
    pub fn rounds_to(self) -> Option<i32> {
        match self.oid {
            // The scale has eleven bits, with a sign.
            NUMERIC => self.argument().map(|argument| ((argument as i32 & 0x7ff) ^ 1024) - 1024),
            INTERVAL => Some(self.modifier & 0xffff).filter(|places| *places < 6),
            TIMETZ => Some(self.modifier).filter(|places| (0..6).contains(places)),
            _ => self.plain().map(|_| self.modifier).filter(|places| (0..6).contains(places)),
        }
    }
}
