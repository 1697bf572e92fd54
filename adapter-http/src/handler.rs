//! Handles one HTTP request, from its headers to its response.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use actix_web::dev::{Payload, ServiceRequest, ServiceResponse};
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::http::{ConnectionType, StatusCode};
use actix_web::{HttpRequest, HttpResponse, web};
use doorward_engine::gateway::{HEALTHY, Head, Probe, Refusal, Route, answer_ping};

use crate::Shared;
use crate::judge::Case;
use crate::tls::VerifiedClient;

const JSON: HeaderValue = HeaderValue::from_static("application/json");
const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) async fn serve(
    shared: Arc<Shared>,
    request: ServiceRequest,
) -> actix_web::Result<ServiceResponse> {
    let (request, mut payload) = request.into_parts();
    let mut response = answer(&shared, &request, &mut payload).await.unwrap_or_else(|refusal| {
        if !matches!(refusal, Refusal::ShuttingDown | Refusal::NotRegistered) {
            let peer = request.peer_addr().map(tracing::field::display);
            tracing::warn!(code = refusal.status(), peer, cause = %refusal, "refused a request");
            shared.metrics.count_refusal(refusal.status());
        }
        refuse(&refusal)
    });
    if shared.is_stopping.load(Ordering::Relaxed) {
        response.head_mut().set_connection_type(ConnectionType::Close);
    }
    Ok(ServiceResponse::new(request, response))
}

pub(crate) async fn serve_admin(shared: web::Data<Shared>, request: HttpRequest) -> HttpResponse {
    let unknown =
        || Refusal::UnknownPath("this port serves only /healthz, /readyz and /metrics".to_owned());
    let asked = Probe::asked_by(&head_of(&request)).and_then(|asked| asked.ok_or_else(unknown));
    asked.and_then(|asked| probe(&shared, asked)).unwrap_or_else(|refusal| refuse(&refusal))
}

async fn answer(
    shared: &Arc<Shared>,
    request: &HttpRequest,
    payload: &mut Payload,
) -> Result<HttpResponse, Refusal> {
    let arrived = Instant::now();
    let head = head_of(request);
    let is_stranger =
        shared.requires_client_certificate && request.conn_data::<VerifiedClient>().is_none();
    if is_stranger && Probe::asked_by(&head)?.is_none() {
        return Err(Refusal::NoClientCertificate);
    }
    let served = shared.served.get();
    let (route, call, share) = match served.gateway.route(&head, arrived)? {
        Route::Probe(asked) => return probe(shared, asked),
        Route::Ping => {
            let body = shared.budget.read(request, payload).await?;
            return Ok(json(StatusCode::OK, answer_ping(body.bytes())?));
        }
        Route::Review(route, call, share) => (route, call, share),
    };
    let body = shared.budget.read(request, payload).await?;
    let case = Case { served, route, body, arrived, trace: head.trace() };
    let response = case.judge(shared, call, share).await?;
    Ok(json(StatusCode::OK, response))
}

fn head_of(request: &HttpRequest) -> Head<'_> {
    let header = |name| request.headers().get(name).map(HeaderValue::as_bytes);
    Head {
        method: request.method().as_str(),
        path: request.uri().path(),
        query: request.query_string(),
        content_type: header(header::CONTENT_TYPE),
        authorization: header(header::AUTHORIZATION),
        traceparent: header(TRACEPARENT),
    }
}

fn probe(shared: &Shared, probe: Probe) -> Result<HttpResponse, Refusal> {
    match probe {
        Probe::Readiness if shared.is_stopping.load(Ordering::Relaxed) => {
            Err(Refusal::ShuttingDown)
        }
        Probe::Readiness if !shared.is_ready() => Err(Refusal::NotRegistered),
        Probe::Health | Probe::Readiness => Ok(json(StatusCode::OK, HEALTHY.to_owned())),
        Probe::Metrics => {
            let ready = (Vec::new(), shared.is_ready().into());
            shared.metrics.ready.replace(shared.answers_reviews.then_some(ready));
            Ok(HttpResponse::Ok().content_type(OPEN_METRICS).body(shared.metrics.render()))
        }
    }
}

fn refuse(refusal: &Refusal) -> HttpResponse {
    let mut response = json(
        StatusCode::from_u16(refusal.status()).unwrap_or(StatusCode::BAD_REQUEST),
        refusal.body(),
    );
    if let Some((name, value)) = refusal.header() {
        response
            .headers_mut()
            .insert(HeaderName::from_static(name), HeaderValue::from_static(value));
    }
    response
}

fn json(status: StatusCode, body: String) -> HttpResponse {
    let mut response =
        HttpResponse::with_body(status, web::Bytes::from(body)).map_into_boxed_body();
    response.headers_mut().insert(header::CONTENT_TYPE, JSON);
    response
}
