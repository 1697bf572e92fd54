//! The ways in which a request to an API server fails.

use std::error::Error;

/// Why an API server gave no objects.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    /// The API server does not serve the resource in this version.
    #[error("the API server does not serve it")]
    NotServed,
    /// RBAC forbids the request.
    #[error("the RBAC permission to {verb} {resource} is missing: {message}")]
    Forbidden {
        /// The verb to grant.
        verb: &'static str,
        /// The resource to grant it on.
        resource: String,
        /// The API server's message, which names the user.
        message: String,
    },
    /// The API server refused for another reason, with this HTTP status and message.
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    /// A list's next page is no longer kept. The token goes on from there, in the present state.
    #[error("the list has expired")]
    Expired(String),
    /// No answer came.
    #[error("the API server cannot be reached: {0}")]
    Unreachable(String),
    /// The deadline passed.
    #[error("the API server did not answer in time")]
    TooSlow,
    /// The objects exceed their share of the memory for cluster state. The value is that share in
    /// MiB.
    #[error("the objects do not fit in their {0} MiB of state.max_memory_mib")]
    TooLarge(usize),
    /// The request could not be made, or its answer could not be read.
    #[error("{0}")]
    Unusable(String),
}

impl ApiError {
    pub(crate) fn unusable(cause: impl ToString) -> Self {
        Self::Unusable(cause.to_string())
    }

    pub(crate) fn from_client(error: kube::Error, verb: &'static str, resource: &str) -> Self {
        match error {
            kube::Error::Api(status) => match status.code {
                404 => Self::NotServed,
                410 if let Some(token) =
                    status.metadata.as_ref().and_then(|metadata| metadata.continue_.clone()) =>
                {
                    Self::Expired(token)
                }
                403 => {
                    Self::Forbidden { verb, resource: resource.to_owned(), message: status.message }
                }
                code => Self::Refused(code, status.message),
            },
            // The error's text is discarded, because it holds the auth provider's output.
            kube::Error::Auth(_) => {
                Self::unusable("the credentials of the kubeconfig cannot be had")
            }
            other => Self::Unreachable(causes(&other)),
        }
    }
}

impl From<std::io::Error> for ApiError {
    fn from(error: std::io::Error) -> Self {
        Self::Unreachable(causes(&error))
    }
}

impl From<tokio::time::error::Elapsed> for ApiError {
    fn from(_: tokio::time::error::Elapsed) -> Self {
        Self::TooSlow
    }
}

/// Joins the error's causes, without repeats. The innermost cause alone would not say why a
/// certificate was refused.
pub(crate) fn causes(error: &(dyn Error + 'static)) -> String {
    let mut said = Vec::<String>::new();
    for cause in std::iter::successors(error.source(), |&error| error.source()) {
        let text = cause.to_string();
        let is_wrapper = cause.is::<hyper_util::client::legacy::Error>();
        if !is_wrapper && !said.iter().any(|earlier| earlier.contains(&text)) {
            said.push(text);
        }
    }
    if said.is_empty() { error.to_string() } else { said.join(": ") }
}
