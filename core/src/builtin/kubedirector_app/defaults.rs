//! An app's `default*` fields, copied into its roles.

use doorward_object::field::{Edits, Fault, Field};
use doorward_object::kubernetes::Check::{self, Each, Text};

/// Each row holds a field of `spec`, the field of each role that inherits it, and the type of both.
pub(super) const INHERITED: [(&str, &str, Check); 5] = [
    ("defaultImageRepoTag", "imageRepoTag", Text),
    ("defaultConfigPackage", "configPackage", Check::ANY_OBJECT),
    ("defaultPersistDirs", "persistDirs", Each(&Text)),
    ("defaultEventList", "eventList", Each(&Text)),
    ("defaultMaxLogSizeDump", "maxLogSizeDump", Check::ANY_INT),
];

#[derive(Clone, Copy)]
pub(super) struct Defaults {
    pub max_log_size_dump: Option<u32>,
}

impl Defaults {
    /// Applies the defaults. An app with a value of the wrong type is left unchanged, so that
    /// validation reports it.
    pub(super) fn apply(self, edits: &mut Edits<'_>) -> Result<(), Fault> {
        edits.if_readable(|app, edits| self.inherit(app.get("spec"), edits))
    }

    fn inherit(self, spec: Field<'_>, edits: &mut Edits<'_>) -> Result<(), Fault> {
        for (name, member, check) in INHERITED {
            let default = spec.get(name);
            check.apply(default);
            for field in
                spec.get("roles").items().filter_map(Field::if_object).map(|role| role.get(member))
            {
                // A null package means "none", and is how a role opts out of the default.
                let is_package = member == "configPackage";
                if field.is_set() || is_package && field.json().is_some() {
                    continue;
                }
                match (default.if_set().and_then(Field::json), self.max_log_size_dump) {
                    (Some(value), _) => edits.set(field, value)?,
                    (None, Some(size)) if member == "maxLogSizeDump" => edits.set(field, size)?,
                    (None, _) if is_package => edits.set(field, ())?,
                    (None, _) => {}
                }
            }
            edits.remove(default)?;
        }
        Ok(())
    }
}
