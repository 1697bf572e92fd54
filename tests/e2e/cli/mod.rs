//! The commands of `doorward`, and the scripts that release and run it.

mod applying;
mod check;
mod explain;
mod filter;
mod first_policy;
mod formats;
mod gates;
mod inputs;
mod lint;
mod mutate;
mod quantities;
mod quoting;
mod release;
mod repositories;
mod sarif;
mod schemas;
mod secrets;
mod suites;
mod validate;
mod warnings;
mod webhooks;
mod yaml;
