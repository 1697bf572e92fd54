//! Doorward's programs, as their users run them.

mod chart;
mod custom_resources;
mod differential;
mod filter;
mod lambda;
mod limits;
mod live_state;
mod operation;
mod routes;
mod scheduling;
mod webhooks;
