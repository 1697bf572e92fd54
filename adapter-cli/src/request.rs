//! The flags that say who applies manifests, and how.

use doorward_engine::settings::{Settings, Validation};
use doorward_object::kubernetes::names::is_label;
use doorward_object::review::Operation;
use doorward_simulator::{Applier, Scenario, Way};

// The flags that shape each request.
#[derive(clap::Args)]
#[command(next_help_heading = "Request")]
pub(crate) struct RequestFlags {
    /// For objects that state no namespace
    #[arg(long, short, default_value = "default", value_parser = namespace)]
    namespace: String,

    #[command(flatten)]
    asker: AskerFlags,

    /// Make every request this [default: update what exists, create the rest]
    #[arg(long, value_enum, ignore_case = true)]
    operation: Option<Verb>,

    /// The manifests are applied server-side, or with =false client-side [default: not known]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true", hide_possible_values = true)]
    server_side: Option<bool>,

    /// What to make of an object that the API server itself would refuse [default: strict]
    #[arg(long, value_enum, value_name = "MODE")]
    validate: Option<ValidateFlag>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Request")]
pub(crate) struct AskerFlags {
    /// Who asks
    #[arg(long, value_name = "NAME", default_value_t = Scenario::default().user)]
    user: String,

    /// A group of who asks; may be repeated
    #[arg(long, value_name = "NAME")]
    group: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Verb {
    Create,
    Update,
    Delete,
}

impl From<Verb> for Operation {
    fn from(verb: Verb) -> Self {
        match verb {
            Verb::Create => Self::Create,
            Verb::Update => Self::Update,
            Verb::Delete => Self::Delete,
        }
    }
}

impl AskerFlags {
    pub fn scenario(self) -> Scenario {
        Scenario { user: self.user, groups: self.group, ..Scenario::default() }
    }
}

impl RequestFlags {
    pub fn chosen_validation(&self, settings: &Settings) -> Option<Validation> {
        self.validate.map(Validation::from).or(settings.validation())
    }

    pub fn scenario(self, settings: &Settings) -> Scenario {
        let operation = self.operation.map(Operation::from);
        let validation = self.chosen_validation(settings).unwrap_or(Validation::Strict);
        let applier = match self.server_side {
            Some(true) => Applier::Applies(Way::ServerSide),
            Some(false) => Applier::Applies(Way::ClientSide),
            None if operation == Some(Operation::Create) => Applier::Verbatim,
            None => Applier::Unknown,
        };
        Scenario {
            namespace: self.namespace,
            operation,
            applier,
            validation,
            wants_schemas: true,
            keeps_denied: true,
            ..self.asker.scenario()
        }
    }
}

pub(crate) fn namespace(name: &str) -> Result<String, &'static str> {
    is_label(name).then(|| name.to_owned()).ok_or("expected lower-case letters, digits and '-'")
}

/// The values of `--validate`.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum ValidateFlag {
    /// It is denied
    Strict,
    /// It gets a warning
    Warn,
    /// It is not looked for
    Ignore,
}

impl From<ValidateFlag> for Validation {
    fn from(flag: ValidateFlag) -> Self {
        match flag {
            ValidateFlag::Strict => Self::Strict,
            ValidateFlag::Warn => Self::Warn,
            ValidateFlag::Ignore => Self::Ignore,
        }
    }
}
