//! One object of the cluster.

use std::borrow::Cow;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use doorward_object::json::{Document, Json};

/// An object found in cluster state. Clones share its text.
#[derive(Clone, Debug)]
pub struct StoredObject {
    pub(super) document: Arc<Document<'static>>,
    pub(super) _guard: Option<Arc<dyn Debug + Send + Sync + RefUnwindSafe>>,
}

impl StoredObject {
    /// The whole object. Nothing has checked its shape.
    pub fn json(&self) -> Json<'_> {
        self.document.root()
    }

    /// The object's name.
    pub fn name(&self) -> Cow<'_, str> {
        self.json().find_str(&["metadata", "name"]).unwrap_or_default()
    }

    /// The object's namespace, or `""`.
    pub fn namespace(&self) -> Cow<'_, str> {
        self.json().find_str(&["metadata", "namespace"]).unwrap_or_default()
    }
}

#[doc(hidden)]
impl StoredObject {
    pub fn new(document: Document<'static>) -> Self {
        Self { document: Arc::new(document), _guard: None }
    }

    /// Keeps a copy of `object`.
    pub fn copy_of(object: Json<'_>) -> Self {
        Self::new(object.to_document())
    }

    /// Keeps `guard` until the last clone is dropped, so that a source can count what is in use.
    #[must_use]
    pub fn holding(self, guard: Arc<dyn Debug + Send + Sync + RefUnwindSafe>) -> Self {
        Self { _guard: Some(guard), ..self }
    }

    /// The memory that the object and its clones take together.
    pub fn memory_bytes(&self) -> usize {
        /// An estimate for the headers of the object's allocations and for its entry in a map.
        const OVERHEAD: usize = 256;
        self.document.memory_bytes() + OVERHEAD
    }
}
