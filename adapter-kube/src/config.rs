//! Turns Doorward's settings into the address of an API server and the credentials for it.

use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_engine::settings::{Eks, Live};
use doorward_object::source::read_text;
use doorward_object::text::{quoted, unknown};
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use openssl::x509::X509;

use crate::proxy::Proxy;

/// Names the kubeconfig files or the setting behind this source, as a prefix for error messages.
pub(crate) fn place_of(live: &Live) -> String {
    match live {
        Live::Kubeconfig { files, .. } => {
            Vec::from_iter(files.iter().map(|file| file.display().to_string())).join(":")
        }
        Live::InCluster => "state.in_cluster".to_owned(),
        Live::Eks(_) => "state.eks".to_owned(),
    }
}

pub(crate) async fn load(live: &Live) -> Result<(Config, Option<Proxy>), String> {
    match live {
        Live::Kubeconfig { files, context } => from_kubeconfig(merge(files)?, context).await,
        Live::InCluster => match Config::incluster() {
            Ok(config) => Ok((config, None)),
            Err(error) => Err(format!("this is no pod with a service account: {error}")),
        },
        Live::Eks(cluster) => Ok((from_eks(cluster)?, None)),
    }
}

/// Merges kubeconfig files. As in kubectl's `KUBECONFIG`, missing files in a list are skipped.
fn merge(files: &[PathBuf]) -> Result<Kubeconfig, String> {
    if let [only] = files {
        return read(only);
    }
    if !files.iter().any(|file| file.exists()) {
        return Err("none of these files exists".to_owned());
    }
    let mut merged = Kubeconfig::default();
    for file in files.iter().filter(|file| file.exists()) {
        let next = read(file).map_err(|problem| format!("{}: {problem}", file.display()))?;
        merged = merged.merge(next).map_err(explain)?;
    }
    Ok(merged)
}

fn read(file: &Path) -> Result<Kubeconfig, String> {
    read_text(file).map_err(|error| error.problem)?;
    let mut kubeconfig = Kubeconfig::read_from(file).map_err(explain)?;
    // kubectl writes an empty `current-context` when none is set. That empty name must not override
    // the context of a later file.
    kubeconfig.current_context.take_if(|name| name.is_empty());
    Ok(kubeconfig)
}

fn explain(error: KubeconfigError) -> String {
    match error {
        // Keep only the first line. The rest quotes the file, which may hold a private key.
        KubeconfigError::Parse(cause) => {
            format!("not a kubeconfig: {}", cause.to_string().lines().next().unwrap_or_default())
        }
        other => other.to_string(),
    }
}

async fn from_kubeconfig(
    kubeconfig: Kubeconfig,
    context: &Option<String>,
) -> Result<(Config, Option<Proxy>), String> {
    let chosen = context.as_ref().filter(|name| !name.is_empty());
    let name = chosen
        .or(kubeconfig.current_context.as_ref())
        .ok_or("it has no current-context; choose one with --context")?;
    let Some(context) = kubeconfig.contexts.iter().find(|context| context.name == *name) else {
        return Err(unknown(
            "context",
            name,
            kubeconfig.contexts.iter().map(|context| &*context.name),
        ));
    };
    let cluster_name = context.context.as_ref().map(|context| &context.cluster);
    let cluster = kubeconfig.clusters.iter().find(|cluster| Some(&cluster.name) == cluster_name);
    let proxy_url = cluster.and_then(|named| named.cluster.as_ref()?.proxy_url.clone());

    let options = KubeConfigOptions { context: Some(name.clone()), ..Default::default() };
    let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(explain)?;
    if config.cluster_url.scheme().is_none() {
        let given = config.cluster_url.to_string();
        config.cluster_url = format!("https://{given}")
            .parse()
            .map_err(|_| format!("the server {} is no URL", quoted(&given)))?;
    }
    let proxy = match proxy_url.filter(|url| !url.is_empty()) {
        Some(url) => Some(Proxy::at(&url)?),
        None => Proxy::from_environment(&config.cluster_url)?,
    };
    Ok((config, proxy))
}

fn from_eks(cluster: &Eks) -> Result<Config, String> {
    let url =
        cluster.endpoint.parse::<http::Uri>().ok().filter(|url| url.scheme_str() == Some("https"));
    let mut config = Config::new(url.ok_or("endpoint must be an https:// URL")?);
    let pem =
        BASE64_STANDARD.decode(cluster.ca.trim()).unwrap_or_else(|_| cluster.ca.clone().into());
    let authorities = X509::stack_from_pem(&pem).unwrap_or_default();
    if authorities.is_empty() {
        return Err("ca must be a certificate in PEM, or that in base64".to_owned());
    }
    config.root_cert =
        Some(authorities.iter().filter_map(|authority| authority.to_der().ok()).collect());
    Ok(config)
}
