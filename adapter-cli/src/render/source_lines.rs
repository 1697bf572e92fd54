//! Follows the `# Source:` lines of Helm's output to the templates.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use doorward_object::source::Chunk;

use super::Origin;
use super::chart::{Chart, FILE, source_of};

/// The chart of a piped document is looked for this many folders below the working one.
const SEARCH_DEPTH: usize = 3;

/// Tells the template of each document in a stream that Helm has printed.
#[derive(Default)]
pub(crate) struct SourceLines {
    /// The folders of the charts by their names, once they have been looked for.
    charts: Option<HashMap<String, PathBuf>>,
    last: Option<String>,
    /// The number of documents so far, by their source and their `kind:` line.
    counts: HashMap<(String, String), usize>,
}

impl SourceLines {
    pub(super) fn of_chart(folder: &Path) -> Self {
        let name = Chart::read(&folder.join(FILE)).name;
        Self { charts: Some([(name, folder.to_owned())].into()), ..Self::default() }
    }

    pub fn with_origin(&mut self, chunk: Chunk) -> (Chunk, Origin) {
        let origin = self.origin_of(&chunk).unwrap_or(Origin::Itself);
        (chunk, origin)
    }

    fn origin_of(&mut self, chunk: &Chunk) -> Option<Origin> {
        let is_preamble = |line: &&str| {
            line.trim().is_empty() || line.starts_with('#') || line.starts_with("---")
        };
        let mut preamble = chunk.text.lines().take_while(is_preamble).enumerate();
        let source =
            preamble.find_map(|(place, line)| Some((place + 1, line.strip_prefix("# Source: ")?)));
        let (below, named) = match source {
            Some((below, named)) => (below, named.trim().to_owned()),
            // A file of CRDs is printed whole, below one such line.
            None => (0, self.last.take().filter(|source| source.contains("/crds/"))?),
        };
        self.last = Some(named.clone());
        // The input must not be able to have any file read.
        if !Path::new(&named)
            .components()
            .all(|component| matches!(component, Component::Normal(_)))
        {
            return None;
        }
        let (chart, within) = named.split_once('/')?;
        let Some(folder) = self.charts.get_or_insert_with(charts_near_here).get(chart) else {
            return Some(Origin::Named { file: named, first_line: chunk.start.line + below });
        };
        let Some(file) = source_of(folder, within) else {
            return Some(Origin::whole(folder.join(FILE)));
        };
        // Lines are paired with those of the template as text, so the kind counts as it is written.
        let kind = chunk.text.lines().find(|line| line.starts_with("kind:")).unwrap_or_default();
        let count = self.counts.entry((named, kind.to_owned())).or_default();
        *count += 1;
        Some(Origin::Template { file, place: *count - 1 })
    }
}

/// Of two charts with one name, the one that is nearer to the working folder counts.
fn charts_near_here() -> HashMap<String, PathBuf> {
    let mut charts = HashMap::new();
    let mut level = vec![PathBuf::from(".")];
    for depth in 0..=SEARCH_DEPTH {
        for folder in level.iter().filter(|folder| folder.join(FILE).is_file()) {
            charts.entry(Chart::read(&folder.join(FILE)).name).or_insert_with(|| folder.clone());
        }
        let entries = level
            .iter()
            .filter(|_| depth < SEARCH_DEPTH)
            .flat_map(|folder| folder.read_dir())
            .flatten()
            .flatten();
        let folders = entries.filter(|entry| {
            entry.file_type().is_ok_and(|file_type| file_type.is_dir())
                && !entry.file_name().to_string_lossy().starts_with('.')
        });
        level = folders.map(|entry| entry.path()).collect();
        level.sort();
    }
    charts
}
