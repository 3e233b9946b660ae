//! The system variables and constants that are the same everywhere.

use crate::{Form, Name};

/// Each name, with the expression that it stands for.
pub const VARIABLES: [(&str, &str); 29] = [
    ("@TRUE", "1"),
    ("@FALSE", "0"),
    ("@NULL", "SetNull()"),
    ("@IM", "Char(255)"),
    ("@FM", "Char(254)"),
    ("@AM", "Char(254)"),
    ("@VM", "Char(253)"),
    ("@SM", "Char(252)"),
    ("@SVM", "Char(252)"),
    ("@TM", "Char(251)"),
    ("@DATE", "Date()"),
    ("@TIME", "Time()"),
    ("@YEAR4", "YearFromDate(CurrentDate())"),
    ("@YEAR", "DateToString(CurrentDate(), '%yy')"),
    ("@MONTH", "DateToString(CurrentDate(), '%mm')"),
    ("@DAY", "DateToString(CurrentDate(), '%dd')"),
    ("@PARTITIONNUM", "0"),
    ("@NUMPARTITIONS", "1"),
    ("DSJS.RUNNING", "0"),
    ("DSJS.RUNOK", "1"),
    ("DSJS.RUNWARN", "2"),
    ("DSJS.RUNFAILED", "3"),
    ("DSJS.VALOK", "11"),
    ("DSJS.VALWARN", "12"),
    ("DSJS.VALFAILED", "13"),
    ("DSJS.RESET", "21"),
    ("DSJS.CRASHED", "96"),
    ("DSJS.STOPPED", "97"),
    ("DSJS.NOTRUNNING", "99"),
];

pub fn find(name: &Name) -> Option<&'static str> {
    let found = VARIABLES.iter().find(|(known, _)| known.eq_ignore_ascii_case(&name.text));
    found.filter(|_| name.form != Form::Quoted).map(|(_, definition)| *definition)
}
