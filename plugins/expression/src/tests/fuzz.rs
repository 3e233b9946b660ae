//! Random expressions on awkward values. `FUZZ_ROUNDS` makes the search longer.

use fastrand::Rng;
use restage_data::{BadValue, Column, DataType, Rounding, Value, text};

use super::Fixed;
use crate::functions::{self, Effect, Function};
use crate::{Error, Expression, Frame, Gathered, Machine, Mask, Name, Purpose, Scope, Term, World};

/// Each type's usual values, and then its extreme ones. Column `cN` has type `N`.
const COLUMNS: [(&str, &str, &str); 14] = [
    ("integer", "0|1|2|-3|12|2024", "2147483647|-2147483648"),
    ("bigint", "0|1|-1|7|40", "9223372036854775807|-9223372036854775808|4611686018427387904"),
    ("boolean", "0|1", "1"),
    ("decimal(9,2)", "0|1.5|-2.25|0.05", "9999999.99|-9999999.99"),
    ("decimal(38,10)", "0|0.5|-3.0000000001", "-9999999999999999999999999999.9999999999"),
    ("decimal(38,38)", "0|0.00000000000000000000000000000000000005", "-0.999999999999"),
    ("real", "0|0.1|-2.5", "3e38|NaN"),
    ("double", "0|0.1|-2.5|3", "1e308|5e-324|NaN|-Infinity|9.3e18"),
    ("varchar", "|a|12|-1.50|a,b, c|2024-02-29| x  y ", "Zoë ß|東京þý|1e5|14:30:00|5 Mar 24|1e999"),
    ("varbinary", "\\x|\\x41", "\\xff00"),
    ("date", "1970-01-01|2024-02-29", "infinity|-infinity|0044-03-15 BC|5874897-12-31"),
    ("time", "00:00:00|14:30:05.25", "24:00:00"),
    ("timestamp", "2024-02-29 14:30:05.25|1969-12-31 23:59:59", "infinity|-infinity|294246-01-01"),
    ("timestamptz", "2024-02-29 14:30:05+01", "infinity"),
];
const LITERALS: &str = "0|1|2|-1|3.75|1e2|99999999999999999999|SetNull()|''|'a'|','|'é'|'7'|'Mon'|\
    '%yyyy%mm%dd'|'%hh%nn'|'ceil'|'date'|'decimal[5,2]'|'D2/'|'D-YJ'|'MTHS'|'MD25,$C'|'MX0C'|\
    '9*R2,'|'R%3-#'|'0N0X1A'|'(a).'|'$1'|'B'|'O'|'PST'|'Asia/Tokyo'|'20'|'YY'|'2024-03-05'";
const OPERATORS: [&str; 14] =
    ["+", "-", "*", "/", "^", ":", "=", "<>", "<", ">=", "And", "Or", "Matches", "+"];
const ROWS: usize = 20;

fn rounds(usual: u64) -> u64 {
    std::env::var("FUZZ_ROUNDS").map_or(usual, |rounds| rounds.parse().unwrap())
}

fn one_of<'a>(random: &mut Rng, list: &'a str) -> &'a str {
    random.choice(list.split('|').collect::<Vec<_>>()).unwrap()
}

fn column_type(column: usize) -> DataType {
    COLUMNS[column].0.parse().unwrap()
}

/// Mostly of the kind wanted, so that most expressions pass the checker.
fn expression(random: &mut Rng, wanted: &str, depth: u32) -> String {
    let suits = |column: &usize| match wanted {
        "integer" | "number" | "double" | "test" => *column <= 8,
        "date" | "time" | "timestamp" => COLUMNS[*column].0.starts_with(wanted),
        _ => true,
    };
    let inner = |random: &mut Rng, wanted| expression(random, wanted, depth - 1);
    match random.u32(0..if depth == 0 { 3 } else { 9 }) {
        0 => one_of(random, LITERALS).into(),
        1 | 2 => {
            format!("c{}", random.choice(Vec::from_iter((0..COLUMNS.len()).filter(suits))).unwrap())
        }
        3 | 4 => {
            let (a, b) = (inner(random, "number"), inner(random, wanted));
            format!("({a} {} {b})", random.choice(OPERATORS).unwrap())
        }
        5 => {
            let [test, a, b] = ["test", wanted, wanted].map(|wanted| inner(random, wanted));
            format!("(If {test} Then {a} Else {b})")
        }
        _ => {
            let repeats = |function: &&Function| function.effect < Effect::Ordered;
            let function = random.choice(Vec::from_iter(functions::all().filter(repeats))).unwrap();
            let signature = function.signature();
            let counts = (0..=signature.parameters.len()).filter(|count| signature.takes(*count));
            let parameters =
                &signature.parameters[..random.choice(Vec::from_iter(counts)).unwrap()];
            let arguments: Vec<_> = parameters.iter().map(|p| inner(random, p.ty)).collect();
            format!("{}({})", function.name(), arguments.join(", "))
        }
    }
}

fn frame(random: &mut Rng) -> Frame {
    let mut frame = Frame::new(ROWS);
    for (slot, (_, usual, extreme)) in COLUMNS.iter().enumerate() {
        let (ty, is_tame) = (column_type(slot), random.bool());
        let value = |_| match random.u32(if is_tame { 3 } else { 0 }..8) {
            0 => Value::Null,
            roll => {
                let written = one_of(random, if roll < 3 { extreme } else { usual });
                text::parse(written, ty, Rounding::Exact).unwrap()
            }
        };
        frame.set(slot, ty, Column::of(ty, (0..ROWS).map(value)));
    }
    frame
}

/// Names the columns as slots, or as registers, which keeps every kernel out.
struct Columns(fn(usize, DataType) -> Term, Fixed);

impl Scope for Columns {
    fn world(&self) -> &dyn World {
        &self.1
    }

    fn resolve(&mut self, name: &Name) -> Result<Term, Error> {
        let column = name.text.strip_prefix('c').and_then(|number| number.parse().ok());
        let column = column.filter(|column| *column < COLUMNS.len());
        Ok(self.0(column.ok_or(Error::new(0..0, "unknown"))?, column_type(column.unwrap_or(0))))
    }
}

/// Each row's value as text, which must fit its type; or nothing for a bad row.
fn by_column(term: &Term, frame: &Frame, rows: &Mask) -> Vec<Option<String>> {
    let (ty, mut bad) = (term.ty().unwrap(), Vec::<BadValue>::new());
    let column = frame.evaluate(term, rows, &Fixed::default(), &mut bad);
    column.validate(ty, ROWS).unwrap();
    assert!(bad.iter().all(|value| rows.contains(value.row as usize)));
    let good = |row: &u32| bad.iter().all(|value| value.row != *row);
    let shown = |row: u32| {
        let value = column.get(ty, row as usize);
        assert!(value.clone().convert(ty, Rounding::HalfAway).is_ok(), "{value} is no {ty}");
        value.to_string()
    };
    rows.positions().into_iter().map(|row| Some(row).filter(good).map(shown)).collect()
}

fn by_row(term: &Term, frame: &mut Frame, rows: &Mask) -> Vec<Option<String>> {
    let (ty, world, mut machine) =
        (term.ty().unwrap(), Fixed::default(), Machine::new(COLUMNS.len()));
    (0..COLUMNS.len()).for_each(|column| machine.add_register(column_type(column)));
    let loads = Vec::from_iter(
        (0..COLUMNS.len()).map(|at| machine.prepare(&Term::slot(at, column_type(at)))),
    );
    let routine = machine.prepare(term);
    machine.fill(frame, rows, &world);
    machine.enter(frame);
    let mut value = |row| {
        loads.iter().enumerate().for_each(|(register, load)| machine.assign(register, load, row));
        machine.run(&routine, frame, row, &world).ok()?;
        let mut gathered = Gathered::new(ty);
        machine.gather(&routine, row, &mut gathered);
        Some(gathered.take().get(ty, 0).to_string())
    };
    rows.positions().into_iter().map(|row| value(row as usize)).collect()
}

fn both_ways_agree(random: &mut Rng, parsed: &Expression) -> bool {
    let target = random.bool().then(|| column_type(random.usize(0..COLUMNS.len())));
    let compile =
        |name| parsed.compile(&mut Columns(name, Fixed::default()), Purpose::Value(target));
    let (Ok(on_slots), Ok(on_registers)) = (compile(Term::slot), compile(Term::register)) else {
        return false;
    };
    let (mut frame, mut rows) = (frame(random), Mask::all(ROWS));
    (0..random.usize(0..4)).for_each(|_| rows.remove(random.usize(0..ROWS)));
    assert_eq!(by_column(&on_slots, &frame, &rows), by_row(&on_registers, &mut frame, &rows));
    true
}

/// Names the expression, if trying it panics.
fn trying<T>(text: &str, attempt: impl FnOnce() -> T) -> T {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt))
        .unwrap_or_else(|_| panic!("{text}"))
}

#[test]
fn columns_and_rows_give_the_same() {
    let mut compiled = 0;
    for seed in 0..rounds(3_000) {
        let mut random = Rng::with_seed(seed);
        let text = expression(&mut random, "any", 1 + seed as u32 % 3);
        let parsed = Expression::parse(&text).unwrap();
        compiled += u64::from(trying(&text, || both_ways_agree(&mut random, &parsed)));
    }
    assert!(compiled > rounds(3_000) / 2);
}

#[test]
fn a_widened_condition_has_its_new_type() {
    let parsed = Expression::parse("DecimalToString(AsInteger(c3 Or 'B'))").unwrap();
    assert!((0..20).any(|seed| both_ways_agree(&mut Rng::with_seed(seed), &parsed)));
}

#[test]
fn damaged_text_is_marked_within_itself() {
    for seed in 0..rounds(3_000) {
        let mut random = Rng::with_seed(seed);
        let mut characters: Vec<char> = expression(&mut random, "any", 2).chars().collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(0..=characters.len());
            let damage =
                one_of(&mut random, "|<|>|[|]|(|)|,|#|`|'|.|é|$RV_[|<1>| Not |e|\\|-|[1,2]");
            characters.splice(at..characters.len().min(at + random.usize(0..3)), damage.chars());
        }
        let text = String::from_iter(characters);
        let errors = trying(&text, || {
            let parsed = Expression::parse(&text)?;
            both_ways_agree(&mut random, &parsed);
            let once = parsed.evaluate_in(&Fixed::default(), None).err();
            Ok(parsed.mistakes().into_iter().chain(once).collect())
        });
        for error in errors.unwrap_or_else(|error| vec![error]) {
            assert!(text.get(error.span.clone()).is_some(), "{text}: {error:?}");
        }
    }
}
