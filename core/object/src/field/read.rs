//! Reading an object, with the path kept for every fault.

use std::borrow::Cow;
use std::fmt::Display;

use super::Cause;
use super::fault::{Fault, FaultKind};
use super::report::{Report, Trail};
use crate::json::{FieldPath, Json, JsonKind, Step};
use crate::text;

/// A place in the object under review, whether or not it holds a value.
///
/// As in Kubernetes, `null` is the same as absent. Reading a value as the wrong type reports one
/// fault at its path and then finds nothing; no further fault is reported at or below it.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    value: Option<Json<'a>>,
    trail: Trail,
    /// Whether the field lies below a value of the wrong type, so that its faults are not reported.
    muted: bool,
    report: &'a Report,
}

impl<'a> Field<'a> {
    /// A field of this structure.
    pub fn get(self, name: &'static str) -> Self {
        let value = self.of_kind(JsonKind::Object).and_then(|object| object.get(name));
        self.child(value, Step::Member(name.into()))
    }

    /// An entry of this map.
    pub fn key(self, key: impl Into<Cow<'static, str>>) -> Self {
        let key = key.into();
        let value = self.of_kind(JsonKind::Object).and_then(|map| map.get(&key));
        self.child(value, Step::Key(key))
    }

    /// Like `key`, for an entry that the map is known not to have. It skips the search.
    pub(crate) fn absent_key(self, key: &str) -> Self {
        self.child(None, Step::Key(key.to_owned().into()))
    }

    /// The items of this list.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = self.of_kind(JsonKind::List).into_iter().flat_map(Json::items);
        items.enumerate().map(move |(index, item)| self.child(Some(item), Step::Index(index)))
    }

    /// The entries of this map.
    pub fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let members = self.of_kind(JsonKind::Object).into_iter().flat_map(Json::members);
        members.map(move |(key, value)| {
            let step = Step::Key(key.to_string().into());
            (key, self.child(Some(value), step))
        })
    }

    /// Whether the value is present and not `null`.
    pub fn is_set(self) -> bool {
        self.value.is_some_and(|value| !value.is_null())
    }

    /// Returns this field if it is set.
    pub fn if_set(self) -> Option<Self> {
        self.is_set().then_some(self)
    }

    /// Returns this field if it holds an object. A value of any other type is reported as a fault.
    pub fn if_object(self) -> Option<Self> {
        self.of_kind(JsonKind::Object).map(|_| self)
    }

    /// The string, if it is set.
    pub fn as_str(self) -> Option<Cow<'a, str>> {
        self.of_kind(JsonKind::String)?.as_str()
    }

    /// The string, or `""`.
    pub fn text(self) -> Cow<'a, str> {
        self.as_str().unwrap_or_default()
    }

    /// The integer, if it is set.
    pub fn as_i64(self) -> Option<i64> {
        self.read("an integer", Json::as_i64)
    }

    /// The boolean, if it is set.
    pub fn as_bool(self) -> Option<bool> {
        self.read(JsonKind::Bool, Json::as_bool)
    }

    /// Whether the value is `true`.
    pub fn is_true(self) -> bool {
        self.as_bool() == Some(true)
    }

    /// The JSON value of this field, even if it is `null`.
    pub fn json(self) -> Option<Json<'a>> {
        self.value
    }

    /// The path from the root of the object to this field.
    pub fn path(self) -> FieldPath {
        self.report.path(self.trail)
    }

    /// Reports a fault here, and lets the policy go on to find more.
    pub fn fault(self, kind: FaultKind, message: impl Display) {
        self.fault_with(kind, Cause::Unspecified, message);
    }

    /// Reports that the value breaks a rule.
    pub fn invalid(self, message: impl Display) {
        self.fault(FaultKind::Invalid, message);
    }

    /// Adds a warning about this field, whatever the verdict. The text must make sense by itself,
    /// because kubectl shows no path with a warning.
    pub fn warn(self, warning: impl Display) {
        self.report.findings.borrow_mut().warn(warning, self.path());
    }

    fn is_muted(self) -> bool {
        self.muted || self.value.is_some_and(|value| self.report.is_mistyped(value))
    }

    #[inline]
    pub(crate) fn child(self, value: Option<Json<'a>>, step: Step) -> Self {
        let muted = value.is_none() && self.is_muted();
        Self { value, trail: self.report.extend(self.trail, step), muted, report: self.report }
    }
}

/// Describes a value of the wrong type without quoting it, because it may be a secret.
pub fn shown(value: Json<'_>) -> String {
    match value.kind() {
        JsonKind::Number if value.raw().contains(['.', 'e', 'E']) => "a decimal number".to_owned(),
        JsonKind::Number if value.as_i64().is_none() => "a number beyond 64 bits".to_owned(),
        kind => kind.to_string(),
    }
}

impl From<Field<'_>> for FieldPath {
    fn from(field: Field<'_>) -> Self {
        field.path()
    }
}

impl std::fmt::Debug for Field<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Field({})", self.path())
    }
}

#[doc(hidden)]
impl<'a> Field<'a> {
    pub fn new(value: Json<'a>, trail: Trail, report: &'a Report) -> Self {
        Self { value: Some(value), trail, muted: false, report }
    }

    /// Runs `read` on a value that is not under review. Returns `None` if `read` finds any fault.
    pub fn read_apart<T>(value: Json<'_>, read: impl FnOnce(Field<'_>) -> T) -> Option<T> {
        let (result, faults) = Self::faults_of(value, read);
        faults.is_empty().then_some(result)
    }

    /// A member of this object, where it is not known whether that is a structure or a map.
    pub fn named(self, name: &str) -> Self {
        let value = self.of_kind(JsonKind::Object).and_then(|object| object.get(name));
        self.child(value, Step::named(name.to_owned()))
    }

    /// The members of this object, where it is not known whether that is a structure or a map.
    pub fn members(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let members = self.of_kind(JsonKind::Object).into_iter().flat_map(Json::members);
        members.map(move |(name, value)| (name.clone(), self.member(name.into_owned(), value)))
    }

    /// Like `named`, for a member whose value has been found already.
    pub fn member(self, name: impl Into<Cow<'static, str>>, value: Json<'a>) -> Self {
        self.child(Some(value), Step::named(name))
    }

    /// Converts the value if it is set. If the conversion fails, this reports that the value is not
    /// of the `expected` type.
    pub fn read<T>(
        self,
        expected: impl Display,
        convert: impl FnOnce(Json<'a>) -> Option<T>,
    ) -> Option<T> {
        let value = self.value.filter(|value| !value.is_null())?;
        let converted = convert(value);
        if converted.is_none() {
            self.report_mistyped(value, &expected);
        }
        converted
    }

    /// Returns the value if it is set and has this type. A value of any other type is reported as a
    /// fault.
    #[inline]
    pub fn of_kind(self, kind: JsonKind) -> Option<Json<'a>> {
        let value = self.value.filter(|value| !value.is_null())?;
        if value.kind() != kind {
            self.report_mistyped(value, &kind);
            return None;
        }
        Some(value)
    }

    #[cold]
    fn report_mistyped(self, value: Json<'_>, expected: &dyn Display) {
        self.fault(FaultKind::Unreadable, format_args!("must be {expected}, not {}", shown(value)));
        self.report.mark_mistyped(value);
    }

    /// Runs `read` on a value that is not under review. Returns its result and the faults that it
    /// found.
    pub fn faults_of<T>(value: Json<'_>, read: impl FnOnce(Field<'_>) -> T) -> (T, Vec<Fault>) {
        let report = Report::default();
        (read(Field::new(value, Trail::ROOT, &report)), report.findings.take().faults)
    }

    /// Like `faults_of`, with a last fault that counts those beyond the limit on listed ones.
    pub fn all_faults_of(value: Json<'_>, check: impl FnOnce(Field<'_>)) -> Vec<Fault> {
        let report = Report::for_whole_object();
        check(Field::new(value, Trail::ROOT, &report));
        let mut findings = report.findings.take();
        if let count @ 1.. = findings.unlisted_faults {
            let rest = format_args!("{count} more left out");
            findings.faults.push(Fault::new(FaultKind::Invalid, FieldPath::root(), rest));
        }
        findings.faults
    }

    /// Like [`Self::fault`], with a cause.
    pub fn fault_with(self, kind: FaultKind, cause: Cause, message: impl Display) {
        if !self.is_muted() {
            let fault = || Fault::new(kind, self.path(), message).with_cause(cause);
            self.report.findings.borrow_mut().add(kind, fault);
        }
    }

    /// Reports that this field is missing.
    pub fn report_missing(self) {
        self.fault_with(FaultKind::Required, Cause::Missing, "is required");
    }

    /// Reports that the schema has no such field.
    pub fn report_unknown(self, message: impl Display) {
        self.fault_with(FaultKind::Forbidden, Cause::UnknownField, message);
    }

    /// Reports each member of this structure whose name is not in `known`.
    pub fn allow_only(self, known: &[&str]) -> Self {
        for (name, value) in self.of_kind(JsonKind::Object).into_iter().flat_map(Json::members) {
            if !known.contains(&&*name) {
                let problem = text::unknown("field", &name, known.iter().copied());
                let member = self.child(Some(value), Step::Member(name.into_owned().into()));
                member.report_unknown(problem);
            }
        }
        self
    }
}
