//! Functions at their edges. Their usual cases are the reference's examples.

use super::{Fixed, assigned, gives, refuses};
use crate::Expression;

#[test]
fn positions_count_characters_and_stop_at_the_ends() {
    gives(&[
        ("'Zoë Ångström'[3,3]", "ë Å"),
        ("'Ångström'[2]", "öm"),
        ("Left('ab', -1) : Right('ab', 0) : Right('ë', 9) : 'ab'[5,1] : 'ab'[0,1]", "ëa"),
        ("Left('abcde', Len('abcde') / 2)", "ab"),
        ("Index('ëëa', 'a', 1) : Index('aaa', 'aa', 2) : Index('a', 'a', 0)", "320"),
        ("'a·b·c'['·', 2, 1] : Field('a,b', ',', 3) : Field('a,b', ',', 0)", "ba"),
        ("UpCase('straße')", "STRAßE"),
        ("Trim('a' : Char(9) : ' b ') : Trim('..a..b.', '.') : Trim(' a ', '', 'E')", "a ba.b a"),
        ("FieldStore('a', '/', 3, 2, 'x')", "a//x/"),
        (
            "FieldStore('a/b/c', '/', 2, 0, 'x/y') : ' ' : FieldStore('a/b/c', '/', 1, -2, 'x')",
            "a/x/y/b/c x/c",
        ),
        ("Soundex('Tymczak') : Soundex('Pfister') : Soundex('Lee')", "T522P236L000"),
    ]);
}

#[test]
fn a_commands_lines_are_its_fields() {
    gives(&[
        ("DCount(ls.$CommandOutput, @FM)", "2"),
        ("ls.$CommandOutput<2>", "y.csv"),
        ("ls.$CommandOutput<1>='x.csv'", "1"),
        ("Field(ls.$CommandOutput, Char(10), 1)", "x.csv"),
        ("Max(a.$ReturnValue<4, 2>1)", "1"),
    ]);
}

#[test]
fn dates_keep_to_the_calendar() {
    gives(&[
        ("DateOffsetByComponents('2024-02-29', 1, 0, 0)", "2025-02-28"),
        ("DateOffsetByComponents('2024-01-31', 0, -2, 1)", "2023-12-01"),
        ("NthWeekdayFromDate('2024-03-31', 'Sun', -2)", "2024-03-24"),
        ("YearFromDate(CurrentTimestamp())", "2024"),
        ("StringToTime('14:30:10.000', '%hh:%nn:%ss')", "14:30:10"),
        ("CurrentDate() > '2024-03-04' And CurrentTimestamp() > CurrentDate()", "1"),
        ("NullToValue(MakeNull(CurrentDate(), '2024-03-05'), '9999-12-31')", "9999-12-31"),
        ("ConvertTimeZone(2024, 10, 27, 2, 30, 0, 'Europe/Berlin', 'UTC')", "2024-10-27 00:30:00"),
    ]);
    refuses(&[
        ("DateFromComponents(2023, 2, 29)", "DateFromComponents(2023, 2, 29) is no date"),
        ("DateOffsetByDays('9999-12-31', 1)", "is no date"),
        ("StringToDate('31/04/2024', '%dd/%mm/%yyyy')", "\"31/04/2024\" is not a date"),
        ("CurrentDate() + 1", "DateOffsetByDays"),
        ("ConvertTimeZone(2024, 3, 31, 2, 30, 0, 'Europe/Berlin', 'UTC')", "skip"),
        ("ConvertTimeZone(2024, 1, 1, 0, 0, 0, 'Mars', 'UTC')", "not a time zone"),
    ]);
}

#[test]
fn decimals_take_the_scale_of_their_target() {
    let into = |text, ty| assigned(text, Some(ty)).unwrap();
    assert_eq!(
        into("If 1 Then StringToDecimal('-2.561', 'floor') Else 0", "decimal(5,2)"),
        "-2.57"
    );
    assert_eq!(into("DateToDecimal('2024-03-05')", "decimal(8,2)"), "202403.05");
    assert_eq!(into("'00042'", "tinyint"), "42");
    gives(&[
        ("DecimalToDate(20240305.00)", "2024-03-05"),
        ("DecimalToString(StrToDecimalOrNull('12.5', 6, 2))", " 0012.50"),
        ("Fix(1250, -2) : Fix(-2.59, 1, 1)", "1300-2.5"),
        (
            "IsValid('decimal[4,2]', '100') : IsValid('uint8', '255') : IsValid('string[2]', 'abc')",
            "010",
        ),
    ]);
}

#[test]
fn conversion_codes_go_both_ways() {
    for (internal, code, external) in [
        ("20519", "D", "05 MAR 2024"),
        ("20519", "D2/", "03/05/24"),
        ("20519", "D4.E", "05.03.2024"),
        ("20519", "DYMD[4\"\",2\"\",2]", "20240305"),
        ("20519", "D DMY[Z,A,4]L", "5 March 2024"),
        ("-1", "D-YJ", "1967-364"),
        ("52215", "MTHS", "02:30:15pm"),
        ("-123456", "MD2,$C", "$1,234.56CR"),
        ("5", "MD3", "0.005"),
        ("255", "MB", "11111111"),
        ("ë", "MX0C", "C3AB"),
    ] {
        gives(&[
            (&format!("Oconv('{internal}', '{code}')"), external),
            (&format!("Iconv('{external}', '{code}')"), internal),
        ]);
    }
    gives(&[
        (
            "Oconv(@DATE, 'DWA') : Oconv(@DATE, 'DQ') : Oconv('soon', 'D') : Status()",
            "TUESDAY1soon1",
        ),
        ("Oconv(Iconv('2024-03-01', 'D') - 1, 'D-YMD[4,2,2]')", "2024-02-29"),
        ("Oconv('mr. li', 'MCT') : Oconv('a*b*c', 'G1*1') : Oconv('(01) 2', 'MCN')", "Mr. Lib012"),
        (
            "Fmt(42, 'R%5') : Fmt('ab', '4.L') : Fmt(7, \"3'0'R\") : Fmt('abc', 'L#2')",
            "00042ab..007ab",
        ),
    ]);
    refuses(&[("Oconv(1, 'Q9')", "not a conversion code"), ("Status()", "before it")]);
}

#[test]
fn patterns_take_no_longer_than_the_text_needs() {
    gives(&[
        ("'a12' Matches '1A0N' : @VM : '3N'", "1"),
        ("'a12' Matches '~1N2-3N'", "1"),
        ("MatchField('2024-03', \"0X'-'0X\", 3)", "03"),
        ("Str('a', 20000) Matches Str('0X0A', 10) : '1N'", "0"),
    ]);
}

#[test]
fn a_result_past_the_limit_is_refused_at_once() {
    refuses(&[
        ("Space(9000000000000)", "16 MiB"),
        ("Str('ab', 9000000)", "16 MiB"),
        ("Change(Space(100000), ' ', Space(100000))", "16 MiB"),
        ("FieldStore('', ',', 9000000000000, 1, 'x')", "16 MiB"),
    ]);
}

#[test]
fn only_the_branch_taken_has_effects() {
    let (world, text) =
        (Fixed::default(), "If @DATE Then PrintWarning('a') Else PrintWarning('b')");
    Expression::parse(text).unwrap().evaluate_in(&world, None).unwrap();
    let failing = Expression::parse("If 1 / 0 Then 'c' Else PrintWarning('d')").unwrap();
    assert!(failing.evaluate_in(&world, None).is_err());
    assert_eq!(*world.log.borrow(), ["a"]);
}
