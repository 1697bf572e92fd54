//! Why a set of units cannot come into force.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use doorward_engine::settings::SetupError;
use doorward_object::text::printable;

use crate::{Blame, Diagnostic, UnitId, describe_first};

/// Why a set of units cannot come into force.
#[derive(Clone, Debug)]
pub struct LoadFailure {
    /// The place and the cause of the first error.
    message: String,
    /// The units that are known to be at fault.
    pub(crate) by_unit: BTreeMap<UnitId, UnitFailure>,
    /// Whether every error is about a document that has not come yet.
    pub only_lacks_documents: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct UnitFailure {
    pub message: String,
    /// Whether the unit would fail beside any other units.
    pub fails_alone: bool,
}

impl LoadFailure {
    /// A failure for which no unit is known to be at fault.
    pub fn new(problem: impl Display) -> Self {
        Self {
            message: printable(&problem.to_string()).into_owned(),
            by_unit: BTreeMap::new(),
            only_lacks_documents: false,
        }
    }

    /// A failure that shows in this unit, although others may play a part.
    pub fn in_unit(unit: &UnitId, problem: impl Display) -> Self {
        let mut failure = Self::new(problem);
        let own = UnitFailure { message: failure.message.clone(), fails_alone: false };
        failure.by_unit.insert(unit.clone(), own);
        failure
    }

    /// Returns `None` if there are no errors.
    pub fn of(errors: &[&Diagnostic]) -> Option<Self> {
        let mut failure = Self::new(describe_first(errors.iter().copied())?);
        failure.only_lacks_documents =
            errors.iter().all(|error| error.blame == Blame::AbsentDocument);
        let mut by_unit: BTreeMap<&UnitId, Vec<&Diagnostic>> = BTreeMap::new();
        for error in errors {
            by_unit.entry(&error.unit).or_default().push(error);
        }
        for (unit, errors) in by_unit {
            let fails_alone = errors.iter().any(|error| error.blame == Blame::Unit);
            let own = errors.into_iter().filter(|error| !fails_alone || error.blame == Blame::Unit);
            failure
                .by_unit
                .insert(unit.clone(), UnitFailure { message: describe_first(own)?, fails_alone });
        }
        Some(failure)
    }
}

impl Display for LoadFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for LoadFailure {}

impl From<SetupError> for LoadFailure {
    fn from(error: SetupError) -> Self {
        Self::new(error)
    }
}
