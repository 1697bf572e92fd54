//! `doorward mutate`: reads manifests and writes them out with the mutations applied.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use doorward_engine::secret::without_secrets;
use doorward_object::json::Document;
use doorward_object::text::printable;
use doorward_simulator::Scenario;

use crate::input::{JudgedChunk, Memory};
use crate::policy_set::PolicySet;
use crate::report::Report;
use crate::request::RequestFlags;
use crate::schemas::SchemasFlag;
use crate::tree::{Judge, RenderFlags, Tree};
use crate::yaml::to_yaml;
use crate::{Failure, diff};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward mutate manifests/ | kubectl apply -f -
  kustomize build . | doorward mutate - --diff --policies policies/")]
pub(crate) struct Flags {
    /// Files and folders of manifests; - is standard input
    paths: Vec<PathBuf>,

    #[command(flatten)]
    pub render: RenderFlags,

    /// Show what changes instead
    #[arg(long)]
    diff: bool,

    #[command(flatten)]
    schemas: SchemasFlag,

    #[command(flatten)]
    request: RequestFlags,
}

/// The text of a chunk of the output.
struct Part {
    text: String,
    is_json: bool,
    /// Whether this part directly followed the previous one in the same input file, so that YAML
    /// needs no new separator between them.
    is_continued: bool,
}

pub(crate) fn run(flags: Flags, policies: &PolicySet) -> Result<ExitCode, Failure> {
    let settings = &policies.settings;
    let scenario = Scenario {
        keeps_changes: true,
        finds_further: flags.render.render,
        ..flags.request.scenario(settings)
    };
    let mut report = Report::aside();
    let mut parts = Vec::new();
    let mut diffs = String::new();
    let mut is_function = false;
    let mut each = |judged: JudgedChunk| {
        let mut kinds =
            judged.documents.iter().filter_map(|(document, _)| document.root().find_str(&["kind"]));
        is_function |= kinds.any(|kind| kind == "ResourceList");
        match flags.diff {
            true => diffs.push_str(&differences(&judged)),
            false => parts.push(part(judged)),
        }
    };
    let judge = Judge { policies, scenario, catalogs: &flags.schemas.catalogs(settings)? };
    let mut tree = Tree::at(&flags.paths, &flags.render.exclude)?;
    if let Some(builder) = flags.render.builder(&judge, false)? {
        tree.render(&builder, &flags.render.values, &judge)?;
    }
    tree.judge(&judge, Memory::None, &mut report, &mut each)?;
    // Kustomize calls its functions even if a kustomization has no resources.
    if !is_function {
        report.require_objects();
    }
    let code = report.finish()?;
    match (code == ExitCode::SUCCESS, flags.diff) {
        (true, true) => anstream::stdout().write_all(diffs.as_bytes())?,
        (true, false) => write_stream(&mut io::BufWriter::new(io::stdout().lock()), &parts)?,
        (false, _) => {}
    }
    Ok(code)
}

fn part(JudgedChunk { piece, root, documents, .. }: JudgedChunk) -> Part {
    let roots = documents
        .iter()
        .map(|(old, new)| new.as_ref().map_or(old.root(), |new| new.document.root()));
    if let Some(root) = root {
        let cluster = root.cluster.as_ref().map(|name| format!("# Cluster: {}\n", printable(name)));
        let heading =
            format!("---\n{}# Root: {}\n", cluster.unwrap_or_default(), printable(&root.label));
        let text = roots.map(|object| heading.clone() + &to_yaml(object)).collect();
        return Part { text, is_json: false, is_continued: false };
    }
    let chunk = piece.chunk;
    let is_json = documents.first().is_some_and(|(document, _)| document.is_json());
    let is_continued = (chunk.start.line, chunk.start.column) != (1, 1);
    if documents.iter().all(|(_, changed)| changed.is_none()) {
        return Part { text: chunk.text, is_json, is_continued };
    }
    let text = if is_json {
        roots.map(|root| root.to_pretty()).collect()
    } else {
        // Comments above the document, such as Helm's `# Source:`, are kept.
        let is_preamble = |line: &&str| {
            let rest = line.strip_prefix("---").unwrap_or(line).trim_start();
            rest.is_empty() || rest.starts_with('#')
        };
        let lines = chunk.text.split_inclusive(['\n', '\r']);
        let preamble: String = lines.take_while(is_preamble).collect();
        preamble + &Vec::from_iter(roots.map(to_yaml)).join("---\n")
    };
    let is_continued = is_continued && (is_json || text.starts_with("---"));
    Part { text, is_json, is_continued }
}

/// Writes the parts as one stream. kubectl treats a stream as JSON if it starts with `{`, so a
/// stream that also holds YAML gets a `---` before every JSON value.
fn write_stream(out: &mut impl Write, parts: &[Part]) -> io::Result<()> {
    let is_all_json = parts.iter().all(|part| part.is_json);
    let mut before = None::<&Part>;
    for part in parts {
        let is_apart = match before {
            _ if is_all_json || part.text.starts_with("---") => false,
            None => parts.len() > 1 && part.text.trim_start().starts_with('{'),
            Some(_) => part.is_json || !part.is_continued,
        };
        let may_share_line = is_all_json && part.is_continued;
        if !may_share_line && before.is_some_and(|previous| !previous.text.ends_with('\n')) {
            out.write_all(b"\n")?;
        }
        out.write_all(if is_apart { b"---\n" } else { b"" })?;
        out.write_all(part.text.as_bytes())?;
        before = Some(part);
    }
    out.flush()
}

/// Returns a diff for each changed document. The old and the new document are both serialized
/// again, so that the diff shows the policies' changes and no differences in formatting.
fn differences(judged: &JudgedChunk) -> String {
    let changed =
        judged.documents.iter().filter_map(|(old, new)| Some((old.root(), new.as_ref()?)));
    let diffs = changed.map(|(old, new)| {
        let [kind, name] = [&["kind"][..], &["metadata", "name"]]
            .map(|path| old.find_str(path).unwrap_or_default());
        let terms = &judged.piece.terms;
        let name = terms.masked(name.into_owned());
        let subject = format!("{}:{} {kind} {name}", judged.file, judged.piece.chunk.start.line);
        let sides = [old, new.document.root()];
        let hidden = without_secrets(sides, &kind, &new.secrets_read, &terms.secrets);
        let [old, new] =
            hidden.as_ref().map_or(sides, |documents| documents.each_ref().map(Document::root));
        diff::unified(
            [&subject, &format!("{} (mutated)", subject.trim_end())],
            [&to_yaml(old), &to_yaml(new)],
        )
    });
    diffs.collect()
}
