//! Doorward on the command line.
//!
//! To run policies of your own, write this `main`:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     doorward::run(doorward_core::Engine::builder() /* .policy::<Mine>() */)
//! }
//! ```

mod audit;
mod base;
mod cache;
mod check;
mod cores;
mod diff;
mod failure;
mod flags;
mod gitops;
mod input;
mod lint;
mod live;
mod memo;
mod mutate;
mod policies;
mod policy_set;
mod render;
mod report;
mod request;
mod review;
mod schemas;
mod suites;
mod tree;
mod webhooks;
mod yaml;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use doorward_core::EngineBuilder;
use doorward_core::program::{TROUBLE, complain, fail};
use doorward_engine::settings::Settings;
use doorward_engine::{Engine, Origin};
use doorward_formats::{PolicySource, Units};
use doorward_kube::Connector;
use doorward_object::source::is_blank;
use doorward_object::text::{Escape, inert, printable};
use doorward_simulator::LintOptions;

use failure::Failure;
use flags::{Command, Flags};
use policy_set::PolicySet;

const PROGRAM: &str = "doorward";

/// Runs the command that this process's arguments name, with these policies.
///
/// For `--help` or a bad flag, this function exits the process. Call it from `main`, outside any
/// async runtime.
pub fn run(policies: EngineBuilder) -> ExitCode {
    match execute(parse_flags(), &policies) {
        Ok(code) => code,
        Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(Failure::Trouble(problem)) => fail(PROGRAM, problem),
    }
}

/// Parses the arguments, and escapes unsafe text in clap's error message. The message quotes the
/// bad argument, and a shell glob can turn any untrusted file name into an argument.
fn parse_flags() -> Flags {
    Flags::try_parse().unwrap_or_else(|error| {
        let message = error.render().to_string();
        let lines = Vec::from_iter(message.split('\n').map(printable)).join("\n");
        let harmless = inert(&lines, Escape::Plain);
        if harmless == message || !error.use_stderr() {
            error.exit();
        }
        let _ = write!(io::stderr(), "{harmless}");
        std::process::exit(TROUBLE.into())
    })
}

fn execute(flags: Flags, policies: &EngineBuilder) -> Result<ExitCode, Failure> {
    let inputs = flags.config.inputs();
    let mut connector = Connector::default();
    let passes_a_verdict =
        matches!(flags.command, Command::Check(_) | Command::Mutate(_) | Command::Audit(_));
    let runs_cluster_policies = match &flags.command {
        Command::Check(flags) => !flags.cluster.no_cluster_policies,
        Command::Audit(flags) => !flags.cluster.no_cluster_policies,
        _ => false,
    };
    let mut load = |renders: &dyn Fn(&Settings) -> bool| {
        let settings = inputs.load()?;
        let units = doorward_core::policy_files(&settings).units().map_err(Failure::trouble)?;
        let builder = connector.connect(policies, &settings)?;
        let builder = if renders(&settings) { builder.expecting_deployed() } else { builder };
        let (engine, settings, of_cluster) = match connector.cluster(&settings)? {
            Some(cluster) if runs_cluster_policies => {
                live::build(&builder, &settings, &units, &cluster)?
            }
            _ => {
                let engine = builder.build_from(&settings, &units).map_err(Failure::trouble)?;
                (engine, settings, live::Account::default())
            }
        };
        tell_warnings(&engine);
        if passes_a_verdict
            && !settings.policy_files().is_empty()
            && has_found_nothing(&engine, &units)
        {
            return Err(Failure::trouble("the files and folders of policies hold no policy"));
        }
        Ok::<_, Failure>(PolicySet { engine, settings, builder, units, of_cluster })
    };
    // Commands that only describe the policies load no state, so they work without a cluster.
    let describe = || {
        let settings = inputs.load()?.without_state();
        Ok::<_, Failure>((
            policies
                .build(&settings)
                .map(doorward_core::Engine::into_inner)
                .inspect(tell_warnings)?,
            settings,
        ))
    };
    match flags.command {
        Command::Check(flags) => {
            let policies = load(&|settings| flags.render.render || settings.check().renders())?;
            check::run(flags, &policies)
        }
        Command::Mutate(flags) => {
            let policies = load(&|_| flags.render.render)?;
            mutate::run(flags, &policies)
        }
        Command::Audit(flags) => {
            let policies = load(&|_| false)?;
            let cluster = connector.cluster(&policies.settings)?;
            let cluster = cluster
                .ok_or_else(|| Failure::trouble("audit needs a live cluster; give --kubeconfig"))?;
            audit::run(flags, &policies, &cluster)
        }
        Command::Lint(flags) => {
            // The policies are not loaded, because a policy that fails to load must get its
            // findings too.
            let configured = inputs.load()?;
            let settings = configured.clone().narrowed_to(Vec::new());
            let engine = connector.build(policies, &settings)?.into_inner();
            let reserved = policies.reserved_names(&configured);
            let options = LintOptions {
                reserved: &reserved,
                followed: configured.policy_config_maps(),
                check_settings: &|settings, name, is_loaded| {
                    policies.check_settings_of(settings, name, is_loaded)
                },
            };
            lint::run(flags, &engine, &settings, configured.policy_files(), &options)
        }
        Command::Test(flags) => suites::run(&flags, &inputs, policies),
        Command::Review(flags) => review::run(&flags, &load(&|_| false)?.engine),
        Command::Policies(flags) => policies::run(&flags, &describe()?.0),
        Command::Webhooks(flags) => webhooks::run(flags, policies, &inputs.load()?),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Flags::command(), PROGRAM, &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Whether the paths of policies have given nothing, as with a submodule that is not checked out or an
/// export with a wrong label. Files that are all blank only get a warning, and a ConfigMap may rightly
/// hold nothing but settings.
fn has_found_nothing(engine: &Engine, units: &Units) -> bool {
    let mut files = units.units.iter().flat_map(|unit| &unit.files);
    let are_blank = !units.units.is_empty() && files.all(|file| is_blank(&file.text));
    // A file may change a policy of the cluster by nothing but a template, a binding or an exception.
    let has_document = || units.units.iter().any(|unit| unit.has_document());
    let mut loaded = engine.policies().iter().filter(|policy| policy.origin == Origin::Loaded);
    let has_policy =
        loaded.clone().any(|policy| !policy.is_found) || loaded.next().is_some() && has_document();
    !has_policy && !units.has_config_maps && !are_blank
}

fn tell_warnings(engine: &Engine) {
    for warning in engine.warnings() {
        complain(PROGRAM, format_args!("warning: {warning}"));
    }
}
