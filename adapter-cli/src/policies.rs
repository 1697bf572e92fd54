//! `doorward policies`: lists the loaded policies and explains what each one does.

use std::io::{self, Write};
use std::process::ExitCode;

use doorward_engine::policy::Phase;
use doorward_engine::{Chosen, Engine, Installed};
use doorward_object::text::{Escape, inert, printable};
use serde_json::{Value, json};

use crate::Failure;

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward policies
  doorward policies azure-zones --config doorward.yaml")]
pub(crate) struct Flags {
    /// Show what this policy matches and reads, and its settings
    name: Option<String>,

    /// The form of the output
    #[arg(long, short, value_enum, default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub(crate) fn run(flags: &Flags, engine: &Engine) -> Result<ExitCode, Failure> {
    let chosen = flags
        .name
        .as_deref()
        .map(|name| engine.choose(name))
        .transpose()
        .map_err(Failure::trouble)?;
    let policies: Vec<_> = match chosen {
        Some(Chosen::One(place)) => vec![&engine.policies()[place]],
        _ => {
            let all = engine.policies().iter().enumerate();
            all.filter(|(place, policy)| chosen.unwrap_or_default().includes(*place, policy))
                .map(|(_, policy)| policy)
                .collect()
        }
    };
    let out = &mut io::stdout().lock();
    match (flags.output, chosen) {
        (Format::Json, _) => {
            let policies = Value::from_iter(policies.into_iter().map(as_json));
            let json = format!("{:#}", json!({"policies": policies}));
            writeln!(out, "{}", inert(&json, Escape::Json))?
        }
        (Format::Text, Some(Chosen::One(_))) => explain(out, policies[0])?,
        (Format::Text, _) => list(out, &policies)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn list(out: &mut impl Write, policies: &[&Installed]) -> io::Result<()> {
    let width = policies.iter().map(|policy| policy.name.len()).max().unwrap_or_default();
    writeln!(out, "{:width$}  {:7}  {:15}  SUMMARY", "NAME", "MODE", "PHASES")?;
    for policy in policies {
        let has_rules = |&phase: &Phase| !policy.declaration.rules(phase).is_empty();
        let phases: Vec<_> = Phase::ALL.into_iter().filter(has_rules).map(Phase::as_str).collect();
        let mode = mode(policy);
        let mode = mode.as_str().unwrap_or_default();
        let summary = shown(policy.declaration.summary());
        writeln!(out, "{:width$}  {mode:7}  {:15}  {summary}", policy.name, phases.join(","))?;
    }
    Ok(())
}

fn shown(text: &str) -> String {
    inert(&printable(text), Escape::Plain).into_owned()
}

fn mode(policy: &Installed) -> Value {
    policy.mode().map_or(json!("off"), |mode| json!(mode))
}

fn explain(out: &mut impl Write, policy: &Installed) -> io::Result<()> {
    let mut line = |label: &str, text: &dyn std::fmt::Display| {
        writeln!(out, "{label:11}{}", shown(&text.to_string()))
    };
    line("Name:", &policy.name)?;
    line("Summary:", &policy.declaration.summary())?;
    line("Enabled:", &if policy.is_enabled { "yes" } else { "no" })?;
    for (label, phase) in [("Mutates:", Phase::Mutate), ("Validates:", Phase::Validate)] {
        for rule in policy.declaration.rules(phase) {
            line(label, rule)?;
        }
    }
    for resource in policy.declaration.resources_read() {
        line("Reads:", resource)?;
    }
    let mut labels = std::iter::once("Settings:");
    for (key, value) in settings(policy) {
        line(labels.next().unwrap_or_default(), &format_args!("{key}: {value}"))?;
    }
    Ok(())
}

fn settings(policy: &Installed) -> serde_json::Map<String, Value> {
    let both = [json!(policy.common), policy.settings.clone()];
    both.iter()
        .filter_map(Value::as_object)
        .flatten()
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect()
}

fn as_json(policy: &Installed) -> Value {
    let declaration = &policy.declaration;
    let reads = declaration.resources_read().iter();
    let reads =
        reads.map(|resource| json!({"apiGroup": resource.group(), "resource": resource.plural()}));
    json!({
        "name": declaration.name(),
        "summary": declaration.summary(),
        "enabled": policy.is_enabled,
        "mode": mode(policy),
        "mutates": declaration.rules(Phase::Mutate),
        "validates": declaration.rules(Phase::Validate),
        "reads": Value::from_iter(reads),
        "settings": settings(policy),
    })
}
