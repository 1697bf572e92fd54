//! A number of pods, given as a count or as a percentage.

use super::Check;
use crate::field::Field;
use crate::text;

/// The count or the percentage, or `None` if it is not valid.
pub(super) struct Portion(Option<u64>);

impl Portion {
    /// Reads the field, and reports a negative count or a malformed percentage.
    pub(super) fn read(field: Field<'_>) -> Self {
        Self::up_to(field, u64::MAX)
    }

    /// Like `read`, for a portion that cannot be more than 100%.
    pub(super) fn of_whole(field: Field<'_>) -> Self {
        Self::up_to(field, 100)
    }

    fn up_to(field: Field<'_>, most_percent: u64) -> Self {
        let Some(given) = field.json().and_then(|json| json.as_str()) else {
            Check::NOT_NEGATIVE.apply(field);
            return Self(field.as_i64().unwrap_or(0).try_into().ok());
        };
        let is_digits =
            |digits: &&str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        let percent = given
            .strip_suffix('%')
            .filter(is_digits)
            .map(|digits| digits.parse().unwrap_or(u64::MAX));
        match percent {
            None => field.invalid(format_args!(
                "{} must be a percentage such as 25%, or a number without quotes",
                text::quoted(&given)
            )),
            Some(percent) if percent > most_percent => field.invalid("must be at most 100%"),
            Some(_) => {}
        }
        Self(percent)
    }

    pub(super) fn is_zero(&self) -> bool {
        self.0 == Some(0)
    }
}
