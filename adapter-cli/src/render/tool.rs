//! Runs `kustomize`, `kubectl` or `helm`, with limits on its time and its output.

use std::io::{self, ErrorKind, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

const MAX_OUTPUT_MIB: u64 = 256;

/// Why a tool gave no output.
#[derive(Clone)]
pub(crate) enum Unbuilt {
    /// The tool ran, and wrote this to its standard error.
    Refused {
        program: String,
        said: String,
        /// What it printed all the same.
        printed: String,
    },
    Other(String),
}

/// Runs the first of the commands that is installed, with `input` on its standard input, and returns
/// what it prints.
pub(super) fn output_of(
    commands: &mut [Command],
    input: &str,
    limit: Duration,
) -> Result<String, Unbuilt> {
    let mut missing = Vec::new();
    for command in commands {
        let program = command.get_program().to_string_lossy().into_owned();
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let ran = piped.spawn().and_then(|mut child| {
            let ran = finish(&mut child, input, Instant::now() + limit);
            if ran.is_err() {
                drop(child.kill().and_then(|()| child.wait()));
            }
            ran
        });
        return match ran {
            Ok((printed, None)) => Ok(printed),
            Ok((printed, Some(said))) => Err(Unbuilt::Refused { program, said, printed }),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                missing.push(program);
                continue;
            }
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(Unbuilt::Other(format!(
                "{program} was stopped after {} s; the setting check.timeout_seconds allows more",
                limit.as_secs()
            ))),
            Err(error) => Err(Unbuilt::Other(format!("cannot run {program}: {error}"))),
        };
    }
    Err(Unbuilt::Other(format!("--render needs {} on the PATH", missing.join(" or "))))
}

/// Returns the tool's output, and its complaint if it has failed.
fn finish(
    child: &mut Child,
    input: &str,
    deadline: Instant,
) -> io::Result<(String, Option<String>)> {
    if let Some(mut stdin) = child.stdin.take().filter(|_| !input.is_empty()) {
        let input = input.to_owned();
        // A tool that stops reading has failed, and says why itself.
        thread::Builder::new().spawn(move || drop(stdin.write_all(input.as_bytes())))?;
    }
    let streams = [read_apart(child.stdout.take())?, read_apart(child.stderr.take())?];
    let wait_for = |stream: &Receiver<io::Result<Vec<u8>>>| {
        let left = deadline.saturating_duration_since(Instant::now());
        stream.recv_timeout(left).map_err(|_| io::Error::from(ErrorKind::TimedOut))?
    };
    let printed = wait_for(&streams[0])?;
    let said = wait_for(&streams[1])?;
    let status = loop {
        match child.try_wait()? {
            Some(status) => break status,
            None if Instant::now() > deadline => return Err(ErrorKind::TimedOut.into()),
            None => thread::sleep(Duration::from_micros(200)),
        }
    };
    let printed =
        String::from_utf8(printed).map_err(|_| io::Error::other("its output is not UTF-8"))?;
    let said =
        if said.is_empty() { status.to_string() } else { String::from_utf8_lossy(&said).into() };
    Ok((printed, (!status.success()).then_some(said)))
}

/// The thread is never joined, because a program that the tool has started may hold the pipe open.
fn read_apart(
    pipe: Option<impl Read + Send + 'static>,
) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let pipe = pipe.ok_or(ErrorKind::BrokenPipe)?;
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.take(MAX_OUTPUT_MIB << 20).read_to_end(&mut bytes).and_then(|length| {
            let is_whole = (length as u64) < MAX_OUTPUT_MIB << 20;
            let too_much = || io::Error::other(format!("it prints over {MAX_OUTPUT_MIB} MiB"));
            is_whole.then_some(bytes).ok_or_else(too_much)
        });
        drop(sender.send(read));
    })?;
    Ok(receiver)
}
