//! The whole reader against plain ones, and against the writer.

use restage_sdk::Result;
use restage_sdk::data::{Column, DataType, Field, Value, calendar};

use super::chunk::{Block, Relay};
use super::reader::{Buffers, Rows};
use super::{Header, Heading, Layout, Records, Sample};
use crate::spelling::{Point, Spelling};
use crate::write::{self, Encoder, Texts};
use crate::{Columns, Listed, Marks};

/// A line, and its values or why it has none.
type Row = (u64, Result<Vec<Option<String>>>);

impl Relay for Vec<u8> {
    fn take(&mut self) -> Result<Vec<u8>> {
        Ok(self.clone())
    }

    fn pass(&mut self, state: &[u8]) {
        *self = state.into();
    }
}

fn columns(types: &[DataType]) -> Columns {
    let listed =
        types.iter().enumerate().map(|(n, ty)| Listed::plain(Field::new(format!("c{n}"), *ty)));
    Columns { listed: listed.collect(), ..Columns::default() }
}

fn in_blocks(
    layout: &Layout<impl Records>,
    columns: &Columns,
    text: &[u8],
    size: usize,
) -> Vec<Row> {
    let (mut relay, mut buffers, mut all) = (Vec::new(), Buffers::default(), Vec::new());
    let count = text.len() / size + 1;
    for (n, bytes) in text.chunks(size).chain([&[][..]]).take(count).enumerate() {
        let block = Block { bytes, first: n == 0, last: n + 1 == count };
        let rows =
            Rows::read(layout, block, &mut relay, (columns, &|_| true), &mut buffers).unwrap();
        assert_eq!(rows.origin.row, all.len() as u64 + 1);
        for row in 0..rows.count as usize {
            let values = columns.listed.iter().zip(rows.columns.iter().flatten());
            let values = values.map(|(listed, column)| column.get(listed.field.ty, row).to_text());
            let bad = rows.bad.iter().find(|(value, _)| value.row as usize == row);
            let line =
                rows.origin.line + rows.origin.lines.get(row).map_or(row as u64, |n| (*n).into());
            all.push((
                line,
                bad.map_or(Ok(values.collect()), |(value, record)| {
                    Err(format!("{}: {record}", value.reason))
                }),
            ));
        }
    }
    all
}

fn layout(marks: &Marks, width: usize) -> Layout<super::Delimited> {
    let records = super::Delimited { dialect: marks.for_reading(b""), width };
    Layout {
        name: "in.csv".into(),
        records,
        places: (0..width).map(|n| (n, Point::Unknown)).collect(),
        first_line: 1,
        header: None,
    }
}

/// Never scans.
struct Plain(super::Delimited);

impl Records for Plain {
    fn guess_start(&self, _: &[u8]) -> usize {
        0
    }

    fn cut<'a>(&'a self, text: &'a [u8], last: bool, _: &mut Vec<u32>) -> super::Grid<'a> {
        self.0.cut_plainly(text, last)
    }
}

fn random_marks(random: &mut fastrand::Rng) -> Marks {
    let mut seldom =
        |marks: &[&str]| marks.get(random.usize(..marks.len() * 4)).map(|mark| mark.to_string());
    Marks {
        delimiter: seldom(&["||", " ", "-", "é"]),
        quote: seldom(&["'"]),
        escape: seldom(&["\\"]),
        null: seldom(&["N", "0"]),
        line_end: seldom(&["\r\n", "\r", "~~"]),
        strict_quotes: seldom(&[""]).is_some(),
        strict_line_ends: seldom(&[""]).is_some(),
    }
}

fn random_text(random: &mut fastrand::Rng, most: usize) -> String {
    let pieces = [
        "a",
        "bcdefghijklmnopq",
        "é",
        ",",
        "\"",
        "'",
        "\n",
        "\r\n",
        "\r",
        " ",
        "|",
        "~",
        "\\",
        "N",
    ];
    (0..random.usize(..=most)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}

fn random_value(random: &mut fastrand::Rng, ty: DataType) -> Value<'static> {
    let number = random.i64(..) >> random.u32(..64);
    let moment = random.i64(calendar::COMMON_DATES) * calendar::MICROS_PER_DAY;
    let time = random.i64(0..calendar::MICROS_PER_DAY);
    let time = time - time % 10_i64.pow(random.u32(..8));
    match ty {
        _ if random.u8(..8) == 0 => Value::Null,
        DataType::Boolean => Value::Boolean(random.bool()),
        DataType::Smallint => Value::Int((number as i16).into()),
        DataType::Bigint => Value::Int(number),
        DataType::Real => Value::Real(f32::from_bits(random.u32(..0x7f80_0000))),
        DataType::Double => Value::Double(number as f64 / 10_f64.powi(random.i32(-30..30))),
        DataType::Decimal(d) => Value::Decimal(
            i128::from(number) * i128::from(random.u8(1..3)) % 10_i128.pow(d.precision.into()),
            d.scale,
        ),
        DataType::Varbinary => Value::Bytes(random_text(random, 2).into_bytes().into()),
        DataType::Date => Value::Date(random.i64(-720_000..2_933_000) >> random.u32(..8)),
        DataType::Time => Value::Time(time),
        DataType::Timestamp => Value::Timestamp(moment + time),
        DataType::Timestamptz => Value::Timestamptz(moment + time),
        _ => Value::Text(random_text(random, 5).into()),
    }
}

fn all_types() -> Vec<DataType> {
    let names = "boolean smallint bigint real double decimal(5,0) decimal(9,2) decimal(18,11) decimal(18,18) \
                 decimal(30,4) varchar varbinary date time timestamp timestamptz";
    names.split_whitespace().map(|name| name.parse().unwrap()).collect()
}

fn written(marks: &Marks, columns: &Columns, rows: &[Vec<Value>], quote_all: bool) -> Vec<u8> {
    let mut bad = Vec::new();
    let texts = columns.listed.iter().enumerate().map(|(n, listed)| {
        Texts::of(
            Column::of(listed.field.ty, rows.iter().map(|row| row[n].clone())),
            listed,
            &mut bad,
        )
    });
    let encoder = write::Delimited { dialect: marks.for_writing(), quote_all };
    let text = encoder.encode(&columns.listed, texts.collect(), &mut bad);
    assert_eq!(bad, []);
    text
}

#[test]
fn what_is_written_reads_back() {
    let (mut random, all) = (fastrand::Rng::with_seed(1), all_types());
    for _ in 0..600 {
        let marks = random_marks(&mut random);
        let types: Vec<_> =
            (0..random.usize(1..5)).map(|_| all[random.usize(..all.len())]).collect();
        let rows: Vec<Vec<_>> = (0..20)
            .map(|_| types.iter().map(|ty| random_value(&mut random, *ty)).collect())
            .collect();
        let text = written(&marks, &columns(&types), &rows, random.u8(..4) == 0);
        let read =
            in_blocks(&layout(&marks, types.len()), &columns(&types), &text, random.usize(1..400));
        let expected = rows.iter().map(|row| Ok(row.iter().map(Value::to_text).collect()));
        assert!(read.iter().map(|row| row.1.clone()).eq(expected), "{marks:?}\n{rows:?}\n{read:?}");
    }
}

#[test]
fn values_are_written_as_their_plain_text() {
    let mut random = fastrand::Rng::with_seed(2);
    for ty in all_types().into_iter().filter(|ty| !ty.is_text()) {
        for _ in 0..500 {
            let value = random_value(&mut random, ty);
            let text = written(&Marks::default(), &columns(&[ty]), &[vec![value.clone()]], false);
            assert_eq!(
                String::from_utf8(text).unwrap(),
                value.to_text().unwrap_or_default() + "\n"
            );
        }
    }
}

#[test]
fn any_text_reads_at_every_block_size_as_it_does_plainly() {
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..250 {
        let (marks, columns) =
            (random_marks(&mut random), columns(&vec![DataType::TEXT; random.usize(1..4)]));
        let mut row =
            || columns.listed.iter().map(|_| random_value(&mut random, DataType::TEXT)).collect();
        let mut text = written(&marks, &columns, &[(); 6].map(|()| row()), false);
        for _ in 0..random.usize(..3) {
            let at = random.usize(..text.len());
            text.splice(at..at + random.usize(..2), random_text(&mut random, 2).into_bytes());
        }
        let layout = layout(&marks, columns.listed.len());
        let plain = in_blocks(&layout.clone().map(Plain), &columns, &text, usize::MAX);
        for size in 1..=text.len() + 1 {
            assert_eq!(
                in_blocks(&layout, &columns, &text, size),
                plain,
                "{size} {marks:?} {:?}",
                text.escape_ascii().to_string()
            );
        }
    }
}

#[test]
fn damaged_values_read_as_they_do_one_by_one() {
    let mut random = fastrand::Rng::with_seed(4);
    for ty in all_types().into_iter().filter(|ty| !ty.is_text()) {
        let mut damaged = || {
            let mut text = random_value(&mut random, ty).to_string().into_bytes();
            // Most numbers in files are short ones.
            if ty.is_number() && random.u8(..8) > 0 {
                text.drain(..text.len().saturating_sub(random.usize(4..9)));
            }
            for _ in 0..random.usize(..3) {
                let at = random.usize(..=text.len());
                let end = text.len().min(at + random.usize(..4));
                text.splice(at..end, random.choice(*b"0019-+.,:/ TZe\xb0\xff"));
            }
            text
        };
        let cells: Vec<Vec<u8>> = (0..1_000).map(|_| damaged()).collect();
        for point in [Point::Unknown, Point::Comma] {
            let mut layout = layout(&Marks { delimiter: Some(";".into()), ..Marks::default() }, 1);
            layout.places[0].1 = point;
            let read = in_blocks(&layout, &columns(&[ty]), &cells.join(&b'\n'), 1_000);
            for (cell, (_, row)) in cells.iter().zip(read) {
                let plain = Spelling { ty, format: None, point }
                    .read(cell)
                    .map(|value| vec![value.to_text()]);
                assert_eq!(row.ok(), plain.ok(), "{ty} {}", cell.escape_ascii());
            }
        }
    }
}

/// The names and rows of a whole file, each row as its line and its values between bars.
fn table(text: &[u8], mut columns: Columns) -> Result<Vec<String>> {
    let mut sample = Sample::new("in.csv", text.into(), true);
    let header =
        Header::find(&mut sample, &Marks::default(), Heading::Names, &columns)?.ok_or("empty")?;
    let layout = header.layout(&mut sample, &mut columns)?;
    let rows = in_blocks(&layout, &columns, sample.text(), 7).into_iter().map(|(line, row)| {
        let values = row.map(|row| {
            row.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join("|")
        });
        format!("{line} {}", values.unwrap_or_else(|why| why))
    });
    Ok([columns.names().collect::<Vec<_>>().join("|")].into_iter().chain(rows).collect())
}

fn untyped(text: &str) -> Result<Vec<String>> {
    table(text.as_bytes(), Columns::declared(None).unwrap())
}

#[test]
fn the_delimiter_and_line_end_are_found() {
    for text in [
        "a;b\n1,5;x",
        "a\tb\r1,5\tx\r",
        "a|b\r\r\n1,5|x\r\r\n",
        "a, b\n\"1,5\", x",
        " a ,\"b\"\n \"1,5\" ,x\n \n\x1a",
    ] {
        assert_eq!(untyped(text).unwrap(), ["a|b", "2 1,5|x"], "{text:?}");
    }
    assert_eq!(
        untyped("a, b, c\n1, x,\"y, z\"\n2,  x,").unwrap(),
        ["a|b|c", "2 1|x|y, z", "3 2| x|"]
    );
    assert!(
        untyped("a,b,c\n1,2,3\n\"a\",b,c\n").unwrap()[2].starts_with("3 it repeats the header")
    );
    assert_eq!(untyped("sep=;\na,b;c\n1,2;3").unwrap(), ["a,b|c", "3 1,2|3"]);
    assert_eq!(untyped("a;b, c\n1;2\n").unwrap(), ["a|b, c", "2 1|2"]);
    assert_eq!(untyped("a\n\n1;2\n").unwrap(), ["a", "2 ", "3 1;2"]);
    assert!(untyped("a;b,c\n1;2,3\n").unwrap_err().contains("set `delimiter`"));
}

#[test]
fn a_stray_quote_never_joins_records() {
    let rows =
        untyped("a,b\n1,6\" nail\n2,\"5\" disk\"\n3,\"open\n4,\"x\"\n5,\"open\n6,y").unwrap();
    let unclosed = "in field 2, a quote opens a field, and none closes it";
    let (third, fifth) = (format!("4 {unclosed}: 3,\"open"), format!("6 {unclosed}: 5,\"open"));
    assert_eq!(rows[1..], ["2 1|6\" nail", "3 2|5\" disk", &third, "5 4|x", &fifth, "7 6|y"]);
}

#[test]
fn titles_are_passed_over_unless_they_may_be_rows() {
    let read = |text: &str| table(text.as_bytes(), columns(&[DataType::TEXT, DataType::Double]));
    assert_eq!(
        read("Sales, \"all\n\n;;\nC1;x; c0\n1,250;;a\n0,5;;b").unwrap(),
        ["c0|c1", "5 a|1.25", "6 b|0.5"]
    );
    assert!(
        read("a,1\nc0,c1\nb,2")
            .unwrap_err()
            .starts_with("in.csv, line 1: \"a,1\" is above the header")
    );
    assert!(
        read("Sales\nc0,cl\n")
            .unwrap_err()
            .ends_with("line 2: the header has no column `c1`; did you mean `cl`?")
    );
    assert!(untyped("Sales,,\na,b,c\n").unwrap_err().contains("looks like a title"));
    assert!(untyped("Sales\n\na;b\n1;2\n").unwrap_err().contains("looks like a title"));
}

#[test]
fn no_start_of_a_file_causes_a_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    let pieces = ["c0", "c1", "sep=", ";", ",", "\"", "\n", "\r", " ", "1", "\t", "\\", "é", "\0"];
    for _ in 0..5_000 {
        let text: String =
            (0..random.usize(..16)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for result in
            [untyped(&text), table(text.as_bytes(), columns(&[DataType::Date, DataType::Double]))]
        {
            assert!(
                result.err().is_none_or(|why| why == "empty" || why.starts_with("in.csv, line ")),
                "{text:?}"
            );
        }
    }
}
