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
mod pod_security;
mod samples;
mod scheduling;
mod schema;
mod validate_live;
mod verdicts;
mod violations;
mod wildcards;
