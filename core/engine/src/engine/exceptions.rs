//! Finding the exception that covers a request.

use doorward_object::field::Mode;
use doorward_object::review::Request;
use doorward_object::text;
use jiff::Timestamp;

use crate::settings::{CommonSettings, Exception};

impl CommonSettings {
    /// Whether the policy's faults would deny this request.
    pub(super) fn enforces(&self, request: &Request<'_>) -> bool {
        self.mode == Mode::Enforce
            && (self.exceptions.is_empty() || self.exception_for(request, drop).is_none())
    }

    /// Returns the first unexpired exception that covers the request. If only expired exceptions
    /// cover it, each is reported through `warn`, so that the user learns why a request that used
    /// to pass no longer does.
    pub(super) fn exception_for(
        &self,
        request: &Request<'_>,
        mut warn: impl FnMut(String),
    ) -> Option<&Exception> {
        let now = Timestamp::now();
        let covering = || self.exceptions.iter().filter(|exception| exception.covers(request));
        let in_force = covering().find(|exception| exception.end.is_none_or(|end| now < end));
        if in_force.is_some() {
            return in_force;
        }
        for expired in covering() {
            let reason = text::quoted(expired.reason());
            let end = expired.end.unwrap_or(now);
            warn(format!("the exception {reason} expired at {end}"));
        }
        None
    }
}

impl Exception {
    fn covers(&self, request: &Request<'_>) -> bool {
        let label = |key: &str| request.metadata()?.find_str(&["labels", key]);
        self.namespace.as_ref().is_none_or(|glob| glob.matches(&request.namespace()))
            && self.name.as_ref().is_none_or(|glob| glob.matches(&request.name_or_prefix()))
            && self.written.kind.as_ref().is_none_or(|kind| *kind == request.kind())
            && self
                .written
                .group
                .as_ref()
                .is_none_or(|group| request.user_groups().any(|own| own == *group))
            && self
                .written
                .workload
                .as_ref()
                .is_none_or(|name| request.workloads().iter().any(|workload| workload.is(name)))
            && self.written.user.as_ref().is_none_or(|user| *user == request.user())
            && self
                .written
                .labels
                .iter()
                .flatten()
                .all(|(key, value)| label(key).as_deref() == Some(value))
    }
}
