//! `doorward webhooks`: the objects that make an API server call Doorward.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use doorward_core::EngineBuilder;
use doorward_core::program::complain;
use doorward_engine::gateway::TOKEN_PREFIX;
use doorward_engine::registration::{Registration, Webhook};
use doorward_engine::settings::{Live, Settings, StateSource};
use doorward_formats::followed_resources;
use doorward_kube::Connector;
use doorward_kube::registration::{
    Authority, Subject, Target, own_objects, roles, webhook_configurations,
};
use doorward_object::json::Document;
use doorward_object::kubernetes::names::{is_qualified_name, is_subdomain};
use doorward_object::source::{FileError, read_text};
use doorward_object::text::printable;
use serde_json::json;

use crate::request::namespace;
use crate::yaml::to_yaml;
use crate::{Failure, PROGRAM, tell_warnings};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  doorward webhooks --ca-bundle ca.crt --rbac | kubectl apply -f -
  doorward webhooks --service doorward --namespace admission --cert-manager doorward
  doorward webhooks --url \"$FUNCTION_URL\" --config doorward.yaml")]
pub(crate) struct Flags {
    /// Call this Service
    #[arg(long, value_name = "NAME", default_value = "doorward", value_parser = namespace)]
    service: String,

    /// The Service's port
    #[arg(long, default_value = "443", value_parser = clap::value_parser!(u16).range(1..))]
    port: u16,

    /// Doorward's namespace, which no webhook covers [default: registration.namespace]
    #[arg(long, short, value_parser = namespace)]
    namespace: Option<String>,

    /// Call this https URL instead, with the first of auth.tokens in its path
    #[arg(long, value_parser = https_url, conflicts_with_all = ["service", "port"])]
    url: Option<String>,

    /// Leave the token out of the URL, because the API server sends it as a bearer token
    #[arg(long, requires = "url")]
    bearer: bool,

    /// Trust the certificate authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_bundle: Option<PathBuf>,

    /// Have cert-manager inject the authority of this Certificate
    #[arg(long, value_name = "[NAMESPACE/]NAME", conflicts_with = "ca_bundle")]
    cert_manager: Option<String>,

    /// Put this annotation on the webhook configurations; may be given more than once
    #[arg(long = "annotation", value_name = "KEY=VALUE", value_parser = annotation)]
    annotations: Vec<(String, String)>,

    /// Add the roles that Doorward needs, and the empty objects that the server fills
    #[arg(long)]
    rbac: bool,

    /// Grant the role to this service account of Doorward's namespace
    #[arg(long, value_name = "NAME", default_value = "doorward", requires = "rbac", value_parser = subdomain)]
    service_account: String,

    /// Grant the role to this group instead
    #[arg(long, value_name = "NAME", requires = "rbac", conflicts_with = "service_account")]
    group: Option<String>,

    /// The name of the printed objects
    #[arg(long, default_value = "doorward", value_parser = subdomain)]
    name: String,

    /// The form of the output
    #[arg(long, short, value_enum, default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

pub(crate) fn run(
    flags: Flags,
    policies: &EngineBuilder,
    settings: &Settings,
) -> Result<ExitCode, Failure> {
    // The command must work without the cluster that a server would read.
    let offline = match settings.state() {
        StateSource::Live(_) => &settings.without_state(),
        StateSource::Files(_) | StateSource::None => settings,
    };
    let engine =
        policies.build(offline).map(doorward_core::Engine::into_inner).inspect(tell_warnings)?;
    let mut registration =
        Registration::new(engine.policies(), settings, flags.namespace.as_deref());
    for &format in settings.policy_objects().iter().flat_map(|objects| &objects.formats) {
        registration.add_reads(followed_resources(format));
    }
    if registration.managed().is_none() {
        discover_plurals(&mut registration, settings)?;
    }
    let target = match (flags.url, settings.auth().tokens.first()) {
        (Some(url), Some(token)) if !flags.bearer => Target::Url(with_token(&url, token)?),
        (Some(url), _) => Target::Url(url),
        (None, _) => Target::Service(flags.service, flags.port),
    };
    let authority = match (&flags.ca_bundle, flags.cert_manager) {
        (Some(file), _) => Authority::Bundle(read_bundle(file)?),
        (None, Some(name)) if name.contains('/') => Authority::CertManager(name),
        (None, Some(name)) => {
            Authority::CertManager(format!("{}/{name}", registration.namespace()))
        }
        (None, None) => Authority::System,
    };
    // The role is printed first, so that it exists before the API server first calls the webhook.
    let subject =
        flags.group.map_or(Subject::ServiceAccount(flags.service_account), Subject::Group);
    let mut objects = Vec::new();
    if flags.rbac {
        objects.extend(roles(&registration, &flags.name, &subject));
        objects.extend(own_objects(&registration));
    }
    objects.extend(webhook_configurations(
        &registration,
        &flags.name,
        &flags.annotations,
        &target,
        &authority,
    )?);
    let has_own_secret = registration.managed().is_some_and(|managed| managed.secret.is_some());
    if matches!((&target, &authority), (Target::Service(..), Authority::System)) && !has_own_secret
    {
        warn("without --ca-bundle or --cert-manager, the API server will not trust the Service");
    }
    match (&target, settings.auth().tokens.is_empty()) {
        (Target::Service(..), false) => warn(
            "auth.tokens is set, so the API server must be configured to send one as a bearer token",
        ),
        (Target::Url(_), true)
            if !flags.bearer && !settings.auth().anonymous && !has_own_secret =>
        {
            warn("auth.tokens is not set here, so the URL holds no token");
        }
        _ => {}
    }
    let mut out = io::stdout().lock();
    match flags.output {
        Format::Json => {
            writeln!(out, "{:#}", json!({"apiVersion": "v1", "kind": "List", "items": objects}))?
        }
        Format::Yaml => {
            for object in objects {
                let object =
                    Document::parse(json!(object).to_string()).map_err(Failure::trouble)?;
                write!(out, "---\n{}", to_yaml(object.root()))?;
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Asks a kubeconfig's cluster for the resources whose plural is a guess, and warns of the others.
fn discover_plurals(registration: &mut Registration, settings: &Settings) -> Result<(), Failure> {
    let guesses = registration.webhooks()?.iter().flat_map(Webhook::guessed_kinds);
    let guesses =
        BTreeSet::from_iter(guesses.map(|(group, kind)| (group.to_owned(), kind.to_owned())));
    let mut found = Vec::new();
    if !guesses.is_empty()
        && matches!(settings.state(), StateSource::Live(Live::Kubeconfig { .. }))
        && let Some(cluster) = Connector::default().cluster(settings)?
    {
        for group in BTreeSet::from_iter(guesses.iter().map(|(group, _)| group)) {
            let (resources, errors): (Vec<_>, Vec<_>) =
                cluster.resources(group).into_iter().partition(Result::is_ok);
            if let Some(Err(cause)) = errors.first().filter(|_| resources.is_empty()) {
                return Err(Failure::trouble(format_args!(
                    "cannot list the cluster's kinds: {cause}"
                )));
            }
            found.extend(resources.into_iter().flatten());
        }
    }
    registration.add_discovered(&found);
    // A rule for every group is a guess even if it is about Pods, so only `lint` warns of those.
    for (_, kind) in guesses.into_iter().filter(|(group, _)| group != "*") {
        let is_known = found.iter().any(|resource| resource.kind() == kind);
        if !is_known {
            warn(&format!(
                "no CRD is known for {}, so its webhook has a guessed plural; give --kubeconfig, or the CRD with --state",
                printable(&kind)
            ));
        }
    }
    Ok(())
}

fn warn(warning: &str) {
    complain(PROGRAM, format_args!("warning: {warning}"));
}

fn with_token(url: &str, token: &str) -> Result<String, Failure> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_~.=".contains(&byte);
    if !token.bytes().all(is_plain) || token.bytes().all(|byte| byte == b'.') {
        return Err(Failure::trouble(
            "auth.tokens: the first token cannot stand in a URL; use only letters, digits and -_~.=, or give --bearer",
        ));
    }
    Ok(format!("{}{TOKEN_PREFIX}{token}", url.trim_end_matches('/')))
}

fn read_bundle(file: &Path) -> Result<String, FileError> {
    let pem = read_text(file)?;
    if pem.contains("PRIVATE KEY-----") {
        return Err(FileError::new(
            file,
            "holds a private key, which must not go into the cluster",
        ));
    }
    if !pem.contains("-----BEGIN CERTIFICATE-----") {
        return Err(FileError::new(file, "holds no certificate in PEM"));
    }
    Ok(pem)
}

fn https_url(url: &str) -> Result<String, &'static str> {
    let host = url
        .strip_prefix("https://")
        .and_then(|rest| rest.split('/').next())
        .filter(|host| !host.is_empty());
    if host.ok_or("an API server calls only https:// URLs")?.contains('@')
        || url.contains(['?', '#', ' '])
    {
        return Err("an API server refuses a URL with a user, a query, a fragment or a space");
    }
    Ok(url.to_owned())
}

fn annotation(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    if !is_qualified_name(&key.to_ascii_lowercase()) {
        return Err("expected a key such as example.com/name");
    }
    Ok((key.to_owned(), value.to_owned()))
}

fn subdomain(name: &str) -> Result<String, &'static str> {
    is_subdomain(name)
        .then(|| name.to_owned())
        .ok_or("expected lower-case letters, digits, '-' and '.'")
}
