//! Doorward with a real API server: as its webhook, as its client, and compared with its verdicts.

mod audit;
mod cel;
mod cel_policies;
mod config_maps;
mod cost;
mod custom_resources;
mod defaults;
mod definitions;
mod differential;
mod kubeconfigs;
mod live_state;
mod lookups;
mod outage;
mod own_policies;
mod pod_security;
mod policy_objects;
mod reports;
mod samples;
mod scheduling;
mod schema;
mod tracing;
mod validate_live;
mod verdicts;
mod violations;
mod wildcards;
