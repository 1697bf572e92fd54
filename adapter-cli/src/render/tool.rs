//! Runs `kustomize`, `kubectl` or `helm`.

use std::io::{self, ErrorKind, Write};
use std::process::{Command, Output, Stdio};
use std::thread;

use doorward_core::internal::source::{Chunk, Splitter};

/// A tool's message is cut off after this many characters.
const MAX_MESSAGE: usize = 600;

/// The usual causes in the tools' messages. One of these is shown even if the rest cannot be.
const CAUSES: [&str; 9] = [
    "no such file or directory",
    "cycle detected",
    "external plugins disabled",
    "must specify --enable-helm",
    "already registered id",
    "no matches for Id",
    "missing in charts/ directory",
    "nil pointer",
    "YAML parse error",
];

/// Why a root was not built.
pub(super) enum Unbuilt {
    /// The tool ran, and wrote this to its standard error.
    Refused {
        program: String,
        said: String,
    },
    Other(String),
}

/// Runs a command to its end, with `input` on its standard input.
pub(super) fn run(command: &mut Command, input: &str) -> io::Result<Output> {
    let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = piped.spawn()?;
    let stdin = child.stdin.take();
    thread::scope(|scope| {
        // A tool that stops reading has failed, and says why itself.
        let write = move || stdin.map(|mut stdin| stdin.write_all(input.as_bytes()));
        thread::Builder::new().spawn_scoped(scope, write)?;
        child.wait_with_output()
    })
}

/// Runs the first of the commands that is installed, and returns the documents that it prints.
pub(super) fn output_of(commands: &mut [Command], input: &str) -> Result<Vec<Chunk>, Unbuilt> {
    let mut missing = Vec::new();
    for command in commands {
        let program = command.get_program().to_string_lossy().into_owned();
        match run(command, input) {
            Ok(ran) if ran.status.success() => {
                let chunks = Splitter::new(&*ran.stdout).collect::<Result<_, _>>();
                return chunks.map_err(|error| {
                    Unbuilt::Other(format!("the output of {program} is unreadable: {error}"))
                });
            }
            Ok(ran) => {
                let said = if ran.stderr.is_empty() {
                    ran.status.to_string()
                } else {
                    String::from_utf8_lossy(&ran.stderr).into_owned()
                };
                return Err(Unbuilt::Refused { program, said });
            }
            Err(error) if error.kind() == ErrorKind::NotFound => missing.push(program),
            Err(error) => return Err(Unbuilt::Other(format!("cannot run {program}: {error}"))),
        }
    }
    Err(Unbuilt::Other(format!("--render needs {} on the PATH", missing.join(" or "))))
}

impl Unbuilt {
    /// The tools quote their input in errors, so little is passed on for a root that has Secrets.
    pub fn describe(self, may_have_secrets: impl FnOnce() -> bool) -> String {
        let (program, said) = match self {
            Self::Refused { program, said } => (program, said),
            Self::Other(problem) => return problem,
        };
        if may_have_secrets() {
            let cause = CAUSES.iter().find(|it| said.contains(**it)).map(|it| format!(" ({it})"));
            return format!(
                "{program} failed{}; its message may quote a Secret, so run it by hand to see that",
                cause.unwrap_or_default()
            );
        }
        // Warnings come before the error.
        let start =
            ["Error: ", "error: "].iter().find_map(|mark| Some(said.find(mark)? + mark.len()));
        let line = Vec::from_iter(said[start.unwrap_or(0)..].split_whitespace()).join(" ");
        // Each tool wraps its cause in more and more context, so the end matters most.
        match line.char_indices().rev().nth(MAX_MESSAGE) {
            Some((at, _)) => format!("{program} failed: ...{}", &line[at..]),
            None => format!("{program} failed: {line}"),
        }
    }
}
