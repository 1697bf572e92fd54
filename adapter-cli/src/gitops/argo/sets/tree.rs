//! Lists the folders and files that a pattern matches, without leaving the repository.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::{fs, io};

use super::glob::{Dialect, Glob, WILDCARDS};

/// The most names that the patterns of one set may be compared with. A matrix can repeat a search
/// of the whole repository for each of its entries.
pub(super) const MAX_NAMES: usize = 1_000_000;

/// Why a search failed. It holds no path, because a path may be made of a Secret's values.
pub(super) enum Refusal {
    Outside,
    TooManyNames,
    Unreadable(io::ErrorKind),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Unreadable(error.kind())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Entry {
    Folder,
    File,
    Link,
}

type Listing = BTreeMap<String, Entry>;

/// The working tree. Paths are relative to its top, which is the empty path.
pub(super) struct Tree<'a> {
    top: &'a Path,
    listings: RefCell<HashMap<String, Rc<Listing>>>,
    names_seen: Cell<usize>,
}

/// A pattern for folders, whose wildcards stay within a name.
pub(super) struct FolderPattern<'a>(Vec<(&'a str, Option<Glob>)>);

impl<'a> FolderPattern<'a> {
    pub fn new(pattern: &'a str) -> Self {
        Self(pattern.split('/').map(|name| (name, Glob::new(name, Dialect::Go))).collect())
    }

    pub fn matches(&self, path: &str) -> bool {
        let mut names = path.split('/');
        let all_match = self.0.iter().all(|(_, glob)| {
            glob.as_ref().zip(names.next()).is_some_and(|(glob, name)| glob.matches(name))
        });
        all_match && names.next().is_none()
    }
}

/// A pattern for files as `git ls-files` takes it: a file, a folder, or a glob across slashes.
pub(super) struct FilePattern {
    pattern: String,
    glob: Option<Glob>,
}

impl FilePattern {
    pub fn new(written: &str) -> Result<Self, Refusal> {
        let mut pattern = cleaned(written)?;
        if written.ends_with('/') && !pattern.is_empty() {
            pattern.push('/');
        }
        Ok(Self { glob: Glob::new(&pattern, Dialect::Git), pattern })
    }

    pub fn matches(&self, path: &str) -> bool {
        let is_folder = self.pattern.is_empty() || self.pattern.ends_with('/');
        let rest = path.strip_prefix(&self.pattern);
        rest.is_some_and(|rest| is_folder || rest.is_empty() || rest.starts_with('/'))
            || self.glob.as_ref().is_some_and(|glob| glob.matches(path))
    }
}

impl<'a> Tree<'a> {
    pub fn new(top: &'a Path) -> Self {
        Self { top, listings: RefCell::default(), names_seen: Cell::new(0) }
    }

    /// The matching folders that are neither hidden nor links.
    pub fn folders(&self, pattern: &str) -> Result<Vec<String>, Refusal> {
        cleaned(pattern)?;
        let mut level = vec![String::new()];
        for (written, glob) in FolderPattern::new(pattern).0 {
            let Some(glob) = glob else { return Ok(Vec::new()) };
            let mut next = Vec::new();
            for folder in &level {
                if written.contains(WILDCARDS) {
                    for (name, entry) in self.listing(folder)?.iter() {
                        self.count_names(1)?;
                        if *entry == Entry::Folder && !name.starts_with('.') && glob.matches(name) {
                            next.push(joined(folder, name));
                        }
                    }
                } else if self.entry(folder, written)? == Some(Entry::Folder)
                    && !written.starts_with('.')
                {
                    next.push(joined(folder, written));
                }
            }
            level = next;
        }
        let mut found = Vec::new();
        for folder in level {
            if self.holds_a_file(&folder)? {
                found.push(folder);
            }
        }
        Ok(found)
    }

    /// The matching files, hidden ones too. The search starts where the first wildcard is.
    pub fn files(&self, pattern: &FilePattern) -> Result<Vec<String>, Refusal> {
        let mut start = String::new();
        let mut stem = "";
        for name in pattern.pattern.split_terminator('/') {
            if let Some((before, _)) = name.split_once(WILDCARDS) {
                stem = before;
                break;
            }
            let entry = self.entry(&start, name)?;
            start = joined(&start, name);
            match entry {
                Some(Entry::Folder) => {}
                Some(_) if pattern.matches(&start) => return Ok(vec![start]),
                _ => return Ok(Vec::new()),
            }
        }
        let mut found = Vec::new();
        let mut pending = vec![(start, stem)];
        while let Some((folder, stem)) = pending.pop() {
            let listing = self.listing(&folder)?;
            let candidates = listing.range(stem.to_owned()..);
            for (name, entry) in candidates.take_while(|(name, _)| name.starts_with(stem)) {
                self.count_names(1)?;
                let path = joined(&folder, name);
                if *entry == Entry::Folder {
                    pending.push((path, ""));
                } else if pattern.matches(&path) {
                    found.push(path);
                }
            }
        }
        Ok(found)
    }

    /// Resolves the links in a path, which must end in the repository's own content.
    pub fn real_path(&self, path: &str) -> Result<PathBuf, Refusal> {
        let real = self.top.join(path).canonicalize()?;
        match real.strip_prefix(self.top) {
            Ok(inside) if !inside.iter().any(|name| name == ".git") => Ok(real),
            _ => Err(Refusal::Outside),
        }
    }

    pub fn count_names(&self, count: usize) -> Result<(), Refusal> {
        self.names_seen.set(self.names_seen.get().saturating_add(count));
        if self.names_seen.get() > MAX_NAMES { Err(Refusal::TooManyNames) } else { Ok(()) }
    }

    /// Git keeps no folder without files, so the controller never sees one.
    fn holds_a_file(&self, folder: &str) -> Result<bool, Refusal> {
        let mut pending = vec![folder.to_owned()];
        while let Some(folder) = pending.pop() {
            self.count_names(1)?;
            let listing = self.listing(&folder)?;
            if listing.values().any(|entry| *entry != Entry::Folder) {
                return Ok(true);
            }
            pending.extend(listing.keys().map(|name| joined(&folder, name)));
        }
        Ok(false)
    }

    /// Looks up a name that a pattern spells out. A link that leads outside is refused.
    fn entry(&self, folder: &str, name: &str) -> Result<Option<Entry>, Refusal> {
        self.count_names(1)?;
        let entry = self.listing(folder)?.get(name).copied();
        if entry == Some(Entry::Link)
            && let Err(Refusal::Outside) = self.real_path(&joined(folder, name))
        {
            return Err(Refusal::Outside);
        }
        Ok(entry)
    }

    fn listing(&self, folder: &str) -> Result<Rc<Listing>, Refusal> {
        if let Some(known) = self.listings.borrow().get(folder) {
            return Ok(Rc::clone(known));
        }
        let mut listing = Listing::new();
        for found in fs::read_dir(self.top.join(folder))? {
            let found = found?;
            let entry = match found.file_type()? {
                kind if kind.is_dir() => Entry::Folder,
                kind if kind.is_file() => Entry::File,
                kind if kind.is_symlink() => Entry::Link,
                _ => continue,
            };
            if let Ok(name) = found.file_name().into_string()
                && name != ".git"
            {
                listing.insert(name, entry);
            }
        }
        let listing = Rc::new(listing);
        self.listings.borrow_mut().insert(folder.to_owned(), Rc::clone(&listing));
        Ok(listing)
    }
}

fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

/// Removes `.`, `..` and repeated slashes.
fn cleaned(path: &str) -> Result<String, Refusal> {
    if path.starts_with('/') {
        return Err(Refusal::Outside);
    }
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => {
                names.pop().ok_or(Refusal::Outside)?;
            }
            _ => names.push(name),
        }
    }
    Ok(names.join("/"))
}
