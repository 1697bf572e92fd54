//! Doorward's programs, as their users run them.

mod chart;
mod cli;
mod cluster;
mod server;
