//! One object of the cluster.

use std::borrow::Cow;
use std::sync::Arc;

use crate::json::{Document, Json};

/// An object found in cluster state. Clones share its text.
#[derive(Clone, Debug)]
pub struct StoredObject {
    document: Arc<Document<'static>>,
    ordinal: usize,
}

impl StoredObject {
    /// Keeps a copy of `object`.
    #[doc(hidden)]
    pub fn copy_of(object: Json<'_>) -> Self {
        Self::new(object.to_document())
    }

    pub(crate) fn new(document: Document<'static>) -> Self {
        Self { document: Arc::new(document), ordinal: 0 }
    }

    /// The items of one page of a list.
    #[doc(hidden)]
    pub fn items_of(page: &Arc<Document<'static>>) -> impl Iterator<Item = Self> {
        let items = page.root().get("items").into_iter().flat_map(Json::items);
        items.map(|item| Self { document: Arc::clone(page), ordinal: item.ordinal() })
    }

    /// The whole object. Nothing has checked its shape.
    pub fn json(&self) -> Json<'_> {
        Json::at(&self.document, self.ordinal)
    }

    /// Its name.
    pub fn name(&self) -> Cow<'_, str> {
        self.json().find_str(&["metadata", "name"]).unwrap_or_default()
    }

    /// Its namespace, or `""`.
    pub fn namespace(&self) -> Cow<'_, str> {
        self.json().find_str(&["metadata", "namespace"]).unwrap_or_default()
    }
}
