//! The one loader, which decides for every caller whether a set of policies is valid.
//!
//! It does not stop at an error, and it rejects nothing itself. A start, the guard of ConfigMaps,
//! `lint` and `test` differ only in what they do with its diagnostics.

use std::io;
use std::sync::Arc;

use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, MAX_TREE_DEPTH};
use doorward_object::schema::{Kind, TypeName};
use doorward_object::source::{File, Object, SourceDocument};
use doorward_object::text::{Position, SourceError};

use crate::document::{Document, reporting_of};
use crate::format::{self, Format};
use crate::load::Load;
use crate::{
    Cache, DocumentInfo, LoadOptions, Loaded, Location, Role, Severity, SourceText, Unit, UnitId,
    is_for_loader,
};

/// Loads these units. It fails only if it cannot start a thread.
pub fn load<'u>(
    units: impl IntoIterator<Item = &'u Unit> + Send,
    options: LoadOptions<'_>,
    cache: &mut Cache,
) -> io::Result<Loaded> {
    load_with(options, cache, |loader| {
        for unit in units {
            loader.add_unit(unit);
        }
    })
}

/// Like [`load`], for a caller that has parsed the documents itself.
pub fn load_with(
    options: LoadOptions<'_>,
    cache: &mut Cache,
    add: impl FnOnce(&mut Loader<'_>) + Send,
) -> io::Result<Loaded> {
    doorward_cel::with_room_to_parse(|| {
        let mut loader = Loader { formats: format::formats(), load: Load::new(options, cache) };
        add(&mut loader);
        // The documents that were left unread would seem to be missing.
        if !loader.load.has_stopped() {
            for format in loader.formats {
                format.finish(&mut loader.load);
            }
        }
        loader.load.into_loaded()
    })
}

/// Hands each document to its format.
pub struct Loader<'a> {
    formats: Vec<Box<dyn Format>>,
    load: Load<'a>,
}

impl Loader<'_> {
    /// Adds all documents of a unit.
    pub fn add_unit(&mut self, unit: &Unit) {
        if let Some(key) = &unit.binary {
            self.load.report_text(
                &unit.id,
                Location::whole(key),
                Severity::Invalid,
                "it is not text in UTF-8",
            );
        }
        for file in &unit.files {
            if self.load.has_stopped() {
                return self.load.report_unread(&unit.id, Location::whole(&file.path));
            }
            self.add_file(unit, file);
        }
    }

    /// Says that all further documents were found in a cluster. Those get no warnings, and one that
    /// does not fit within the limits is left out by itself.
    pub(crate) fn begin_found(&mut self) {
        self.load.is_finding = true;
    }

    /// Whether a document of this unit is worth reading.
    pub(crate) fn has_room_for(&self, unit: &UnitId) -> bool {
        !self.load.has_stopped()
            && unit.tenant().is_none_or(|tenant| self.load.tenants.has_room(tenant))
    }

    fn add_file(&mut self, unit: &Unit, file: &File) {
        let mut text = SourceText::new(unit.id.clone(), &file.path, &file.text, Position::START);
        let mut has_object = false;
        let read = file.each_object(|source, object| {
            has_object = true;
            let is_passed_over = unit.holds_config_maps && is_other_manifest(object.type_name());
            if !is_passed_over && !self.load.has_stopped() {
                self.add(&mut text, source, object);
            }
            Ok(())
        });
        match read {
            Err(SourceError { offset, problem }) => {
                self.load.report_text(
                    &unit.id,
                    text.locate(offset..offset),
                    Severity::Invalid,
                    problem,
                );
            }
            Ok(()) if !has_object && matches!(unit.id, UnitId::File(_)) => {
                let location = Location::whole(&file.path);
                self.load.report_text(
                    &unit.id,
                    location,
                    Severity::Warning,
                    "the file holds no policy",
                );
            }
            Ok(()) => {}
        }
    }

    /// Adds one object of `source`, which was parsed from `text`.
    pub fn add(
        &mut self,
        text: &mut SourceText<'_>,
        source: &SourceDocument,
        object: &Object<'_>,
    ) -> Arc<DocumentInfo> {
        let found = format::find(&self.formats, object.type_name());
        let name = format::name_of(object.json);
        let is_found = self.load.is_finding;
        let info = self.load.begin_document(|index| DocumentInfo {
            index,
            unit: text.unit.clone(),
            location: text.locate(source.span_of(object.json)),
            kind: object.kind.to_string(),
            full_name: match found {
                Some((format, pattern)) => self.formats[format].full_name(object, pattern),
                None => name.clone(),
            },
            name,
            pattern: found.map(|(_, pattern)| pattern),
            is_found,
            reporting: reporting_of(object.json),
        });
        match found {
            None => {
                let problem = format::unknown_type(&self.formats, object.type_name());
                self.load.note(
                    Severity::Invalid,
                    Fault::new(FaultKind::NotSupported, ["kind"], problem),
                );
            }
            Some(_) if object.json.is_deeper_than(MAX_TREE_DEPTH) => {
                let problem = format_args!("nested over {MAX_TREE_DEPTH} deep");
                self.load.note(
                    info.own_limit(),
                    Fault::new(FaultKind::Invalid, FieldPath::root(), problem),
                );
            }
            Some((format, pattern)) => match pattern.role {
                Role::Refused(advice) => {
                    let problem =
                        format_args!("Doorward does not run the kind {}; {advice}", object.kind);
                    self.load.note(
                        Severity::Unsupported,
                        Fault::new(FaultKind::Refused, ["kind"], problem),
                    );
                }
                _ => {
                    let document = Document { json: object.json, pattern, info: Arc::clone(&info) };
                    self.formats[format].add(&document, &mut self.load);
                }
            },
        }
        self.load.end_document(&info, text, source, object.json);
        info
    }
}

/// Whether a cluster would take an object of this type for something that is no policy. A misspelt
/// `ConfigMap` is not among those, since passing over it would drop its policies.
fn is_other_manifest(of: TypeName<'_>) -> bool {
    !is_for_loader(of) && (!of.group.is_empty() || Kind::built_in(of).is_some())
}
