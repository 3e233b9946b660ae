//! Writes small DSX exports.

use std::fmt::Write;

/// A record's keys, as `Key=value`; its properties, as `-name=value`, or for a tree, `-name>value>>child=value`;
/// its MetaBag, as `@Name=value`; and other subrecords, as `Collection:Key=value;Key=value`.
pub type Keys<'a> = &'a [&'a str];

pub struct Design {
    block: &'static str,
    root: String,
    /// Each stage's name, record, and pins in and out.
    stages: Vec<(String, String, [Vec<String>; 2])>,
    pins: Vec<String>,
}

fn line(key: &str, value: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '"' => format!("\\{letter}"),
        control if control.is_control() => format!("\\({:X})", u32::from(control)),
        other => other.to_string(),
    };
    format!("{key} \"{}\"\n", value.chars().map(escape).collect::<String>())
}

fn subrecord<'a>(collection: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let lines: String = pairs.into_iter().map(|(key, value)| line(key, value)).collect();
    format!("{collection} \"C\"\nBEGIN DSSUBRECORD\n{lines}END DSSUBRECORD\n")
}

fn keys(keys: Keys) -> String {
    let spell = |key: &&str| {
        let (name, rest) = key.split_at(key.find(['=', '>', ':']).unwrap());
        match (name.strip_prefix(['-', '@']), rest.split_at(1)) {
            (Some(name), (">", items)) => {
                let mut items = items.split(">>");
                let mut tree =
                    format!("\u{2}\u{2}0\u{1}\u{3}{name}\u{2}{}\u{2}0", items.next().unwrap());
                items.for_each(|child| {
                    write!(tree, "\u{1}\u{3}\u{3}{}\u{2}0", child.replacen('=', "\u{2}", 1))
                        .unwrap()
                });
                subrecord("Properties", [("Name", name), ("Value", &tree)])
            }
            (Some(name), (_, value)) => subrecord(
                if key.starts_with('@') { "MetaBag" } else { "Properties" },
                [("Name", name), ("Value", value)],
            ),
            (None, (":", pairs)) => {
                subrecord(name, pairs.split(';').map(|pair| pair.split_once('=').unwrap()))
            }
            (None, (_, value)) => line(name, value),
        }
    };
    keys.iter().map(spell).collect()
}

/// `NAME TYPE[?] [= DERIVATION | ~ KEY | { FORMAT]`, where `?` makes it nullable.
fn column(written: &str) -> String {
    let parts: Vec<_> = written.splitn(4, ' ').collect();
    let (sql_type, precision, scale) = match parts[1].trim_end_matches('?') {
        "int" => ("4", "0", "0"),
        "money" => ("3", "6", "2"),
        "short" => ("12", "3", "0"),
        _ => ("12", "0", "0"),
    };
    let nullable = if parts[1].ends_with('?') { "1" } else { "0" };
    let more = parts.get(2).map(|sign| match *sign {
        "=" => ("Derivation", parts[3]),
        "~" => ("KeyExpression", parts[3]),
        _ => ("APTFieldProp", parts[3]),
    });
    let pairs = [
        ("Name", parts[0]),
        ("SqlType", sql_type),
        ("Precision", precision),
        ("Scale", scale),
        ("Nullable", nullable),
    ];
    subrecord("Columns", pairs.into_iter().chain(more))
}

impl Design {
    fn new(block: &'static str, name: &str, kind: &str, root: Keys) -> Design {
        let root =
            line("Identifier", "ROOT") + &line("Name", name) + &line("JobType", kind) + &keys(root);
        Design { block, root, stages: Vec::new(), pins: Vec::new() }
    }

    pub fn job(name: &str, root: Keys) -> Design {
        Design::new("DSJOB", name, "3", root)
    }

    pub fn sequence(name: &str, root: Keys) -> Design {
        Design::new("DSJOB", name, "2", root)
    }

    pub fn container(name: &str, root: Keys) -> Design {
        Design::new("DSSHAREDCONTAINER", name, "", root).stage(
            "edge",
            "",
            &["OLEType=CContainerView"],
        )
    }

    pub fn stage(mut self, name: &str, kind: &str, own: Keys) -> Design {
        let record =
            line("Identifier", name) + &line("Name", name) + &line("StageType", kind) + &keys(own);
        self.stages.push((name.into(), record, Default::default()));
        self
    }

    /// `ends` is `FROM NAME TO`.
    pub fn link(mut self, ends: &str, columns: &[&str], leaving: Keys, entering: Keys) -> Design {
        let [from, name, to] = ends.split(' ').collect::<Vec<_>>()[..] else { panic!("{ends}") };
        let ids = [0, 1].map(|end| format!("P{}", self.pins.len() + end));
        let columns: String = columns.iter().map(|written| column(written)).collect();
        let bodies = [
            keys(entering),
            line("Partner", &format!("{to}|{}", ids[0])) + &keys(leaving) + &columns,
        ];
        for (end, (stage, body)) in [to, from].into_iter().zip(bodies).enumerate() {
            self.stages.iter_mut().find(|(own, ..)| own == stage).unwrap().2[end]
                .push(ids[end].clone());
            self.pins.push(line("Identifier", &ids[end]) + &line("Name", name) + &body);
        }
        self
    }

    /// A file stage named `from`, which reads `FROM.csv`.
    pub fn read(self, ends: &str, columns: &[&str], entering: Keys) -> Design {
        let from = ends.split(' ').next().unwrap();
        let file = format!("-file >{from}.csv");
        self.stage(from, "PxSequentialFile", &[]).link(ends, columns, &[&file, CSV], entering)
    }

    /// A file stage named `to`, which writes `TO.csv`.
    pub fn write(self, ends: &str, columns: &[&str], leaving: Keys) -> Design {
        let to = ends.rsplit(' ').next().unwrap();
        let file = format!("-file>{to}.csv");
        self.stage(to, "PxSequentialFile", &[]).link(ends, columns, leaving, &[&file, CSV])
    }

    pub fn text(&self) -> String {
        let stage = |(_, record, [inputs, outputs]): &(String, String, [Vec<String>; 2])| {
            line("InputPins", &inputs.join("|")) + &line("OutputPins", &outputs.join("|")) + record
        };
        let records = [self.root.clone()]
            .into_iter()
            .chain(self.stages.iter().map(stage))
            .chain(self.pins.clone());
        let records: String =
            records.map(|record| format!("BEGIN DSRECORD\n{record}END DSRECORD\n")).collect();
        format!("BEGIN {0}\n{records}END {0}\n", self.block)
    }
}

const CSV: &str = "@SchemaFormat=final_delim=end, delim=',', quote=none";
