//! Units, in which policies come and go, and the sources that yield them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use doorward_object::source::{File, FileError};

use crate::ObjectId;

/// Names a [`Unit`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum UnitId {
    /// A file, by its path.
    File(Arc<Path>),
    /// A ConfigMap, by its name.
    ConfigMap(Arc<str>),
    /// A policy object of a cluster.
    Object(Arc<ObjectId>),
}

impl UnitId {
    /// The policy object, if the unit is one.
    pub fn object(&self) -> Option<&ObjectId> {
        match self {
            Self::Object(id) => Some(id),
            Self::File(_) | Self::ConfigMap(_) => None,
        }
    }

    /// The namespace of a namespaced policy object.
    pub fn tenant(&self) -> Option<&str> {
        self.object()?.tenant()
    }
}

/// A file or a ConfigMap. It comes into force whole or not at all.
#[derive(Debug, PartialEq, Eq)]
pub struct Unit {
    /// Which file or ConfigMap it is.
    pub id: UnitId,
    /// The texts that hold policy documents.
    pub files: Vec<File>,
    /// The values of a ConfigMap that hold `policies.<name>` settings.
    pub settings: Vec<File>,
    /// A key in a ConfigMap's `binaryData`, where kubectl puts a file that is not UTF-8.
    pub(crate) binary: Option<PathBuf>,
    /// Whether this is a file that holds ConfigMaps of policies. Those are units of their own, and
    /// whatever else is deployed with them is passed over.
    pub(crate) holds_config_maps: bool,
}

impl From<File> for Unit {
    fn from(file: File) -> Self {
        let id = UnitId::File(file.path.as_path().into());
        Self { id, files: vec![file], settings: Vec::new(), binary: None, holds_config_maps: false }
    }
}

impl Unit {
    /// Whether any of its files has an object.
    pub fn has_document(&self) -> bool {
        let mut has_object = false;
        for file in &self.files {
            // The loader reports a file that cannot be read.
            let _ = file.each_object(|_, _| {
                has_object = true;
                Ok(())
            });
        }
        has_object
    }
}

/// What a [`PolicySource`] holds at one moment.
#[derive(Clone, Default)]
pub struct Units {
    /// The units. Of two that clash, the later one is at fault.
    pub units: Vec<Arc<Unit>>,
    /// What is odd about the source itself, such as a folder with no policy.
    pub warnings: Vec<String>,
    /// Whether the units stand for the ConfigMaps of a cluster, even if it has none.
    pub has_config_maps: bool,
}

impl Units {
    /// Returns these units followed by those of some ConfigMaps.
    pub fn with_config_maps(&self, config_maps: impl IntoIterator<Item = Arc<Unit>>) -> Self {
        let mut all = Self { has_config_maps: true, ..self.clone() };
        all.units.extend(config_maps);
        all
    }
}

/// A place from which policies come.
pub trait PolicySource {
    /// A number that changes whenever the units may have changed. It is cheap to get.
    fn generation(&self) -> u64;

    /// Reads the units.
    fn units(&self) -> Result<Units, FileError>;
}
