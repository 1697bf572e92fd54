//! Where the policy formats differ in how a policy runs. One evaluator reads these as data.

use doorward_cel::Dialect;

pub(crate) struct Semantics {
    pub dialect: Dialect,
    /// Whether the API server itself stores and checks such policies, and binds them by name.
    pub is_native: bool,
    /// The limit on the total cost of a binding's validations. The audit annotations get a separate
    /// budget of the same size, and so does each mutation.
    pub budget: u64,
    /// Whether a policy that cannot be applied denies even if its actions only warn or record.
    pub errors_always_deny: bool,
    /// Whether an absent `object` or `oldObject` is an empty map instead of null.
    pub has_empty_objects: bool,
    /// Whether conditions can read `namespaceObject`, and look objects up.
    pub conditions_see_cluster: bool,
    /// Whether the first validation that is false or broken ends the run.
    pub stops_at_first_failure: bool,
    /// Whether a `messageExpression` counts even if it fails or has several lines.
    pub keeps_any_message: bool,
    /// Whether the mutations share their variables, and take effect together or not at all.
    pub mutates_as_one: bool,
    /// Whether `resourceNames` also matches the start of a `generateName`.
    pub matches_generated_names: bool,
    /// Whether the format's tests give `namespaceObject` a name where they have no such Namespace.
    pub tests_assume_namespace: bool,
    /// Whether variables can read `params` in a policy that has no `paramKind`.
    pub variables_see_params: bool,
}

pub(crate) const KUBERNETES: Semantics = Semantics {
    dialect: Dialect::Kubernetes,
    is_native: true,
    budget: 10_000_000,
    errors_always_deny: true,
    has_empty_objects: false,
    conditions_see_cluster: false,
    stops_at_first_failure: false,
    keeps_any_message: false,
    mutates_as_one: false,
    matches_generated_names: false,
    tests_assume_namespace: false,
    variables_see_params: false,
};

pub(crate) const KYVERNO: Semantics = Semantics {
    dialect: Dialect::Kyverno,
    is_native: false,
    errors_always_deny: false,
    has_empty_objects: true,
    conditions_see_cluster: true,
    stops_at_first_failure: true,
    keeps_any_message: true,
    mutates_as_one: true,
    matches_generated_names: true,
    ..KUBERNETES
};

pub(crate) const GATEKEEPER: Semantics = Semantics {
    is_native: false,
    budget: 1_000_000,
    errors_always_deny: false,
    variables_see_params: true,
    ..KUBERNETES
};
