//! HTTP error responses, which hold no AdmissionReview.

use doorward_object::review::ReviewError;
use serde_json::json;

/// Why a request gets an HTTP error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// 400 for an invalid review, 413 for one that is too large, or 429 if memory is short.
    #[error(transparent)]
    Review(#[from] ReviewError),
    /// 400: the transport could not read the body.
    #[error("{0}")]
    Unreadable(String),
    /// 401
    #[error("a valid token is required, as a bearer token or as the path prefix /t/<token>")]
    NoToken,
    /// 401
    #[error("a client certificate signed by the configured authority is required")]
    NoClientCertificate,
    /// 404
    #[error("{0}")]
    UnknownPath(String),
    /// 405, with the method to use.
    #[error("this path takes only {0}")]
    WrongMethod(&'static str),
    /// 408
    #[error("the body did not arrive in time")]
    TooSlow,
    /// 415
    #[error("the Content-Type must be application/json")]
    WrongContentType,
    /// 429. The API server tries again.
    #[error("too much is in flight; try again")]
    Overloaded,
    /// 503
    #[error("the server is shutting down")]
    ShuttingDown,
    /// 503
    #[error("the webhooks do not yet have this replica's token and certificate authority")]
    NotRegistered,
}

impl Refusal {
    /// The statuses that a bad request or an overload can cause.
    pub const STATUSES: [u16; 8] = [400, 401, 404, 405, 408, 413, 415, 429];

    /// The HTTP status.
    pub fn status(&self) -> u16 {
        match self {
            Self::Review(ReviewError::TooLarge) => 413,
            Self::Overloaded | Self::Review(ReviewError::NoMemory) => 429,
            Self::Review(_) | Self::Unreadable(_) => 400,
            Self::NoToken | Self::NoClientCertificate => 401,
            Self::UnknownPath(_) => 404,
            Self::WrongMethod(_) => 405,
            Self::TooSlow => 408,
            Self::WrongContentType => 415,
            Self::ShuttingDown | Self::NotRegistered => 503,
        }
    }

    /// The header that goes with the status.
    pub fn header(&self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::NoToken => Some(("www-authenticate", "Bearer")),
            Self::WrongMethod(method) => Some(("allow", method)),
            _ if matches!(self.status(), 429 | 503) => Some(("retry-after", "1")),
            _ => None,
        }
    }

    /// The body: a Kubernetes `Status`, whose message an API server passes on to its user.
    pub fn body(&self) -> String {
        let code = self.status();
        let message = self.to_string();
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code, "message": message})
            .to_string()
    }
}
