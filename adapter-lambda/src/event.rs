//! Extracts the HTTP request from a Lambda event, and builds the response in the matching format.
//!
//! `lambda_http`'s own conversion is not used, because it panics on bad base64 and on paths that
//! are not valid URIs.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use doorward_engine::gateway::{Head, Refusal};
use lambda_http::aws_lambda_events::alb::AlbTargetGroupRequest;
use lambda_http::aws_lambda_events::apigw::{ApiGatewayProxyRequest, ApiGatewayV2httpRequest};
use lambda_http::aws_lambda_events::query_map::QueryMap;
use lambda_http::http::{HeaderMap, Method, StatusCode, header};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

const EXPECTED: &str = "expected the event of a function URL, an API Gateway or an ALB";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Front {
    /// A function URL, or an HTTP API with the payload format 2.0.
    Version2,
    /// A REST API, or an HTTP API with the payload format 1.0.
    Version1,
    LoadBalancer {
        has_multi_value_headers: bool,
    },
}

pub(crate) struct HttpEvent {
    front: Front,
    method: Method,
    /// The request path, without the API Gateway stage.
    path: String,
    query: String,
    headers: HeaderMap,
    body: Option<String>,
    is_base64: bool,
}

/// Just enough of an event to tell which kind of AWS service sent it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline {
    /// The payload format. A REST API names none.
    version: Option<String>,
    request_context: ContextOutline,
}

#[derive(Deserialize)]
struct ContextOutline {
    http: Option<IgnoredAny>,
    elb: Option<IgnoredAny>,
}

impl HttpEvent {
    pub fn read(event: &str) -> Result<Self, String> {
        let Outline { version, request_context } = parse(event)?;
        match request_context {
            ContextOutline { http: Some(_), .. } => parse(event).map(Self::from_version_2),
            ContextOutline { elb: Some(_), .. } => parse(event).map(Self::from_load_balancer),
            _ if version.as_deref() == Some("1.0") => parse(event).map(Self::from_version_1),
            _ => parse(event).map(Self::from_rest_api),
        }
    }

    fn from_version_2(event: ApiGatewayV2httpRequest) -> Self {
        let path = event.raw_path.unwrap_or_default();
        Self {
            front: Front::Version2,
            method: event.request_context.http.method,
            path: without_stage(&path, event.request_context.stage.as_deref()).to_owned(),
            query: event.raw_query_string.unwrap_or_default(),
            headers: event.headers,
            body: event.body,
            is_base64: event.is_base64_encoded,
        }
    }

    /// Reads payload format 1.0 of an HTTP API. It is the same as a REST API's event, except that
    /// the stage is still in the path.
    fn from_version_1(mut event: ApiGatewayProxyRequest) -> Self {
        let stage = event.request_context.stage.as_deref();
        event.path = event.path.map(|path| without_stage(&path, stage).to_owned());
        Self::from_rest_api(event)
    }

    fn from_rest_api(event: ApiGatewayProxyRequest) -> Self {
        Self {
            front: Front::Version1,
            method: event.http_method,
            path: event.path.unwrap_or_default(),
            query: timeout_in([
                &event.multi_value_query_string_parameters,
                &event.query_string_parameters,
            ]),
            headers: merged(event.headers, event.multi_value_headers),
            body: event.body,
            is_base64: event.is_base64_encoded,
        }
    }

    fn from_load_balancer(event: AlbTargetGroupRequest) -> Self {
        Self {
            front: Front::LoadBalancer {
                has_multi_value_headers: !event.multi_value_headers.is_empty(),
            },
            method: event.http_method,
            path: event.path.unwrap_or_default(),
            query: timeout_in([
                &event.multi_value_query_string_parameters,
                &event.query_string_parameters,
            ]),
            headers: merged(event.headers, event.multi_value_headers),
            body: event.body,
            is_base64: event.is_base64_encoded,
        }
    }

    pub fn head(&self) -> Head<'_> {
        let header = |name| self.headers.get(name).map(header::HeaderValue::as_bytes);
        Head {
            method: self.method.as_str(),
            path: &self.path,
            query: &self.query,
            content_type: header(header::CONTENT_TYPE),
            authorization: header(header::AUTHORIZATION),
            traceparent: self.headers.get("traceparent").map(header::HeaderValue::as_bytes),
        }
    }

    pub fn take_body(&mut self) -> Result<Vec<u8>, Refusal> {
        let body = self.body.take().unwrap_or_default();
        if !self.is_base64 {
            return Ok(body.into_bytes());
        }
        let unreadable = |_| {
            Refusal::Unreadable(
                "the body is not base64, although isBase64Encoded is true".to_owned(),
            )
        };
        BASE64_STANDARD.decode(body).map_err(unreadable)
    }

    pub fn answer(&self, status: u16, header: Option<(&str, &str)>, body: String) -> Value {
        let mut answer = json!({"statusCode": status, "isBase64Encoded": false});
        answer["body"] = body.into();
        let is_multi_value = self.front == Front::LoadBalancer { has_multi_value_headers: true };
        let headers = [("content-type", "application/json")].into_iter().chain(header);
        let headers = headers.map(|(name, value)| {
            (name.to_owned(), if is_multi_value { json!([value]) } else { json!(value) })
        });
        answer[if is_multi_value { "multiValueHeaders" } else { "headers" }] =
            Map::from_iter(headers).into();
        if self.front == Front::Version2 {
            // `cookies` is optional for AWS, but cargo-lambda's emulator fails without it.
            answer["cookies"] = json!([]);
        }
        if let (Front::LoadBalancer { .. }, Ok(status)) = (self.front, StatusCode::from_u16(status))
        {
            answer["statusDescription"] = status.to_string().into();
        }
        answer
    }
}

/// Parses the event. serde's message is passed on only for a missing field, because its other
/// messages would quote the event's content.
fn parse<T: DeserializeOwned>(event: &str) -> Result<T, String> {
    serde_json::from_str(event).map_err(|error| match error.to_string() {
        missing if missing.starts_with("missing field") => format!("{EXPECTED}: {missing}"),
        _ => format!(
            "{EXPECTED}: a value of another type at line {} column {}",
            error.line(),
            error.column()
        ),
    })
}

/// An HTTP API puts its stage before the path, unless it is called through a custom domain.
fn without_stage<'a>(path: &'a str, stage: Option<&str>) -> &'a str {
    let rest = stage.and_then(|stage| path.strip_prefix('/')?.strip_prefix(stage));
    rest.filter(|rest| rest.is_empty() || rest.starts_with('/')).unwrap_or(path)
}

fn merged(mut single: HeaderMap, multiple: HeaderMap) -> HeaderMap {
    single.extend(multiple);
    single
}

fn timeout_in(queries: [&QueryMap; 2]) -> String {
    let timeout = queries.into_iter().find_map(|query| query.first("timeout"));
    timeout.map(|timeout| format!("timeout={timeout}")).unwrap_or_default()
}
