//! Reading an annotation's value: lenient about the case of names, strict about types.

use std::borrow::Cow;

use doorward_object::field::shown;
use doorward_object::json::{Json, JsonKind};

/// A value of the wrong type.
pub(super) struct Misread<'a> {
    pub value: Json<'a>,
    pub problem: String,
}

pub(super) type Read<'a, T> = Result<T, Misread<'a>>;

/// Reads values and collects unknown member names. Every method treats an absent value or `null` as
/// the empty value of its type.
#[derive(Default)]
pub(super) struct Reader<'a> {
    pub unknown: Vec<Cow<'a, str>>,
}

impl<'a> Reader<'a> {
    /// Returns the members called `names`, in the order of `names`. Case is ignored.
    pub(super) fn members<const N: usize>(
        &mut self,
        object: Option<Json<'a>>,
        names: [&str; N],
    ) -> Read<'a, [Option<Json<'a>>; N]> {
        let mut found = [None; N];
        for (name, value) in of_kind(object, JsonKind::Object)?.into_iter().flat_map(Json::members)
        {
            match names.iter().position(|known| known.eq_ignore_ascii_case(&name)) {
                Some(place) => found[place] = Some(value).filter(|value| !value.is_null()),
                None => self.unknown.push(name),
            }
        }
        Ok(found)
    }

    pub(super) fn list<T>(
        &mut self,
        list: Option<Json<'a>>,
        mut read: impl FnMut(&mut Self, Option<Json<'a>>) -> Read<'a, T>,
    ) -> Read<'a, Vec<T>> {
        let items = of_kind(list, JsonKind::List)?.into_iter().flat_map(Json::items);
        items.map(|item| read(self, Some(item))).collect()
    }

    pub(super) fn strings(&mut self, list: Option<Json<'a>>) -> Read<'a, Vec<Cow<'a, str>>> {
        self.list(list, |_, item| string(item))
    }
}

pub(super) fn string(value: Option<Json<'_>>) -> Read<'_, Cow<'_, str>> {
    Ok(of_kind(value, JsonKind::String)?.and_then(Json::as_str).unwrap_or_default())
}

pub(super) fn int32(value: Option<Json<'_>>) -> Read<'_, i32> {
    let Some(value) = value else { return Ok(0) };
    match value.as_i64().map(i32::try_from) {
        Some(Ok(number)) => Ok(number),
        Some(Err(_)) => {
            Err(Misread { value, problem: "the number does not fit 32 bits".to_owned() })
        }
        None => Err(misread(value, "an integer")),
    }
}

pub(super) fn of_kind(value: Option<Json<'_>>, kind: JsonKind) -> Read<'_, Option<Json<'_>>> {
    match value.filter(|value| !value.is_null()) {
        Some(value) if value.kind() != kind => Err(misread(value, kind)),
        value => Ok(value),
    }
}

fn misread(value: Json<'_>, expected: impl std::fmt::Display) -> Misread<'_> {
    Misread { value, problem: format!("expected {expected}, found {}", shown(value)) }
}
