//! The call by which a server learns that the API server can reach it.
//!
//! The server registers a webhook that matches only a dry run of its own, and sends that dry run.
//! A failed call is ignored and leaves no trace, so the answer that proves success is a denial.

use doorward_object::review::{Request, Review};
use serde_json::json;

use super::Refusal;

/// The code of the denial. An API server gives no other update this status.
pub const PING_STATUS: u16 = 418;

/// Answers the review of [`Route::Ping`](super::Route::Ping).
pub fn answer_ping(body: &[u8]) -> Result<String, Refusal> {
    let review = Review::parse(body)?;
    let request = Request::read(&review)?;
    let status = json!({"code": PING_STATUS, "message": "Doorward has received its own test call"});
    let response = json!({"uid": request.uid(), "allowed": false, "status": status});
    Ok(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}).to_string())
}
