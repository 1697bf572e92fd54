//! Units, in which policies come and go.

use std::path::Path;
use std::sync::Arc;

use doorward_object::source::File;

/// Names a [`Unit`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnitId {
    /// A file, by its path.
    File(Arc<Path>),
    /// A ConfigMap, by its name.
    ConfigMap(Arc<str>),
}

/// A file or a ConfigMap. It comes into force whole or not at all.
#[derive(Debug, PartialEq, Eq)]
pub struct Unit {
    /// Which file or ConfigMap it is.
    pub id: UnitId,
    /// The texts that hold policy documents.
    pub files: Vec<File>,
}

impl From<File> for Unit {
    fn from(file: File) -> Self {
        Self { id: UnitId::File(file.path.as_path().into()), files: vec![file] }
    }
}
