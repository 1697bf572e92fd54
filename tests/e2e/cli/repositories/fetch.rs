//! `--fetch`, against a chart repository on loopback.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use doorward_e2e::process::{Ran, run, tool};
use doorward_e2e::{Folder, assert_mentions};

use super::{command, definition, has_tools, repository, write_chart};

/// Serves the chart `web`, which has the CRD of `Lamp`.
struct ChartRepository {
    url: String,
    requests: Arc<AtomicUsize>,
    /// It holds the served files, and stands for the user's home.
    home: Folder,
}

impl ChartRepository {
    fn start() -> Self {
        let home = Folder::default();
        write_chart(&home, "web");
        home.write("web/crds/lamps.yaml", definition("watts"));
        for arguments in ["package web --destination served", "repo index served"] {
            run(tool("helm").current_dir(home.path("")).args(arguments.split(' ')), "").ok();
        }
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(AtomicUsize::new(0));
        let (counted, served) = (Arc::clone(&requests), home.path("served"));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                counted.fetch_add(1, Ordering::SeqCst);
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let body = fs::read(served.clone() + head[0].split(' ').nth(1).unwrap()).unwrap();
                let head = format!(
                    "HTTP/1.1 200 OK\r\nContent-Length: {}\r\nConnection: close\r\n\r\n",
                    body.len()
                );
                drop(stream.write_all(&[head.as_bytes(), &body].concat()));
            }
        });
        Self { url, requests, home }
    }

    /// Also returns how many requests the run has made.
    fn check(&self, folder: &Folder, flags: &[&str]) -> (Ran, usize) {
        let mut command = command(folder, &[&[".", "--render"], flags].concat());
        let ran = run(command.env("XDG_CACHE_HOME", self.home.path("cache")), "");
        (ran, self.requests.swap(0, Ordering::SeqCst))
    }
}

fn flux(url: &str, version: &str) -> String {
    format!(
        "apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {{name: all, namespace: shop}}
spec: {{url: '{url}'}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: web, namespace: shop}}
spec:
  chart: {{spec: {{chart: web, version: {version}, sourceRef: {{kind: HelmRepository, name: all}}}}}}
  values: {{image: 'web:latest'}}
---
{{apiVersion: a.example/v1, kind: Lamp, metadata: {{name: desk, namespace: shop}}, spec: {{volts: 1}}}}
"
    )
}

#[test]
fn a_chart_is_downloaded_only_when_asked_and_only_once() {
    if !has_tools() {
        return;
    }
    let charts = ChartRepository::start();
    let folder = repository(&[("prod/web.yaml", &flux(&charts.url, "1.0.0"))]);
    let (ran, requests) = charts.check(&folder, &[]);
    assert_eq!((ran.code, requests), (0, 0), "{ran:?}");
    assert_mentions(&ran.err, &["1 HelmRelease (shop/web)", "--fetch"]);
    for is_cached in [false, true] {
        let (ran, requests) = charts.check(&folder, &["--fetch"]);
        assert_eq!((ran.code, requests == 0), (1, is_cached), "{ran:?}");
        assert_mentions(&ran.out, &["error[no-latest-tag]", "prod/web.yaml:11", "spec.volts"]);
    }
    folder.write("prod/web.yaml", flux(&charts.url, "2.0.0"));
    let (ran, _) = charts.check(&folder, &["--fetch"]);
    assert!(ran.code == 2 && ran.err.contains("cannot fetch the chart \"web 2.0.0\""), "{ran:?}");
}

#[test]
fn applications_dependencies_and_kustomizations_get_remote_charts() {
    if !has_tools() {
        return;
    }
    let charts = ChartRepository::start();
    let url = &charts.url;
    let application = super::application(
        "web",
        "chart: web, targetRevision: 1.x, helm: {values: 'image: web:latest'}",
    )
    .replace("https://git.example/team/deploy.git", url);
    let chart = format!(
        "{{apiVersion: v2, name: outer, version: 1.0.0, dependencies: [{{name: web, version: 1.0.0, repository: '{url}'}}]}}"
    );
    let kustomization = format!(
        "helmCharts: [{{name: web, version: 1.0.0, repo: '{url}', releaseName: web, valuesInline: {{image: 'web:latest'}}}}]"
    );
    for files in [
        &[("app/web.yaml", &*application)][..],
        &[("app/Chart.yaml", &chart), ("app/values.yaml", "web: {image: 'web:latest'}")],
        &[("app/kustomization.yaml", &kustomization)],
    ] {
        let folder = repository(files);
        let (ran, requests) = charts.check(&folder, &[]);
        assert!(requests == 0 && ran.err.contains("--fetch is not given"), "{ran:?}");
        let (ran, _) = charts.check(&folder, &["--fetch"]);
        assert!(ran.code == 1 && ran.out.contains("error[no-latest-tag]"), "{ran:?}");
        assert_eq!(fs::read_dir(folder.path("app")).unwrap().count(), files.len());
    }
}
