//! Durations as Go writes them.

/// One second, in nanoseconds.
pub const SECOND: i64 = 1_000_000_000;

/// Returns the nanoseconds of an optional sign, followed by numbers with the units h, m, s, ms, us
/// and ns.
pub fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut nanos = 0_i128;
    if rest == "0" || rest.is_empty() {
        return (rest == "0").then_some(0);
    }
    while !rest.is_empty() {
        let (number, after) = rest.split_at(rest.find(|c| !is_numeric(c))?);
        let unit;
        (unit, rest) = after.split_at(after.find(is_numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(18)];
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        nanos = nanos
            .checked_add(digits.checked_mul(unit.into())? / 10_i128.pow(fraction.len() as u32))?;
    }
    (if text.starts_with('-') { -nanos } else { nanos }).try_into().ok()
}

/// Writes nanoseconds as Go does, such as `1h0m0.5s` or `1.5ms`.
pub fn format(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let nanos = nanos.unsigned_abs();
    let decimal = |amount: u64, places: usize| {
        let unit = 10_u64.pow(places as u32);
        let text = format!("{}.{:0places$}", amount / unit, amount % unit);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let minute = 60 * SECOND.unsigned_abs();
    let minutes = nanos / minute;
    let seconds = decimal(nanos % minute, 9);
    match nanos {
        1..1000 => format!("{sign}{nanos}ns"),
        1000..1_000_000 => format!("{sign}{}µs", decimal(nanos, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(nanos, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}
