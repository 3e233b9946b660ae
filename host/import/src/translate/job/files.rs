//! Sequential files, data sets, and programs that stand in for files.

use toml_edit::{InlineTable, Table, Value};

use super::format::Format;
use super::rows::{Field, Rows};
use super::{Job, reading, reading_all};
use crate::model::{Column, Link, Properties};
use crate::translate::Outcome;
use crate::translate::expression::{self, column, literal};
use crate::translate::table::{Put, list, number, typed};

/// Columns' names, each with its expression.
type Derivations = Vec<(String, String)>;

impl<'f> Job<'_, '_, 'f> {
    /// A path, or with `--files`, its base name in that folder.
    fn path(&mut self, written: &str) -> String {
        let Some(folder) = &self.flow.project.options.files else {
            if written.contains('\\') {
                self.flow.note("It has Windows paths: change them, or import with --files.".into());
            }
            return written.trim().into();
        };
        let mut name = written.trim().rsplit(['/', '\\']).next().unwrap_or_default();
        while let Some((0, parameter)) = expression::references(name).first().copied()
            && name.len() > parameter.len() + 2
            && self.flow.parameter(parameter).is_some_and(|own| own.default.ends_with(['/', '\\']))
        {
            name = &name[parameter.len() + 2..];
        }
        // On Windows a name's case did not matter.
        let mut present =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.file_name());
        let spelled = if folder.join(name).exists() {
            None
        } else {
            present.find(|own| own.eq_ignore_ascii_case(name))
        };
        folder.join(spelled.unwrap_or(name.into())).to_string_lossy().into()
    }

    fn format(&self, end: &Properties) -> Outcome<Format> {
        if end.get("filelocation").is_some_and(|place| place != "file_system")
            || end.get("fileformat").is_some_and(|format| format != "sequential")
        {
            return Err(self.unlike("a file that is not text on a file system"));
        }
        Format::read(end.text("schemaformat"), [&self.stage.properties, &self.design.properties])
    }

    /// The link that a source's rows leave by.
    fn main_output(&self) -> Outcome<(usize, &'f Link)> {
        self.outputs().find(|(_, link)| !link.is_reject()).ok_or_else(|| self.wrongly_linked())
    }

    pub(super) fn file(&mut self) -> Outcome {
        match self.inputs().next() {
            Some((_, link)) => self.file_target(link),
            None => self.file_source(),
        }
    }

    /// The keys that a source and a target share.
    fn file_keys(
        &mut self,
        table: &mut Table,
        end: &Properties,
        format: &Format,
        columns: Vec<Value>,
        is_read: bool,
    ) {
        format.put_into(table, is_read, end.is_on("firstlinecolumnnames"));
        let has_rejects = self.outputs().any(|(_, link)| link.is_reject())
            || self.stage.outputs.len() > usize::from(is_read);
        table.put_some(
            "bad_rows",
            (self.flow.is_faithful() && !has_rejects && end.text("rejects") != "fail")
                .then_some("warn"),
        );
        match end.get("schemafile") {
            Some(path) => table.put("schema_file", self.path(path)),
            None => table.put_some("columns", (!columns.is_empty()).then(|| list(columns))),
        }
    }

    fn file_source(&mut self) -> Outcome {
        let (place, link) = self.main_output()?;
        let (end, mut format) = (&link.leaving, self.format(&link.leaving)?);
        let paths: Vec<_> = end
            .all(if end.text("selection") == "pattern" { "filepattern" } else { "file" })
            .collect();
        let mut rows = Rows {
            open: end.get("schemafile").is_some() || link.columns.is_empty(),
            ..Rows::declared(String::new(), link)
        };
        let mut settings = Table::new();
        let columns = self.read_columns(link, &mut format, &mut rows, &mut settings)?;
        settings.put_some("file_name_column", end.get("sourcenamefield"));
        self.file_keys(&mut settings, end, &format, columns, true);
        if end.text("missingfile") == "okay" {
            self.flow.note(format!(
                "{} fails if its file is missing, which DataStage allowed.",
                self.name
            ));
        }
        let mut parts = Vec::new();
        for path in &paths {
            let mut table = typed("sequential_file").with("path", self.path(&path.value));
            table.extend(settings.clone());
            parts.push(self.add_part(paths.len() == 1, "file", table));
        }
        rows.link = match &parts[..] {
            [] => return Err(self.unlike("a file stage that names no file")),
            [only] => only.clone(),
            _ => self.add_own(reading_all("funnel", &parts)),
        };
        if let Some(count) = end.get("first") {
            if parts.len() > 1 || end.text("selection") == "pattern" {
                return Err(self.unlike("the first rows of each of several files"));
            }
            rows.link = self.add(
                &format!("{}_first", self.name),
                reading("head", &rows).with("rows", number(count)),
            );
        }
        self.rows[place] = rows;
        self.outputs()
            .filter(|(other, _)| *other != place)
            .for_each(|(place, link)| self.file_rejects(place, link, &parts));
        Ok(())
    }

    /// Only a column that has a null field value can be NULL in DataStage.
    fn read_columns(
        &self,
        link: &Link,
        format: &mut Format,
        rows: &mut Rows,
        settings: &mut Table,
    ) -> Outcome<Vec<Value>> {
        // The record's null field value is the stage's key only if every column has it.
        let of_record = format.null.clone();
        let has_another = |column: &Column| {
            format.own(column).is_ok_and(|own| own.null.is_some() && own.null != of_record)
        };
        if link.columns.iter().any(has_another) {
            format.null = None;
        }
        let usual = format.null.as_deref().unwrap_or_default();
        let (mut entries, mut nulls) = (Vec::new(), InlineTable::new());
        for (declared, field) in link.columns.iter().zip(&mut rows.fields) {
            let own = format.own(declared)?;
            let null = own.null.as_ref().or(of_record.as_ref()).filter(|_| field.nullable);
            if link.leaving.get("schemafile").is_some() {
                (field.ty, field.nullable) = (String::new(), true);
            } else if Some(field.name.as_str()) != link.leaving.get("sourcenamefield") {
                field.nullable &= null.is_some() || !field.is_text() && !self.flow.is_faithful();
                settings.put_some(
                    "empty_text",
                    (field.is_text() && !field.nullable && usual.is_empty()).then_some(true),
                );
                settings.put_some(
                    "lossy",
                    (self.flow.is_faithful() && field.is_text()).then_some(true),
                );
                nulls.put_some(&field.name, null.filter(|null| *null != usual));
                entries.push(own.entry(field));
            } else {
                field.ty = "varchar".into();
            }
        }
        settings.put_some("nulls", (!nulls.is_empty()).then_some(nulls));
        Ok(entries)
    }

    /// DataStage's reject link has one column, the record.
    fn file_rejects(&mut self, place: usize, link: &Link, sources: &[String]) {
        let rejects: Vec<_> = sources.iter().map(|source| format!("{source}.rejects")).collect();
        let all = match &rejects[..] {
            [only] => only.clone(),
            _ => self.add(&format!("{}_rejects", self.name), reading_all("funnel", rejects)),
        };
        let name = link.columns.first().map_or("rejected", |only| &only.name);
        let table = typed("transformer")
            .with("input", all)
            .with("columns", list([format!("{} = reject_record", column(name))]));
        self.rows[place] = Rows {
            link: self.add(&link.name, table),
            fields: vec![Field::new(name, "varchar")],
            ..Rows::default()
        };
    }

    fn file_target(&mut self, link: &Link) -> Outcome {
        let (end, mut format, mut rows) =
            (&link.entering, self.format(&link.entering)?, self.input()?);
        let [path] = end.all("file").collect::<Vec<_>>()[..] else {
            return Err(self.unlike("a target that is not one file"));
        };
        if path.value.trim() == "/dev/null" && self.stage.outputs.is_empty() {
            self.add_own(reading("transformer", &rows));
            return Ok(());
        }
        if link.columns.is_empty() {
            rows = self.exactly(self.stage.inputs[0]);
        }
        // A record that was rejected is written as it was, and so needs no quotes.
        if link.is_reject() && self.design.stages[link.from].kind == "PxSequentialFile" {
            format.quote.clear();
        }
        let (columns, nulls) = self.written_columns(link, &format, &rows)?;
        let source = self.extended(&format!("{}_nulls", link.name), &rows, &nulls);
        let mut table = reading("sequential_file", &source).with("path", self.path(&path.value));
        table.put_some("mode", end.get("appendoverwrite").filter(|mode| *mode != "overwrite"));
        let is_all_quoted = !format.quote.is_empty()
            && format.delimiter.is_some()
            && link.columns.iter().all(|own| format.own(own).is_ok_and(|own| !own.is_bare));
        table.put_some("quote_all", is_all_quoted.then_some(true));
        self.file_keys(&mut table, end, &format, columns, false);
        let rejected = rows.rejected(&self.add_own(table));
        self.map_outputs(&rejected)
    }

    /// The entries of `columns`, and the expressions of those that have their own text for NULL.
    fn written_columns(
        &self,
        link: &Link,
        format: &Format,
        rows: &Rows,
    ) -> Outcome<(Vec<Value>, Derivations)> {
        let (mut entries, mut nulls) = (Vec::new(), Vec::new());
        for declared in &link.columns {
            let (mut own, mut field) =
                (format.own(declared)?, Field { nullable: true, ..Field::of(declared) });
            let name = column(&field.name);
            if self.flow.is_faithful() && field.ty.starts_with("decimal") && own.pattern.is_none() {
                own.pattern = Some(padded(declared));
            }
            if let Some(null) = own.null.as_ref().filter(|null| {
                declared.nullable && *null != format.null.as_deref().unwrap_or_default()
            }) {
                let text = match own.pattern.take() {
                    Some(_) if field.is_number() => format!("DecimalToString({name})"),
                    Some(pattern) if field.ty == "date" => {
                        format!("DateToString({name}, {})", literal(&pattern))
                    }
                    Some(pattern) if field.ty == "time" => {
                        format!("TimeToString({name}, {})", literal(&pattern))
                    }
                    Some(pattern) => format!("TimestampToString({name}, {})", literal(&pattern)),
                    None if field.is_text() => name.clone(),
                    None => format!("{name} : ''"),
                };
                nulls.push((field.name.clone(), format!("NullToValue({text}, {})", literal(null))));
                field.ty = "varchar".into();
            }
            let entry = own.entry(&field);
            let is_plain = entry.is_str()
                && format.delimiter.is_some()
                && (rows.field(&field.name).is_some() || rows.open);
            entries.push(if is_plain { name.into() } else { entry });
        }
        Ok((entries, nulls))
    }

    pub(super) fn dataset(&mut self) -> Outcome {
        let (place, link) = self.inputs().next().map_or_else(|| self.main_output(), Ok)?;
        let end = if self.stage.inputs.is_empty() { &link.leaving } else { &link.entering };
        let path = self.path(
            end.any(&["dataset", "fileset"])
                .ok_or_else(|| self.unlike("a file stage that names no file"))?,
        );
        if self.stage.inputs.is_empty() {
            self.flow.note(format!(
                "{} reads a data set that Restage wrote, and none of DataStage's.",
                self.name
            ));
            let rows = Rows::declared(self.name.clone(), link);
            let mut table = typed("dataset").with("path", path);
            table.put_some("columns", rows.declarations().filter(|_| !rows.open));
            self.add_own(table);
            self.rows[place] = rows;
            return Ok(());
        }
        let mode = match end
            .any(&["datasetmode", "createreplacediscardrecordsdiscardschemaandrecords"])
            .unwrap_or(">|")
            .split(' ')
            .next()
        {
            Some(">>" | "append") => Some("append"),
            Some(">" | "create") => Some("create"),
            _ => None,
        };
        let mut table = reading("dataset", &self.exactly(place)).with("path", path);
        table.put_some("mode", mode);
        self.add_own(table);
        Ok(())
    }

    /// The keys of a `command` stage, which has fewer than a file.
    fn program(
        &mut self,
        table: &mut Table,
        end: &Properties,
        property: &str,
        columns: usize,
    ) -> Outcome {
        let format = self.format(end)?;
        let is_delimited = format.delimiter.is_some() && end.get("schemafile").is_none();
        let commands: Vec<_> =
            end.all(property).map(|command| self.flow.shell(&command.value)).collect();
        if !is_delimited
            || columns == 0
            || commands.is_empty()
            || end.get("selection").is_some_and(|kind| kind != "program")
            || self.stage.outputs.len() > usize::from(self.stage.inputs.is_empty())
        {
            return Err(
                self.unlike("a program whose rows are not delimited, with declared columns")
            );
        }
        table.put("command", commands.join("\n"));
        format.put_into(table, self.stage.inputs.is_empty(), false);
        Ok(())
    }

    pub(super) fn external_source(&mut self) -> Outcome {
        let (place, link) = self.main_output()?;
        let (mut table, rows) =
            (typed("command"), Rows { open: false, ..Rows::declared(self.name.clone(), link) });
        self.program(&mut table, &link.leaving, "source", link.columns.len())?;
        table.put_some("columns", rows.declarations());
        self.add_own(table);
        self.rows[place] = rows;
        Ok(())
    }

    pub(super) fn external_target(&mut self) -> Outcome {
        let (rows, link) = (self.input()?, &self.design.links[self.stage.inputs[0]]);
        let ordered = reading("transformer", &rows)
            .with("columns", list(link.columns.iter().map(|own| column(&own.name))));
        let mut table = typed("command").with("input", self.add(&link.name, ordered));
        self.program(&mut table, &link.entering, "destination", link.columns.len())?;
        self.add_own(table);
        Ok(())
    }
}

/// The format of a decimal as DataStage writes it: a place for the sign, every digit, and a point.
fn padded(decimal: &Column) -> String {
    let (whole, places) =
        (decimal.precision.saturating_sub(decimal.scale).clamp(1, 38), decimal.scale.min(38));
    format!("-{}.{}", "0".repeat(whole as usize), "0".repeat(places as usize))
}
