//! Finding and running programs.

use std::io::Write;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::{env, fs, thread};

use serde_json::Value;

use crate::{Folder, eventually, in_repository};

/// Lists where other projects' programs are looked for. The pinned ones come before the `PATH`,
/// which may have a version that lacks what the tests use.
fn tool_folders() -> Vec<PathBuf> {
    let assets = env::var_os("KUBEBUILDER_ASSETS").map(PathBuf::from);
    let pinned = ["target/tools/conda/bin", "target/tools/bin"].map(in_repository);
    let path = env::var_os("PATH").unwrap_or_default();
    assets.into_iter().chain(pinned).chain(env::split_paths(&path)).collect()
}

fn find(name: &str) -> Option<PathBuf> {
    tool_folders().into_iter().map(|folder| folder.join(name)).find(|file| file.is_file())
}

/// Makes the command run the same tools as the tests do, as when `doorward` runs Helm.
fn with_tools(mut command: Command) -> Command {
    command.env("PATH", env::join_paths(tool_folders()).unwrap());
    command
}

/// Whether these programs are installed. If not, the test is listed as not run, or fails in CI.
pub fn has(programs: &[&str]) -> bool {
    let missing: Vec<_> = programs.iter().copied().filter(|name| find(name).is_none()).collect();
    if missing.is_empty() {
        return true;
    }
    let needs = missing.join(", ");
    assert!(env::var("CI").as_deref() != Ok("true"), "the test needs {needs}");
    not_run(&needs);
    false
}

/// Lists the test as not run, because this machine lacks what it needs.
pub fn not_run(needs: &str) {
    let line = format!("NOT RUN: {} needs {needs}\n", thread::current().name().unwrap_or("a test"));
    // Write to standard error directly, because the test runner captures `eprintln!` and hides what
    // a passing test prints.
    std::io::stderr().write_all(line.as_bytes()).unwrap();
    if let Some(list) = env::var_os("DOORWARD_TESTS_NOT_RUN") {
        fs::File::options().append(true).open(list).unwrap().write_all(line.as_bytes()).unwrap();
    }
}

/// Returns a command for another project's program, such as `kubectl`.
pub fn tool(name: &str) -> Command {
    let file = find(name).unwrap_or_else(|| panic!("{name} is not installed; run scripts/tools"));
    with_tools(Command::new(file))
}

/// Returns the path of one of Doorward's programs, from the same build as this process.
pub fn program_path(name: &str) -> PathBuf {
    let own = env::current_exe().unwrap();
    let found =
        own.ancestors().skip(1).take(2).map(|folder| folder.join(name)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{name} is not built; give cargo --workspace"))
}

pub fn program(name: &str) -> Command {
    with_tools(without_settings(Command::new(program_path(name))))
}

/// Returns a command for one of Doorward's programs that cannot allocate more than `mib` MiB.
/// Memory counts even if the program never touches it.
pub fn capped(name: &str, mib: usize) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!(r#"ulimit -d {} && exec "$0" "$@""#, mib << 10)]);
    shell.arg(program_path(name));
    with_tools(without_settings(shell))
}

fn without_settings(mut command: Command) -> Command {
    for (variable, _) in env::vars().filter(|(variable, _)| variable.starts_with("DOORWARD")) {
        command.env_remove(variable);
    }
    command
}

/// Runs `doorward` in the repository's root.
pub fn doorward(arguments: &[&str], input: impl AsRef<[u8]>) -> Ran {
    run(program("doorward").current_dir(in_repository("")).args(arguments), input)
}

/// The exit code and the output of a finished program.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    /// Asserts that the run succeeded, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts that the run failed, and returns its standard error.
    #[track_caller]
    pub fn failed(self) -> String {
        assert_ne!(self.code, 0, "{}{}", self.out, self.err);
        self.err
    }
}

pub fn run(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let output = thread::scope(|scope| {
        // The program may stop reading early.
        scope.spawn(move || stdin.write_all(input).ok());
        child.wait_with_output().unwrap()
    });
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Ran {
        code: output.status.code().unwrap_or(-1),
        out: text(&output.stdout),
        err: text(&output.stderr),
    }
}

/// Returns a free port below the system's range of ephemeral ports.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let start = 10_000 + (std::process::id() % 100) as u16 * 200;
    let mut ports = std::iter::repeat_with(|| start + TAKEN.fetch_add(1, Ordering::Relaxed));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

/// A shell that cleans up when its standard input closes. That input also closes when this process
/// ends without running destructors, or is killed.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    /// Starts a watchdog that kills the process group of `child`.
    fn killing(child: &Child) -> Self {
        Self::start(r#"kill -9 "-$1""#, [child.id().to_string()])
    }

    /// Starts a watchdog that removes these folders.
    pub(crate) fn removing<'a>(folders: impl Iterator<Item = &'a Folder>) -> Self {
        // The first attempt can fail while a program that is being killed still creates files.
        let script = r#"rm -rf -- "$@" || { sleep 1; rm -rf -- "$@"; }"#;
        Self::start(script, folders.map(|folder| folder.path("")))
    }

    fn start(script: &str, arguments: impl IntoIterator<Item = String>) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read _; {script}"), "watchdog"])
            .args(arguments)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // In a group of its own, the shell survives the Ctrl-C that ends the tests.
            .process_group(0)
            .spawn();
        Self(shell.unwrap())
    }

    /// Makes the watchdog clean up now, and waits until it has.
    fn trigger(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// A program that runs until it is dropped, or until this process ends.
pub struct Daemon {
    child: Child,
    watchdog: Watchdog,
    folder: Folder,
}

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        let folder = Folder::default();
        let log = fs::File::options().append(true).open(folder.write("log", "")).unwrap();
        let child = command
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .process_group(0)
            .spawn()
            .unwrap();
        let watchdog = Watchdog::killing(&child);
        Self { child, watchdog, folder }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Returns the folder that holds the program's log.
    pub(crate) fn folder(&self) -> &Folder {
        &self.folder
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path("log")).unwrap()).into_owned()
    }

    /// Waits until `is_up` returns true. Panics if the program ends first.
    pub fn started(mut self, mut is_up: impl FnMut() -> bool) -> Self {
        crate::wait_until("a program to start", || {
            assert!(self.child.try_wait().unwrap().is_none(), "it ended early");
            is_up()
        });
        self
    }

    pub fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -s {name} {}", self.id())]), "").ok();
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub fn ended(&mut self) -> ExitStatus {
        eventually("a program to end", || self.child.try_wait().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.watchdog.trigger();
        let _ = self.child.kill();
        let _ = self.child.wait();
        if thread::panicking() {
            let log = self.log();
            let last: Vec<_> = log.lines().rev().take(8).collect();
            last.iter().rev().for_each(|line| eprintln!("[{}] {line:.400}", self.id()));
        }
    }
}

/// Reads a value such as `VmHWM` from a process's status in `/proc`, in MB. Returns `None` once the
/// process has ended.
pub fn megabytes(process: u32, name: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find(|line| line.starts_with(name))?;
    Some(line.split_whitespace().nth(1)?.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Runs Git in the folder with no settings of the user's. The arguments are parted by spaces.
pub fn git(folder: &crate::Folder, arguments: &str) -> String {
    let mut git = tool("git");
    git.current_dir(folder.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.test"]);
    run(git.args(arguments.split(' ')), "").ok()
}
