//! The user's cache folder, which keeps what was downloaded.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

/// Where the thing that `source` names is kept among others of its sort, unless the user has no home.
pub(crate) fn entry(sort: &str, source: &str) -> Option<PathBuf> {
    let folder = etcetera::choose_base_strategy().ok()?.cache_dir().join("doorward").join(sort);
    Some(folder.join(hex::encode(Sha256::digest(source))))
}
