//! The Helm chart and the Kustomize base: what they render, and the life of a release.

mod classic;
mod gatekeeper;
mod gitops;
mod monitoring;
mod moving;
mod objects;
mod options;
mod rendering;
mod upgrade;
