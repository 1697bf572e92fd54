//! Named formats, as in `format.dns1123Label().validate(...)`.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_object::kubernetes::Form::{self, Like};
use doorward_object::kubernetes::names::{
    self, as_prefix, is_label, is_letter_label, is_subdomain,
};

use super::time::has_shape;
use super::{Function, Time, global, method, takes, url};
use crate::Value::{self, String};
use crate::cost::Cost;

pub struct Format {
    pub name: &'static str,
    /// The regex size that the API server assumes for this format when it prices `validate`.
    pub regex_size: usize,
    form: Form,
}

/// Defines the table of formats, and a `format.<name>` function for each.
macro_rules! formats {
    ($($name:literal, $regex_size:literal => $form:expr,)+) => {
        const FORMATS: &[Format] = &[$(Format { name: $name, regex_size: $regex_size, form: $form }),+];

        pub(super) const FUNCTIONS: &[Function] = &[
            global("format.named", &["string -> optional<Format>"], Cost::One, takes!(|_| [String(name)] => Value::optional(named(name)))),
            method("validate", &["Format, string -> optional<list<string>>"], Cost::Format, takes! { |_|
                [Value::Format(format), String(text)] => format.faults(text),
            }),
            $(global(concat!("format.", $name), &["-> Format"], Cost::One, takes!(|_| [] => named($name).unwrap_or_default()))),+
        ];
    };
}

formats! {
    "dns1123Label", 30 => names::LABEL,
    "dns1123Subdomain", 60 => names::SUBDOMAIN,
    "dns1035Label", 30 => Like("a DNS label that begins with a letter", is_letter_label),
    "dns1123LabelPrefix", 30 => Like("the beginning of a DNS label", |text| is_label(&as_prefix(text))),
    "dns1123SubdomainPrefix", 60 => Like("the beginning of a DNS name", |text| is_subdomain(&as_prefix(text))),
    "dns1035LabelPrefix", 30 => Like("the beginning of a DNS label, with a letter first", |text| is_letter_label(&as_prefix(text))),
    "qualifiedName", 60 => names::QUALIFIED_NAME,
    "labelValue", 40 => names::LABEL_VALUE,
    "uri", 1103 => Like("an absolute URL or path", url::is_url),
    "uuid", 70 => Like("a UUID", is_uuid),
    "byte", 84 => Like("base64", is_base64),
    "date", 71 => Like("a date such as 2027-03-01", |text| has_shape(text, "0000-00-00") && text.parse::<jiff::civil::Date>().is_ok()),
    "datetime", 71 => Like("a time such as 2027-03-01T12:00:00Z", |text| Time::parse(&text.to_uppercase()).is_some()),
}

/// Whether `text` has the format of this name, or `None` if there is no such format.
pub fn has_format(name: &str, text: &str) -> Option<bool> {
    FORMATS.iter().find(|format| format.name == name).map(|format| format.form.accepts(text))
}

fn named(name: &str) -> Option<Value<'static>> {
    FORMATS.iter().find(|format| format.name == name).map(Value::Format)
}

impl Format {
    /// Returns an optional list of error messages. The optional is empty if the text has this
    /// format.
    fn faults(&self, text: &str) -> Value<'static> {
        let fault = || vec![format!("must be {}", self.form.expected()).into()].into();
        Value::optional((!self.form.accepts(text)).then(fault))
    }
}

impl std::fmt::Debug for Format {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name)
    }
}

/// Whether the text is a UUID. Each dash may be left out.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
        let (digits, rest) = rest.split_at_checked(length)?;
        digits.bytes().all(|byte| byte.is_ascii_hexdigit()).then_some(rest)
    });
    rest == Some("")
}

/// Whether the text is base64. The unused bits after the last byte need not be zero.
fn is_base64(text: &str) -> bool {
    let decoded = BASE64_STANDARD.decode(text);
    !text.is_empty()
        && matches!(decoded, Ok(_) | Err(base64::DecodeError::InvalidLastSymbol { .. }))
}
