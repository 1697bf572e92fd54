//! The parts of the core that Doorward's own adapter crates use, grouped by topic. Those crates
//! require this crate's exact version, and nothing here is stable API.

/// Running manifests against a simulated cluster.
pub mod offline {
    pub use doorward_engine::secret::{secret_spans, without_secrets};
    pub use doorward_object::field::Trace;
    pub use doorward_object::review::Workload;
    pub use doorward_simulator::{
        API_SERVER, Admission, Finding, Judged, Level, Linter, ManifestError, Pass, Scenario,
        Simulator, as_stored,
    };
}

/// Running policies as the tests of Kyverno and of gator do.
pub mod trial {
    pub use doorward_formats::{Tried, policy_name};

    pub use crate::setup::{NotLoaded, Trial, is_match};
}

/// The flags, logs and exit codes that Doorward's programs share.
#[cfg(feature = "program")]
pub mod program {
    pub use crate::program::{
        ConfigFlags, LogFormat, LogLevel, TROUBLE, complain, fail, start_logging,
    };
}

/// The webhooks and permissions that follow from the policies.
pub mod registration {
    pub use doorward_engine::registration::*;
    pub use doorward_object::kubernetes::names::{is_label, is_qualified_name, is_subdomain};
}

/// Answering reviews: routes, attempts, decisions and the installed policies.
pub mod serve {
    pub use doorward_engine::gateway::*;
    pub use doorward_engine::policy::{Lookup, Phase};
    pub use doorward_engine::{
        ALL_CEL, Call, Chosen, Decision, Engine, Installed, Origin, Outcome, Progress,
        UnknownPolicy, Verdict,
    };
    pub use doorward_object::review::{MAX_REVIEW_BYTES, Review, ReviewStream, StreamError};
    pub use doorward_object::work::{Allowance, CACHE_BYTES, Usage};
}

/// The configuration and its sources.
pub mod settings {
    pub use doorward_engine::settings::*;
    pub use doorward_object::field::Mode;
}

/// Reading files, YAML and JSON.
pub mod source {
    pub use doorward_object::json::Document;
    pub use doorward_object::source::yaml::is_text_when_plain;
    pub use doorward_object::source::{
        Chunk, Counterpart, Decoded, FileError, Found, NOT_AN_OBJECT, Object, SourceDocument,
        Splitter, ToolTest, documents, files_at, files_below, hidden_tool_tests, is_hidden,
        is_kustomization, is_test_suite, objects, policy_files_at, read_text,
    };
}

/// The trait that a source of cluster state implements, and the types that it works with.
pub mod state {
    pub use doorward_engine::state::{ClusterState, MemoryState, OwnLimit, Pending, StateError};
    pub use doorward_object::kubernetes::LabelSelector;
    pub use doorward_object::schema::{Kind, TypeName, Watched};
}

/// Positions in user-supplied text, and safe ways to print such text.
pub mod text {
    pub use doorward_object::text::{
        Escape, Position, SourceError, inert, printable, quoted, unknown,
    };
}
