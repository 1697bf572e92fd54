//! What the names of a module mean outside its variables: imports, rules and functions.

use std::collections::HashMap;

use super::Dialect;
use super::flat::Callee;
use crate::builtins;
use crate::code::{Code, DocumentKind, INVENTORY, LIB, Target};
use crate::load::{Load, Loaded, Span};
use crate::parse::Version;
use crate::parse::tree::{Module, Path};

/// Built-ins that only Rego v0 has.
const DEPRECATED: [&str; 11] = [
    "all",
    "any",
    "cast_array",
    "cast_boolean",
    "cast_null",
    "cast_object",
    "cast_set",
    "cast_string",
    "net.cidr_overlap",
    "re_match",
    "set_diff",
];

pub(super) struct Names<'m> {
    pub(super) load: &'m Load<'m>,
    pub(super) version: Version,
    dialect: Dialect,
    package: &'m [String],
    imports: HashMap<&'m str, &'m [String]>,
    /// The first names of the rules in the package, from all of its modules.
    rules: &'m [&'m str],
}

impl<'m> Names<'m> {
    /// `rules` must be sorted.
    pub(super) fn new(
        module: &'m Module<'_>,
        rules: &'m [&'m str],
        dialect: Dialect,
        load: &'m Load<'m>,
    ) -> Loaded<Self> {
        let mut imports = HashMap::new();
        for import in &module.imports {
            let is_path = matches!(&*import.path.names[0], "data" | "input");
            let repeats =
                is_path && imports.insert(&*import.alias, &import.path.names[..]).is_some();
            if repeats && module.version == Version::V1 {
                return Err(load.invalid(import.path.span, "this name is imported twice"));
            }
        }
        let package = &module.package.names;
        Ok(Self { load, version: module.version, dialect, package, imports, rules })
    }

    /// The whole path that a name stands for, which starts with `input` or `data`.
    pub(super) fn expand<'n>(&self, name: &'n str) -> Option<Vec<&'n str>>
    where
        'm: 'n,
    {
        if let Some(path) = self.imports.get(name) {
            return Some(path.iter().map(String::as_str).collect());
        }
        if self.rules.binary_search(&name).is_ok() {
            let package = self.package.iter().map(String::as_str);
            return Some(["data"].into_iter().chain(package).chain([name]).collect());
        }
        matches!(name, "input" | "data").then(|| vec![name])
    }

    /// Refuses a reference that a template may not make. `key` is the one after `name`, if it is a string.
    pub(super) fn check_reach(&self, name: &str, key: Option<&str>, span: Span) -> Loaded<()> {
        if self.dialect == Dialect::Template
            && name == "data"
            && !matches!(key, Some(LIB | INVENTORY))
        {
            return Err(self
                .load
                .invalid(span, "a template can read only `data.lib` and `data.inventory`"));
        }
        Ok(())
    }

    fn expand_path<'n>(&self, path: &'n Path) -> Loaded<Vec<&'n str>>
    where
        'm: 'n,
    {
        self.check_reach(&path.names[0], path.names.get(1).map(String::as_str), path.span)?;
        let mut names = self.expand(&path.names[0]).unwrap_or_else(|| vec![&path.names[0]]);
        names.extend(path.names[1..].iter().map(String::as_str));
        self.load.hold(names.iter().map(|name| 8 + name.len()).sum())?;
        Ok(names)
    }

    /// The function with this name, and the number of its parameters.
    pub(super) fn function(&self, path: &Path, code: &Code) -> Loaded<(Callee, usize)> {
        let names = self.expand_path(path)?;
        let written = path.names.join(".");
        if let ["data", below @ ..] = &names[..] {
            let (id, taken) = code.descend(below.iter().copied());
            let document = &code.documents[id];
            if taken == below.len()
                && matches!(document.kind, DocumentKind::Function | DocumentKind::Single)
            {
                return Ok((Callee::Function(id), document.parameters.len()));
            }
            return Err(self.load.invalid(path.span, format!("there is no function `{written}`")));
        }
        self.builtin(&names.join("."), path.span)
    }

    fn builtin(&self, name: &str, span: Span) -> Loaded<(Callee, usize)> {
        self.load.add_effort(20)?;
        if self.version == Version::V1 && DEPRECATED.contains(&name) {
            return Err(self.load.invalid(span, format!("Rego v1 no longer has `{name}`")));
        }
        let problem = match (name, builtins::find(name)) {
            ("walk", _) => return Ok((Callee::Walk, 1)),
            (_, Some(builtin)) => return Ok((Callee::Builtin(builtin), builtin.arity)),
            ("http.send" | "external_data", _) => {
                format!("`{name}` is not supported, since a policy cannot call other services")
            }
            _ => format!("the function `{name}` is unknown or not supported"),
        };
        Err(self.load.unsupported(span, problem))
    }

    /// What `with` replaces at this path.
    pub(super) fn target(&self, path: &Path, code: &Code) -> Loaded<Target> {
        let names = self.expand_path(path)?;
        let below = &names[1..];
        self.load.keep(below.iter().map(|name| 48 + name.len()).sum())?;
        let owned = below.iter().map(|name| (*name).to_owned()).collect();
        let (id, taken) = code.descend(below.iter().copied());
        let problem = match (names[0], code.documents[id].kind) {
            ("input", _) => return Ok(Target::Input(owned)),
            ("data", DocumentKind::Package) if taken == below.len() => "a whole package",
            ("data", DocumentKind::Package) => {
                if self.dialect == Dialect::General || below.len() == 1 {
                    return Ok(Target::Data(owned));
                }
                "a part of the inventory or of a lib"
            }
            ("data", DocumentKind::Function) => "a function",
            ("data", _) if taken == below.len() => return Ok(Target::Document(id)),
            ("data", _) => "a part of a rule's value",
            _ => "anything but `input` and `data`",
        };
        Err(self.load.unsupported(path.span, format!("`with` cannot replace {problem}")))
    }
}
