//! Downloads a file through the same proxies and TLS as the requests to an API server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::header::{AUTHORIZATION, LOCATION, USER_AGENT};
use http::{Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use kube::client::Body;
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use url::Url;

use crate::connection::{Pool, public_client};
use crate::error::causes;
use crate::proxy::Proxy;
use crate::worker::Worker;

/// The largest file that is taken.
pub const MAX_MIB: usize = 32;

/// How long a server may say nothing, and how long a whole download may take.
const MAX_SILENCE: Duration = Duration::from_secs(10);
const MAX_TIME: Duration = Duration::from_secs(60);

const MAX_REDIRECTS: usize = 5;

/// Why a file was not downloaded. No message has the URL, which may hold a token.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DownloadError {
    /// No answer came, so other files of the server will fail too.
    #[error("{0}")]
    Unreachable(String),
    /// The answer was neither the file nor a 404.
    #[error("{0}")]
    Unusable(String),
}

use DownloadError::{Unreachable, Unusable};

/// Several threads may download at once, and share the connections.
pub struct Downloader {
    worker: Worker,
    pools: Arc<Pools>,
}

/// The connections to each scheme and host, since the proxy depends on both.
#[derive(Default)]
struct Pools(Mutex<HashMap<String, Pool>>);

impl Downloader {
    /// Starts the thread that does the work.
    pub fn start() -> std::io::Result<Self> {
        Ok(Self { worker: Worker::start()?, pools: Arc::default() })
    }

    /// Returns the content, or `None` if the server answers 404.
    pub fn get(&self, url: &str) -> Result<Option<Vec<u8>>, DownloadError> {
        let url = url.parse().map_err(|cause| Unusable(format!("it is not a URL: {cause}")))?;
        let work = follow(Arc::clone(&self.pools), url);
        self.worker.wait(work, Instant::now() + MAX_TIME).unwrap_or_else(|_| {
            Err(Unreachable(format!("it takes longer than {} s", MAX_TIME.as_secs())))
        })
    }
}

impl Pools {
    fn of(&self, url: &Uri) -> Result<Pool, DownloadError> {
        let mut pools = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pool) = pools.get(&origin(url)) {
            return Ok(pool.clone());
        }
        let proxy = Proxy::from_environment(url).map_err(Unreachable)?;
        let pool = public_client(proxy.as_ref()).map_err(|cause| Unreachable(cause.to_string()))?;
        Ok(pools.entry(origin(url)).or_insert(pool).clone())
    }
}

fn origin(url: &Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    format!("{}://{authority}", url.scheme_str().unwrap_or_default())
}

fn silent<T>(_: T) -> DownloadError {
    Unreachable(format!("the server sent nothing for {} s", MAX_SILENCE.as_secs()))
}

async fn follow(pools: Arc<Pools>, mut url: Uri) -> Result<Option<Vec<u8>>, DownloadError> {
    for _ in 0..=MAX_REDIRECTS {
        let sent = timeout(MAX_SILENCE, pools.of(&url)?.request(request(&url)?));
        let response = sent.await.map_err(silent)?.map_err(|error| Unreachable(causes(&error)))?;
        match response.status() {
            StatusCode::OK => return content(response.into_body()).await.map(Some),
            StatusCode::NOT_FOUND => return Ok(None),
            status if status.is_redirection() => url = redirected(&url, &response)?,
            status => return Err(Unusable(format!("the server answered {status}"))),
        }
    }
    Err(Unusable(format!("the server redirects more than {MAX_REDIRECTS} times")))
}

fn request(url: &Uri) -> Result<Request<Body>, DownloadError> {
    let mut request = Request::get(url).header(USER_AGENT, "doorward");
    if let Some((user, _)) =
        url.authority().and_then(|authority| authority.as_str().rsplit_once('@'))
    {
        let mut credentials = Vec::from_iter(percent_decode_str(user));
        credentials.extend((!user.contains(':')).then_some(b':'));
        request =
            request.header(AUTHORIZATION, format!("Basic {}", BASE64_STANDARD.encode(credentials)));
    }
    request.body(Body::empty()).map_err(|cause| Unusable(cause.to_string()))
}

fn redirected(from: &Uri, response: &Response<Incoming>) -> Result<Uri, DownloadError> {
    let target =
        response.headers().get(LOCATION).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let target = Url::parse(&from.to_string())
        .and_then(|from| from.join(target))
        .ok()
        .filter(|_| !target.is_empty());
    let is_safe = |to: &Uri| to.scheme_str() == Some("https") || to.scheme() == from.scheme();
    let refusal = || Unusable("the server redirects to no URL, or to one without TLS".to_owned());
    target.and_then(|target| target.as_str().parse().ok()).filter(is_safe).ok_or_else(refusal)
}

async fn content(mut body: Incoming) -> Result<Vec<u8>, DownloadError> {
    let mut bytes = Vec::new();
    loop {
        // The hint is what remains of the announced length, so most large files are not read at all.
        if (bytes.len() as u64).saturating_add(body.size_hint().lower()) > (MAX_MIB as u64) << 20 {
            return Err(Unusable(format!("it is larger than the limit of {MAX_MIB} MiB")));
        }
        let Some(frame) = timeout(MAX_SILENCE, body.frame()).await.map_err(silent)? else {
            return Ok(bytes);
        };
        let frame = frame.map_err(|error| Unusable(format!("it broke off: {}", causes(&error))))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
    }
}
