//! Starts the listeners and shuts them down gracefully.

use std::error::Error;
use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use actix_web::{App, HttpServer, web};
use doorward_object::text::quoted;
use openssl::ssl::SslAcceptorBuilder;
use socket2::SockRef;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;

use crate::{Flags, Shared, handler, tls};

/// Longer than the API server's 90 s. If we closed first, the close could cross a request, and
/// the API server does not retry that.
const KEEP_ALIVE: Duration = Duration::from_secs(120);

/// Requests get this long to finish at shutdown. It is the longest that an API server waits.
const DRAIN_SECONDS: u64 = 30;

const BACKLOG: i32 = 4096;

pub(crate) async fn serve(
    flags: &Flags,
    acceptor: Option<SslAcceptorBuilder>,
    shared: Arc<Shared>,
) -> Result<(), Box<dyn Error>> {
    let stop = stop_signal(flags.shutdown_delay, Arc::clone(&shared))?;
    let workers = flags.workers();
    let listener = bind("--listen", flags.listen())?;
    let address = listener.local_addr()?;
    let admin_listener =
        flags.admin_listen.as_deref().map(|at| bind("--admin-listen", at)).transpose()?;
    let admin_address = admin_listener.as_ref().map(TcpListener::local_addr).transpose()?;

    let for_workers = Arc::clone(&shared);
    let server = HttpServer::new(move || {
        let shared = Arc::clone(&for_workers);
        App::new().default_service(actix_web::dev::fn_service(move |request| {
            handler::serve(Arc::clone(&shared), request)
        }))
    })
    .workers(workers)
    .max_connections((flags.max_connections as usize).div_ceil(workers))
    .keep_alive(KEEP_ALIVE)
    .tcp_nodelay(true)
    .tls_handshake_timeout(flags.header_timeout)
    .client_request_timeout(flags.header_timeout)
    .on_connect(tls::note_client)
    .shutdown_signal(stop)
    .shutdown_timeout(DRAIN_SECONDS);
    let server = match acceptor {
        Some(acceptor) => server.listen_openssl(listener, acceptor)?,
        None => server.listen(listener)?,
    };

    // The admin port has its own thread, so that probes pass even when reviews exhaust the limits.
    let (stop_admin, admin_stopped) = oneshot::channel::<()>();
    if let Some(listener) = admin_listener {
        let shared = web::Data::from(shared);
        let admin = HttpServer::new(move || {
            App::new().app_data(shared.clone()).default_service(web::to(handler::serve_admin))
        })
        .workers(1)
        .max_connections(256)
        .client_request_timeout(flags.header_timeout)
        .shutdown_signal(async { drop(admin_stopped.await) });
        actix_web::rt::spawn(admin.listen(listener)?.run());
    }
    let admin = admin_address.map(tracing::field::display);
    tracing::info!(%address, admin, tls = !flags.disable_tls, workers, "listening");
    server.run().await?;
    drop(stop_admin);
    tracing::info!("stopped");
    Ok(())
}

fn bind(flag: &str, address: &str) -> Result<TcpListener, String> {
    let bound = match address.strip_prefix(':').filter(|port| port.parse::<u16>().is_ok()) {
        // `[::]` accepts IPv4 too, but a node may have no IPv6, so fall back to `0.0.0.0`.
        Some(port) => TcpListener::bind(format!("[::]:{port}"))
            .or_else(|_| TcpListener::bind(format!("0.0.0.0:{port}"))),
        None => TcpListener::bind(address),
    };
    // Raise the backlog. The standard library's is only 128, and an API server opens a connection
    // for each call.
    let bound =
        bound.and_then(|listener| SockRef::from(&listener).listen(BACKLOG).map(|()| listener));
    bound.map_err(|error| format!("{flag}: cannot listen on {}: {error}", quoted(address)))
}

/// Returns a future that completes when the server should stop accepting connections. It waits for
/// `delay` after SIGTERM, because calls keep coming until the pod is removed from its Service.
fn stop_signal(
    delay: Duration,
    shared: Arc<Shared>,
) -> io::Result<impl Future<Output = ()> + Send + use<>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => return,
        }
        shared.is_stopping.store(true, Ordering::Relaxed);
        tracing::info!(
            seconds = delay.as_secs_f64(),
            "unready; serving until the shutdown delay ends"
        );
        tokio::select! {
            () = tokio::time::sleep(delay) => {}
            _ = interrupt.recv() => {}
        }
    })
}
