//! The dialects of CEL. They differ only in the names that an expression may use.

use doorward_object::text;

use super::library::{self, Function, kyverno};
use super::loops;
use super::node::Input;

/// Extensions of CEL that Kubernetes does not offer.
const ABSENT_NAMESPACES: [&str; 3] = ["cel", "math", "base64"];

/// What other languages call some of CEL's functions.
const FOREIGN_NAMES: [(&[&str], &str); 6] = [
    (&["len", "length", "count"], "size"),
    (&["any", "some"], "exists"),
    (&["every"], "all"),
    (&["includes"], "contains"),
    (&["lower", "toLower", "toLowerCase"], "lowerAscii"),
    (&["upper", "toUpper", "toUpperCase"], "upperAscii"),
];

/// The names and functions that an engine gives its expressions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// Those of the API server, which Gatekeeper uses too.
    #[default]
    Kubernetes,
    /// That of Kubernetes, with Kyverno's functions, its input `exceptions`, and the objects in
    /// `request`.
    Kyverno,
}

impl Dialect {
    /// The functions that the dialect has beyond those of Kubernetes.
    pub(super) fn additions(self) -> impl Iterator<Item = &'static Function> {
        let tables = if self == Self::Kyverno { kyverno::TABLES } else { &[] };
        tables.iter().copied().flatten()
    }

    fn functions(self) -> impl Iterator<Item = &'static Function> {
        library::with_releases().map(|(function, _)| function).chain(self.additions())
    }

    pub(super) fn inputs(self) -> impl Iterator<Item = (&'static str, Input)> {
        let exists =
            move |(_, input): &(_, Input)| *input != Input::Exceptions || self == Self::Kyverno;
        Input::NAMED.into_iter().filter(exists)
    }

    /// The fields of `request` that hold its objects. Kubernetes leaves them out.
    pub(super) fn objects_of_request(self) -> &'static [(&'static str, Input)] {
        match self {
            Self::Kubernetes => &[],
            Self::Kyverno => &[("object", Input::SentObject), ("oldObject", Input::SentOldObject)],
        }
    }

    pub(super) fn has(self, name: &str) -> bool {
        self.functions().any(|function| function.name == name)
    }

    /// Whether `name` is the namespace of functions named `<name>.something`, even if Doorward has
    /// none of them.
    pub(super) fn is_namespace(self, name: &str) -> bool {
        let is_in = |function: &str| {
            function.split_once('.').is_some_and(|(namespace, _)| namespace == name)
        };
        ABSENT_NAMESPACES.contains(&name)
            || self.functions().any(|function| is_in(function.name))
            || self == Self::Kyverno && kyverno::NOT_RUN.iter().any(|(function, _)| is_in(function))
    }

    pub(super) fn overloads(
        self,
        name: &str,
        is_method: bool,
        arity: usize,
    ) -> Vec<&'static Function> {
        let fits = |function: &&Function| {
            function.name == name && function.is_method == is_method && function.takes(arity)
        };
        self.functions().filter(fits).collect()
    }

    /// For a function of the dialect that Doorward does not run, says so, and what to do instead.
    pub(super) fn refusal(self, name: &str) -> Option<String> {
        let is_meant =
            |known: &str| known == name || known.ends_with('.') && name.starts_with(known);
        let (_, advice) = kyverno::NOT_RUN
            .iter()
            .find(|(function, _)| self == Self::Kyverno && is_meant(function))?;
        Some(format!("Doorward does not run {name}, {advice}"))
    }

    /// Explains why no overload matches a call.
    pub(super) fn why_not(self, name: &str, is_method: bool, arguments: usize) -> String {
        if let Some(refusal) = self.refusal(name) {
            refusal
        } else if let Some((_, form)) = loops::FORMS.iter().find(|(known, _)| *known == name) {
            format!("{name} is a method that takes {form}")
        } else if self
            .functions()
            .any(|function| function.name == name && function.is_method == is_method)
        {
            format!("{name} does not take {arguments} argument(s)")
        } else if self.has(name) {
            let form = if is_method { format!("{name}(value)") } else { format!("value.{name}()") };
            format!("{name} is called as {form}")
        } else {
            let macros = loops::FORMS.map(|(name, _)| name);
            let lookups =
                if self == Self::Kyverno { &["resource.Get", "resource.List"][..] } else { &[] };
            let names = self
                .functions()
                .map(|function| function.name)
                .chain(macros)
                .chain(lookups.iter().copied());
            let meant = FOREIGN_NAMES.iter().find(|(foreign, _)| foreign.contains(&name));
            text::unknown(
                "function",
                name,
                meant.map_or_else(|| text::alike(name, names), |(_, meant)| vec![*meant]),
            )
        }
    }
}
