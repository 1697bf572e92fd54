//! `doorward review`: a filter that reads AdmissionReviews and writes the responses.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use doorward_core::program::complain;
use doorward_engine::policy::Phase;
use doorward_engine::{Call, Chosen, Engine};
use doorward_object::review::{ReviewError, ReviewStream, StreamError};
use doorward_object::source::{Decoded, FileError};
use doorward_object::text::printable;

use crate::{Failure, PROGRAM};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward review review.json
  cat reviews.jsonl | doorward review --phase validate --state cluster/")]
pub(crate) struct Flags {
    /// The reviews, in JSON [default: standard input]
    file: Option<PathBuf>,

    /// Run only this phase: mutate or validate
    #[arg(long)]
    phase: Option<Phase>,

    /// Run only this policy; `cel` stands for all policy documents
    #[arg(long, value_name = "NAME")]
    only: Option<String>,

    /// Say on standard error, for each policy, why it matched or did not
    #[arg(long)]
    explain: bool,
}

pub(crate) fn run(flags: &Flags, engine: &Engine) -> Result<ExitCode, Failure> {
    let chosen =
        flags.only.as_deref().map(|name| enabled(engine, name)).transpose()?.unwrap_or_default();
    let call = Call { phase: flags.phase, chosen, explains: flags.explain, ..Call::default() };
    let (name, input): (&Path, Box<dyn Read>) =
        match flags.file.as_deref().filter(|&file| file != "-") {
            Some(file) => {
                (file, Box::new(File::open(file).map_err(|error| FileError::new(file, error))?))
            }
            None => (Path::new("standard input"), Box::new(io::stdin().lock())),
        };
    let output = RefCell::new(BufWriter::with_capacity(64 << 10, io::stdout().lock()));
    let input = BufReader::with_capacity(128 << 10, FlushFirst { input, output: &output });
    let mut reviews = ReviewStream::new(Decoded::new(input));
    let mut count = 0_u64;
    let mut is_troubled = false;
    let problem = loop {
        let answer = match reviews.next_review() {
            Ok(Some(review)) => engine.decide(&review, call).map(|decision| {
                if flags.explain {
                    let uid = printable(decision.request.uid());
                    for line in decision.explanation(engine, call) {
                        complain(&uid, line);
                    }
                }
                decision.response()
            }),
            Ok(None) => break (count == 0).then(|| ReviewError::Empty.to_string()),
            Err(StreamError::Review(error @ (ReviewError::TooLarge | ReviewError::NoMemory))) => {
                break Some(format!("{}: {error}", reviews.position()));
            }
            Err(error) => break Some(error.to_string()),
        };
        count += 1;
        let written = match answer {
            Ok(response) => writeln!(output.borrow_mut(), "{response}"),
            Err(error) => {
                let flushed = output.borrow_mut().flush();
                let place = reviews.position();
                complain(PROGRAM, FileError::new(name, format_args!("{place}: {error}")));
                is_troubled = true;
                flushed
            }
        };
        if written.is_err() {
            return Failure::or_code(written, is_troubled, false);
        }
    };
    // A read also fails when `FlushFirst` cannot flush. In that case this flush fails too, and the
    // write error is reported instead of the read error.
    let flushed = output.borrow_mut().flush();
    match problem {
        Some(problem) if flushed.is_ok() => Err(FileError::new(name, problem).into()),
        _ => Failure::or_code(flushed, is_troubled, false),
    }
}

fn enabled(engine: &Engine, name: &str) -> Result<Chosen, Failure> {
    match engine
        .choose(name)
        .map_err(|problem| Failure::trouble(format_args!("--only: {problem}")))?
    {
        Chosen::One(place) if !engine.policies()[place].is_enabled => {
            Err(Failure::trouble(format_args!("--only: {name} is not in the setting enable")))
        }
        chosen => Ok(chosen),
    }
}

/// A reader that flushes the output before each read, because the read may block. Between reads,
/// responses collect in the output buffer.
struct FlushFirst<'a, R, W> {
    input: R,
    output: &'a RefCell<W>,
}

impl<R: Read, W: Write> Read for FlushFirst<'_, R, W> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.output.borrow_mut().flush()?;
        self.input.read(buffer)
    }
}
