//! Runs `kustomize`, `kubectl` or `helm`.

use std::io::{self, ErrorKind, Write};
use std::process::{Command, Output, Stdio};
use std::thread;

use doorward_object::source::{Chunk, Splitter};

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
