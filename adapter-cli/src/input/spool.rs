//! Holds the content of a pipe, so that it can be read more than once.

use std::io::{self, Cursor, Read, Seek, Write};

/// More than this goes into a temporary file, which has no name and which only its owner may read.
const BYTES_IN_MEMORY: u64 = 4 << 20;

pub(super) trait Replay: Read + Seek {}

impl<T: Read + Seek> Replay for T {}

pub(super) fn spool(mut pipe: impl Read) -> io::Result<Box<dyn Replay>> {
    let mut held = Vec::new();
    if io::copy(&mut pipe.by_ref().take(BYTES_IN_MEMORY), &mut held)? == BYTES_IN_MEMORY {
        // A container may have no folder that can be written.
        if let Ok(mut file) = tempfile::tempfile() {
            file.write_all(&held)?;
            io::copy(&mut pipe, &mut file)?;
            return Ok(Box::new(file));
        }
        pipe.read_to_end(&mut held)?;
    }
    Ok(Box::new(Cursor::new(held)))
}
