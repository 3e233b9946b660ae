//! The settings, understood: what reading and writing both need to know of a file.

use restage_delimited::spelling::Format;
use restage_delimited::{Columns, Listed, Marks};
use restage_sdk::data::DataType;
use restage_sdk::{Problem, Problems};

use crate::settings::Settings;

impl Settings {
    pub fn marks(&self) -> Result<Marks, Problem> {
        let Settings { delimiter, quote, escape, null, line_end, .. } = self.clone();
        if line_end.as_deref() == Some("") {
            return Err(Problem::new(
                "/line_end",
                "only fixed-width records can do without a line end",
            ));
        }
        Marks { delimiter, quote, escape, null, line_end, ..Marks::default() }.checked()
    }

    pub fn columns_to_read(&self) -> Result<Columns, Problems> {
        let mut columns = Columns::declared(self.columns.as_deref())?;
        columns.refuse_fixed_width()?;
        self.give_formats(&mut columns.listed)?;
        Ok(columns)
    }

    /// Gives each column that has no format the one for its type.
    pub fn give_formats(&self, columns: &mut [Listed]) -> Result<(), Problem> {
        let decimal = self.decimal_format.as_ref().map(|format| format.0.clone());
        for Listed { field, format, .. } in
            columns.iter_mut().filter(|listed| listed.format.is_none())
        {
            let (key, text) = match field.ty {
                DataType::Date => ("/date_format", &self.date_format),
                DataType::Time => ("/time_format", &self.time_format),
                DataType::Timestamp | DataType::Timestamptz => {
                    ("/timestamp_format", &self.timestamp_format)
                }
                DataType::Decimal(_) | DataType::Real | DataType::Double => {
                    ("/decimal_format", &decimal)
                }
                _ => continue,
            };
            let made = text.as_ref().map(|text| Format::new(text, field.ty));
            *format = made.transpose().map_err(|why| Problem::new(key, why))?;
        }
        Ok(())
    }
}
