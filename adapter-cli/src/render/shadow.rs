//! A temporary stand-in for some folders of a repository, in which a few files differ.
//!
//! Nothing may be written into the repository, and copying it for each root would take longer than the
//! builds. So a shadow has real folders only on the way to what differs, and links to all else.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use super::real;

/// All paths that its methods take are absolute ones of the repository.
pub(super) struct Shadow {
    /// This stands for `/`, so that any number of `..` leads to the right place.
    root: PathBuf,
    /// The folders that get a link for each entry that they still lack.
    opened: BTreeSet<PathBuf>,
    links: Vec<(PathBuf, PathBuf)>,
    _temporary: TempDir,
}

/// Resolves `.` and `..` without looking at the files, as Kustomize does.
pub(crate) fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}

impl Shadow {
    pub fn new() -> io::Result<Self> {
        let temporary = tempfile::tempdir()?;
        let root = real(temporary.path());
        Ok(Self { root, opened: BTreeSet::new(), links: Vec::new(), _temporary: temporary })
    }

    /// Where the shadow has this path.
    pub fn of(&self, path: &Path) -> PathBuf {
        self.root.join(normalized(path).strip_prefix("/").unwrap_or(path))
    }

    /// Takes the shadow's own paths out of a tool's message.
    pub fn unmask(&self, message: &str) -> String {
        message.replace(&*self.root.to_string_lossy(), "")
    }

    /// Makes `inner` a real folder, and each one between `outer` and it.
    pub fn open(&mut self, outer: &Path, inner: &Path) -> io::Result<()> {
        self.opened.extend(
            inner.ancestors().take_while(|folder| folder.starts_with(outer)).map(PathBuf::from),
        );
        fs::create_dir_all(self.of(inner))
    }

    /// Gives a file below the folder `outer` another content.
    pub fn write(
        &mut self,
        outer: &Path,
        file: &Path,
        content: impl AsRef<[u8]>,
    ) -> io::Result<()> {
        self.open(outer, file.parent().unwrap_or(outer))?;
        fs::write(self.of(file), content)
    }

    /// Makes a path reachable, with `target` as its content.
    pub fn link(&mut self, path: PathBuf, target: PathBuf) {
        self.links.push((path, target));
    }

    /// Makes the links. They come last, so that nothing is ever written through one.
    pub fn finish(&mut self) -> io::Result<()> {
        let mut links = std::mem::take(&mut self.links);
        for folder in std::mem::take(&mut self.opened) {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            links.extend(entries.map(|entry| (entry.path(), entry.path())));
        }
        let exists = |path: &Path| self.of(path).symlink_metadata().ok();
        for (path, target) in links {
            let path = normalized(&path);
            let mut inward = Vec::from_iter(path.ancestors()).into_iter().rev();
            // Below an existing link, the repository has the rest of the path itself.
            let first = inward.find(|step| exists(step).is_none_or(|found| !found.is_dir()));
            if let Some(first) = first.filter(|first| exists(first).is_none()) {
                symlink(if first == path { &target } else { first }, self.of(first))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_written_file_differs_and_the_repository_stays_as_it_is() {
        let repository = tempfile::tempdir().unwrap();
        let top = real(repository.path());
        for file in ["apps/prod/own", "apps/prod/sub/other", "apps/base/shared"] {
            fs::create_dir_all(top.join(file).parent().unwrap()).unwrap();
            fs::write(top.join(file), file).unwrap();
        }
        let prod = top.join("apps/prod");
        let mut shadow = Shadow::new().unwrap();
        shadow.link(prod.join("../base/shared"), top.join("apps/base/shared"));
        shadow.link(prod.join("sub/new"), top.join("apps/base/shared"));
        shadow.write(&prod, &prod.join("own"), "changed").unwrap();
        shadow.finish().unwrap();
        let read = |file: &str| fs::read_to_string(shadow.of(&prod.join(file))).unwrap();
        assert_eq!(
            ["own", "sub/other", "../base/shared"].map(read),
            ["changed", "apps/prod/sub/other", "apps/base/shared"]
        );
        assert_eq!(fs::read_to_string(prod.join("own")).unwrap(), "apps/prod/own");
        assert!(!prod.join("sub/new").exists());
    }
}
