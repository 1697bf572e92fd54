//! `doorward-server` and `doorward-lambda`: what they answer, and how they bear load and reloads.

mod callers;
mod denials;
mod lambda;
mod lanes;
mod limits;
mod operation;
mod reloads;
mod routes;
mod rust_policy;
