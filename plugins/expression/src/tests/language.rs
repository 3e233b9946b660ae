//! The grammar, the operators and their types.

use super::{assigned, gives, refuses};
use crate::Expression;

#[test]
fn operators_bind_in_order() {
    gives(&[
        ("1 + 2 * 3 : 4 - 1", "73"),
        ("-2 ^ 2", "-4"),
        ("2 ** -1", "0.5"),
        ("1 : 2 = 12 and 3 # 4", "1"),
        ("Not 1 = 2", "1"),
        ("1 Or 0 And 0", "0"),
        ("'x' : If 0 Then 'a' Else If 1 Then 'b' Else 'c' : 'd'", "xb"),
        ("if 1 then if 0 then 1 else 2 else 3", "2"),
        ("2 LT 3 & 3 => 3", "1"),
        ("'AB-12' Matches \"2A'-'0N\"", "1"),
    ]);
}

#[test]
fn a_sequence_types_loosely() {
    gives(&[
        ("a.$ReturnValue = 3", "1"),
        ("a.$CommandOutput > 5", "1"),
        ("a.$CommandOutput > loop.$Counter", "1"),
        ("loop.$Counter + 1", "10"),
        ("#loop.$Counter# / 2", "4.5"),
        ("$RV_[GJ NAME] = 0", "0"),
        ("'0.1' + '0.2'", "0.3"),
        ("'1E3' = '1000'", "0"),
        ("DSJS.RUNOK : @TRUE", "11"),
    ]);
    refuses(&[("$RV_[GJ NAME] + 1", "\"LOAD\" is not a number")]);
}

#[test]
fn decimals_are_exact() {
    gives(&[
        ("2000.10 * (1 - 0.07)", "1860.0930"),
        ("1.0 / 3", "0.3333333333"),
        ("10 / 4", "2.5"),
        ("9223372036854775807 + 1.0", "9223372036854775808.0"),
        ("99999999999999999999999999999999999999 > 0.5", "1"),
        ("(2.0 / 3) * (2.0 / 3) * (2.0 / 3) * 1000000000000", "296296296340.7407000000000000"),
    ]);
    assert_eq!(assigned("9007199254740993 / 1", Some("bigint")).unwrap(), "9007199254740993");
    assert_eq!(assigned("1 / 3", Some("decimal(22,20)")).unwrap(), "0.33333333333333333333");
    assert_eq!(assigned("-1.005", Some("decimal(3,2)")).unwrap(), "-1.01");
    assert_eq!(assigned("'1.15' * '0.5'", Some("decimal(3,2)")).unwrap(), "0.58");
}

#[test]
fn no_value_is_made_up() {
    refuses(&[
        ("9223372036854775807 + 1", "too large"),
        ("99999999999999999999999999999999999999 * 10", "too large"),
        ("5 / (2 - 2)", "5 / 0 is a division by zero"),
        ("Mod(5, 0.0)", "division by zero"),
        ("1e308 * 10", "too large"),
        ("Sqrt(-1)", "Sqrt(-1) is undefined"),
    ]);
    assert!(assigned("127 + 1", Some("tinyint")).unwrap_err().contains("128"));
    assert!(assigned("'ab' : 'cd'", Some("char(3)")).unwrap_err().contains("abcd"));
}

#[test]
fn only_the_branch_taken_can_fail() {
    gives(&[
        ("If 0 Then 1 / 0 Else 2", "2"),
        ("0 And 1 / 0", "0"),
        ("1 Or 1 / 0", "1"),
        ("NullToValue(4, 1 / 0)", "4"),
    ]);
}

#[test]
fn null_is_neither_true_nor_false() {
    gives(&[
        ("SetNull() Or 1", "1"),
        ("SetNull() Or 0", "NULL"),
        ("SetNull() And 0", "0"),
        ("SetNull() And 1", "NULL"),
        ("Not(SetNull())", "NULL"),
        ("If 1 < @NULL Then 'a' Else 'b'", "b"),
    ]);
}

#[test]
fn mistakes_are_marked() {
    let marked = |text: &'static str| {
        let error = Expression::parse(text).map_or_else(|e| e, |e| e.mistakes().remove(0));
        (&text[error.span.clone()], error.to_string())
    };
    assert_eq!(marked("1 + 'é").0, "'é");
    assert_eq!(marked("a b").0, "b");
    assert!(marked("If a Then b").1.contains("`Else`"));
    assert_eq!(
        marked("x : Flor(x)"),
        ("Flor", "there is no function `Flor`; did you mean `Floor`?".into())
    );
    assert!(marked("Mod(1)").1.contains("it is Mod(a number, b number)"));
    assert_eq!(marked("SetBit(1, '0', 1)").0, "'0'");
}

#[test]
fn names_are_listed_as_spelled() {
    let parsed =
        Expression::parse("SET.A # $B : in.`a b` : $RVx_[CUSTOM1] : @FM : #@PATH#").unwrap();
    let names: Vec<_> = parsed.names().iter().map(|name| name.text.as_str()).collect();
    assert_eq!(names, ["SET.A", "$B", "in.a b", "$RVx_[CUSTOM1]", "@PATH"]);
    assert_eq!(parsed.names()[1].span, 8..10);
}

#[test]
fn long_expressions_work_and_deep_ones_are_refused() {
    let nested = |depth| format!("{}1 / 0{}", "Abs(".repeat(depth), ")".repeat(depth));
    refuses(&[
        (&nested(198), "division by zero"),
        (&nested(100_000), "nested more than 200"),
        (&format!("1 / 0{}", " + 1".repeat(990)), "division by zero"),
        (&format!("1{}", " + 1".repeat(100_000)), "more than 1000"),
    ]);
    gives(&[
        (&format!("{}7", "If 0 Then 1 Else ".repeat(5000)), "7"),
        (&format!("{}1", "0 Or ".repeat(5000)), "1"),
    ]);
}
