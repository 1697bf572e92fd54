//! Sends requests with the current credentials, and renews the credentials when needed.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_engine::settings::{Eks, Live};
use futures_util::AsyncBufRead;
use kube::Config;
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;

use crate::credentials::{Credentials, Source, TokenSource};
use crate::error::ApiError;
use crate::proxy::Proxy;
use crate::{config, connection};

/// Credentials younger than this are not renewed after a 401, because newly fetched ones would be
/// refused too.
const NEW_FOR: Duration = Duration::from_secs(1);

pub(crate) struct Sessions {
    origin: Arc<Origin>,
    current: Arc<Mutex<Arc<Session>>>,
    eks: Option<(Eks, Arc<dyn TokenSource>)>,
}

/// What each session is made from.
struct Origin {
    config: Config,
    proxy: Option<Proxy>,
    source: Option<Source>,
}

/// A client with one set of credentials. It is replaced when they expire or are refused.
struct Session {
    client: kube::Client,
    credentials: Credentials,
    started: Instant,
}

impl Sessions {
    /// Loads the configuration and the first credentials. Nothing is sent to the API server.
    pub async fn open(
        live: Live,
        eks_tokens: Option<Arc<dyn TokenSource>>,
    ) -> Result<Self, String> {
        let placed = |problem: String| format!("{}: {problem}", config::place_of(&live));
        let eks = match (&live, eks_tokens) {
            (Live::Eks(cluster), Some(tokens)) => Some((cluster.clone(), tokens)),
            (Live::Eks(_), None) => {
                return Err("state.eks: only the Lambda function reads EKS with its own role; \
                    here, use the kubeconfig of `aws eks update-kubeconfig`"
                    .to_owned());
            }
            _ => None,
        };
        let (mut config, proxy) = config::load(&live).await.map_err(placed)?;
        let source = Source::take_from(&mut config.auth_info);
        let origin = Origin { config, proxy, source };
        let first = origin.start_session(None).map_err(placed)?;
        Ok(Self { origin: Arc::new(origin), current: Arc::new(Mutex::new(Arc::new(first))), eks })
    }

    /// Sends a GET and returns the response body. `verb` and `resource` name the RBAC permission
    /// that the request needs, for the error message.
    pub async fn get(
        &self,
        path: &str,
        verb: &'static str,
        resource: &str,
    ) -> Result<impl AsyncBufRead + Send + Unpin + use<>, ApiError> {
        self.send(http::Method::GET, path, String::new(), verb, resource).await
    }

    /// Like `get`, with any method and a body in JSON.
    pub async fn send(
        &self,
        method: http::Method,
        path: &str,
        body: String,
        verb: &'static str,
        resource: &str,
    ) -> Result<impl AsyncBufRead + Send + Unpin + use<>, ApiError> {
        let mut session = self.current(None).await?;
        let mut may_renew = self.origin.source.is_some() && session.started.elapsed() > NEW_FOR;
        loop {
            let mut request = self.request(path, &session)?;
            if !body.is_empty() {
                (*request.method_mut(), *request.body_mut()) =
                    (method.clone(), body.clone().into_bytes());
                request
                    .headers_mut()
                    .insert("content-type", http::HeaderValue::from_static("application/json"));
            }
            let answer = session.client.request_stream(request).await;
            match answer.map_err(|error| ApiError::from_client(error, verb, resource)) {
                Err(ApiError::Refused(401, _)) if may_renew => may_renew = false,
                answer => return answer.map(Box::pin),
            }
            session = self.current(Some(&session)).await?;
        }
    }

    fn request(&self, path: &str, session: &Session) -> Result<http::Request<Vec<u8>>, ApiError> {
        let token = match &self.eks {
            Some((cluster, tokens)) => Some(tokens.token(cluster).map_err(ApiError::unusable)?),
            None => session.credentials.token.clone(),
        };
        let mut request = http::Request::get(path).header("accept", "application/json");
        if let Some(token) = token {
            let value = http::HeaderValue::try_from(format!("Bearer {token}"));
            let problem = "the token holds a line break or another control character";
            request =
                request.header("authorization", value.map_err(|_| ApiError::unusable(problem))?);
        }
        request.body(Vec::new()).map_err(ApiError::unusable)
    }

    /// Returns the current session. A new one is started first if the current one has expired or is
    /// the session `refused`.
    async fn current(&self, refused: Option<&Arc<Session>>) -> Result<Arc<Session>, ApiError> {
        let mut current = Arc::clone(&self.current).lock_owned().await;
        let has_ended = current.credentials.end.is_some_and(|end| end <= SystemTime::now());
        if !has_ended && !refused.is_some_and(|refused| Arc::ptr_eq(refused, &current)) {
            return Ok(Arc::clone(&current));
        }
        // The blocking task owns the lock and stores the session itself. So even if this lookup
        // times out before the plugin finishes, the next lookup gets the new credentials.
        let origin = Arc::clone(&self.origin);
        let renewal = spawn_blocking(move || {
            *current = Arc::new(origin.start_session(Some(&current)).map_err(ApiError::Unusable)?);
            Ok(Arc::clone(&current))
        });
        renewal.await.map_err(ApiError::unusable)?
    }
}

impl Origin {
    fn start_session(&self, last: Option<&Session>) -> Result<Session, String> {
        let credentials = match &self.source {
            Some(source) => source.fetch(last.map(|last| &last.credentials))?,
            None => Credentials::default(),
        };
        let client = match last {
            Some(last) if last.credentials.identity == credentials.identity => last.client.clone(),
            _ => self.client(&credentials)?,
        };
        Ok(Session { client, credentials, started: Instant::now() })
    }

    fn client(&self, credentials: &Credentials) -> Result<kube::Client, String> {
        let mut config = self.config.clone();
        if let Some((certificate, key)) = &credentials.identity {
            config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(certificate));
            config.auth_info.client_key_data = Some(BASE64_STANDARD.encode(key).into());
        }
        connection::client(&config, self.proxy.as_ref()).map_err(|error| error.to_string())
    }
}
