//! Wording that every error message shares.

/// The known name that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    let distance = |other: &str| strsim::osa_distance(&name, &other.to_lowercase());
    let best = known.into_iter().min_by_key(|other| distance(other))?;
    (distance(best) <= (name.chars().count() / 3).max(1)).then_some(best)
}

/// Help for an unknown name: the nearest known one, or else a list of them.
pub fn suggestion<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MOST_LISTED: usize = 20;
    let known: Vec<&str> = known.into_iter().collect();
    if let Some(best) = nearest(name, known.iter().copied()) {
        return format!("did you mean `{best}`?");
    }
    let listed: Vec<_> = known.iter().take(MOST_LISTED).map(|name| format!("`{name}`")).collect();
    match known.len() {
        0 => "there are none".into(),
        1 => format!("there is only {}", listed[0]),
        2..=MOST_LISTED => format!("there are {}", listed.join(", ")),
        all => format!("there are {} and {} more", listed.join(", "), all - MOST_LISTED),
    }
}

/// A value as a message shows it: in quotes, on one line, and cut short if long.
pub fn quoted(value: &str) -> String {
    const MOST_SHOWN: usize = 120;
    let mut shown = String::from('"');
    for character in value.chars().take(MOST_SHOWN) {
        if character.is_control() {
            shown.extend(character.escape_debug());
        } else {
            shown.push(character);
        }
    }
    shown + if value.chars().nth(MOST_SHOWN).is_some() { "…\"" } else { "\"" }
}
