//! Connections to an API server: proxy, TLS, and recovery from connections that died silently.
//!
//! The HTTP stack of `kube` is not used. It cannot trust an intermediate CA or the system's CAs,
//! and it cannot be told to bypass its pooled connections.

use std::net::IpAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::{Either, select};
use http::{Request, Response};
use hyper::body::Incoming;
use hyper_openssl::client::legacy::{HttpsConnector, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::{self, Client};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use openssl::ssl::{SslConnector, SslConnectorBuilder, SslMethod, SslVerifyMode};
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};

use crate::proxy::{Proxy, bare_host};

/// A request with no answer after this long is also sent on a new connection. That leaves time for
/// the second attempt within the shortest webhook timeout, which is one second.
const HEDGE_AFTER: Duration = Duration::from_millis(500);

const CONNECT_TIME: Duration = Duration::from_secs(30);

/// Caps the buffer of a connection. Each watch has its own connection, and hyper would let each
/// buffer grow to 400 KB.
const BUFFER_BYTES: usize = 64 << 10;

/// Opens a stream to the API server, directly or through a proxy. TLS is added on top of it.
type Dialer = BoxCloneSyncService<http::Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;
pub(crate) type Pool = Client<HttpsConnector<Dialer>, Body>;

pub(crate) fn client(config: &Config, proxy: Option<&Proxy>) -> Result<kube::Client, BoxError> {
    let connector = with_tls(dialer(proxy)?, config)?;
    let connections = Arc::new(Connections { pool: Mutex::new(new_pool(&connector)), connector });
    // An API server answers 429 while it fills the cache of a resource. `Retry-After` is not obeyed,
    // because an aggregated API that is down would then keep its 503 from the user for a minute.
    let retry = RetryPolicy::new(Duration::from_millis(50), Duration::from_secs(2), 8, false)?;
    // The error is discarded, because it holds the auth provider's output, which may be secret.
    let credentials = config.auth_layer().map_err(|_| "its credentials cannot be had")?;
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .retry(retry)
        .option_layer(credentials)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service_fn(move |request| Arc::clone(&connections).send(request));
    Ok(kube::Client::new(service, "default"))
}

/// A client for any server that the system's CAs vouch for.
pub(crate) fn public_client(proxy: Option<&Proxy>) -> Result<Pool, BoxError> {
    let mut tls = SslConnector::builder(SslMethod::tls())?;
    trust_system(&mut tls)?;
    Ok(new_pool(&HttpsConnector::with_connector(dialer(proxy)?, tls)?))
}

fn dialer(proxy: Option<&Proxy>) -> Result<Dialer, BoxError> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIME));
    let Some(Proxy(proxy)) = proxy else {
        return Ok(Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from)));
    };
    let url = proxy.uri().clone();
    let mut tls = SslConnector::builder(SslMethod::tls())?;
    if url.scheme_str() == Some("https") {
        trust_system(&mut tls)?;
    }
    let to_proxy = HttpsConnector::with_connector(tcp, tls)?;
    if matches!(url.scheme_str(), Some("http" | "https")) {
        let mut tunnel = Tunnel::new(url, to_proxy);
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        return Ok(Dialer::new(tunnel.map_err(|error| ProxyError(error.into()).into())));
    }
    let mut socks = SocksV5::new(url, to_proxy);
    if let Some((user, password)) = proxy.raw_auth() {
        socks = socks.with_auth(user.to_owned(), password.to_owned());
    }
    Ok(Dialer::new(socks.map_err(|error| ProxyError(error.to_string().into()).into())))
}

#[derive(Debug, thiserror::Error)]
#[error("the proxy failed")]
struct ProxyError(#[source] BoxError);

fn with_tls(dialer: Dialer, config: &Config) -> Result<HttpsConnector<Dialer>, BoxError> {
    let mut tls = config.openssl_ssl_connector_builder()?;
    // Like Go, trust any certificate that is given as a CA, even if it is not a root.
    tls.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    if config.accept_invalid_certs {
        tls.set_verify(SslVerifyMode::NONE);
    } else if config.root_cert.is_none() {
        trust_system(&mut tls)?;
    }
    let given = config.tls_server_name.as_deref().filter(|name| !name.is_empty());
    let name = given.unwrap_or_else(|| bare_host(&config.cluster_url)).to_owned();
    let mut connector = HttpsConnector::with_connector(dialer, tls)?;
    connector.set_callback(move |tls, _| {
        // The default SNI and host name check would use the URL's host, including the brackets of
        // an IPv6 address. So both are turned off here and set by hand below.
        tls.set_use_server_name_indication(false);
        tls.set_verify_hostname(false);
        if let Ok(address) = name.parse::<IpAddr>() {
            return tls.param_mut().set_ip(address);
        }
        tls.set_hostname(&name)?;
        tls.param_mut().set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
        tls.param_mut().set_host(&name)
    });
    Ok(connector)
}

/// Loads the system's CAs. A statically linked OpenSSL does not know where the system keeps them.
fn trust_system(tls: &mut SslConnectorBuilder) -> Result<(), BoxError> {
    let found = openssl_probe::probe();
    if let Some(file) = &found.cert_file {
        tls.load_verify_locations(Some(file), None)
            .map_err(|error| format!("{}: holds no authority: {error}", file.display()))?;
    }
    for folder in &found.cert_dir {
        tls.load_verify_locations(None, Some(folder))?;
    }
    Ok(())
}

fn new_pool(connector: &HttpsConnector<Dialer>) -> Pool {
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .http1_max_buf_size(BUFFER_BYTES)
        .build(connector.clone())
}

struct Connections {
    connector: HttpsConnector<Dialer>,
    pool: Mutex<Pool>,
}

impl Connections {
    /// Sends a request. A GET may be sent twice, and anything else goes once on a new connection.
    ///
    /// A pooled connection may have died silently, behind a NAT or while a Lambda function was
    /// frozen. The other pooled connections have then died too, so if a new connection answers
    /// first, its pool replaces the old pool.
    async fn send(
        self: Arc<Self>,
        request: Request<Body>,
    ) -> Result<Response<Incoming>, legacy::Error> {
        if request.method() != http::Method::GET {
            return new_pool(&self.connector).request(request).await;
        }
        let (head, _) = request.into_parts();
        let send = |pool: &Pool| pool.request(Request::from_parts(head.clone(), Body::empty()));
        let mut pooled = send(&self.pool.lock().unwrap_or_else(PoisonError::into_inner));
        let fresh = pin!(async {
            let pool = new_pool(&self.connector);
            let response = send(&pool).await?;
            *self.pool.lock().unwrap_or_else(PoisonError::into_inner) = pool;
            Ok(response)
        });
        match timeout(HEDGE_AFTER, &mut pooled).await {
            Ok(Err(error)) if !error.is_connect() => fresh.await,
            Ok(result) => result,
            Err(_) => match select(pooled, fresh).await {
                Either::Left((Ok(response), _)) | Either::Right((Ok(response), _)) => Ok(response),
                Either::Left((Err(_), fresh)) => fresh.await,
                Either::Right((Err(_), pooled)) => pooled.await,
            },
        }
    }
}
