//! A running `doorward-server`.

use std::process::Command;

use openssl::ssl::SslConnector;

use crate::Folder;
use crate::certificates::Pair;
use crate::http::{self, Connection};
use crate::process::{Daemon, free_port, program};

pub struct Server {
    pub daemon: Daemon,
    pub port: u16,
    pub admin_port: u16,
    pub authority: Pair,
    pub tls: SslConnector,
    /// Holds `doorward.yaml`, `ca.crt`, and `tls.crt` and `tls.key` in `certs`.
    pub folder: Folder,
}

impl Server {
    pub fn start(configuration: &str, arguments: &[&str]) -> Self {
        Self::start_as(program("doorward-server").args(arguments), configuration)
    }

    /// Starts a server that may read a cluster although its callers have no credentials.
    pub fn start_as(command: &mut Command, configuration: &str) -> Self {
        Self::start_as_configured(command.env("DOORWARD__AUTH__ANONYMOUS", "true"), configuration)
    }

    pub fn start_as_configured(command: &mut Command, configuration: &str) -> Self {
        let (folder, authority) = (Folder::default(), Pair::authority());
        let (port, admin_port) = (free_port(), free_port());
        folder.write("ca.crt", authority.certificate_pem());
        mount(&folder, &authority.issue(0), 0);
        command.args([
            "--listen",
            &format!("127.0.0.1:{port}"),
            "--admin-listen",
            &format!("127.0.0.1:{admin_port}"),
        ]);
        command.args([
            "--tls-cert",
            &folder.path("certs/tls.crt"),
            "--tls-key",
            &folder.path("certs/tls.key"),
        ]);
        command.args(["--config", &folder.write("doorward.yaml", configuration)]);
        let daemon = Daemon::start(command).started(|| Connection::open(admin_port, None).is_ok());
        Self { daemon, port, admin_port, tls: http::connector(&authority, None), authority, folder }
    }

    pub fn connect(&self) -> Connection {
        Connection::open(self.port, Some(&self.tls)).unwrap()
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    pub fn metrics(&self) -> String {
        Connection::open(self.admin_port, None).unwrap().get("/metrics").body
    }

    /// The sum of the samples whose line holds all of `parts`.
    pub fn metric(&self, parts: &[&str]) -> f64 {
        let page = self.metrics();
        let samples = page
            .lines()
            .filter(|line| !line.starts_with('#') && parts.iter().all(|part| line.contains(part)));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

/// Puts a certificate and its key into `certs` in the way that the kubelet updates a Secret volume:
/// by swapping one symbolic link.
pub fn mount(folder: &Folder, pair: &Pair, revision: u32) {
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, folder.path(&format!("certs/{name}")))
    };
    folder.write(&format!("certs/..{revision}/tls.crt"), pair.certificate_pem());
    folder.write(&format!("certs/..{revision}/tls.key"), pair.key_pem());
    link(&format!("..{revision}"), "..next").unwrap();
    std::fs::rename(folder.path("certs/..next"), folder.path("certs/..data")).unwrap();
    if revision == 0 {
        link("..data/tls.crt", "tls.crt").and_then(|()| link("..data/tls.key", "tls.key")).unwrap();
    }
}
