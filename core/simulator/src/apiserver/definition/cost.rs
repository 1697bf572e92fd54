//! The limits on the estimated cost of a schema's rules, and advice on how to keep within them.

use std::cmp::Reverse;

use doorward_cel::rule::{Bound, Declared, Examined, Source};
use doorward_object::field::{FaultKind, Field};
use doorward_object::json::{FieldPath, Json, Step};
use doorward_object::text;
use indexmap::IndexSet;

use super::node::Node;

const EXPRESSION_LIMIT: u64 = 10_000_000;
const SCHEMA_LIMIT: u64 = 100_000_000;

/// How many expressions are named as the cause of a total, and how many bounds in one piece of advice.
const MAX_NAMED: usize = 4;

/// How often the value of a schema can occur in one object.
#[derive(Clone, Copy)]
pub(super) struct Repetition {
    /// `None` if a list or a map around the value has no bound.
    count: Option<u64>,
    /// The outermost list or map without a bound, or else the innermost with one.
    cause: Option<Bound>,
}

impl Repetition {
    pub(super) const ONCE: Self = Self { count: Some(1), cause: None };

    /// The repetition of the values within the value of `outer`.
    pub(super) fn within(self, outer: &Node<'_>) -> Self {
        let Some(count) = self.count else { return self };
        let keyword = match &*outer.type_name() {
            "array" => "maxItems",
            "object" if outer.has("additionalProperties") => "maxProperties",
            _ => return self,
        };
        let most = outer.says(keyword).and_then(Json::as_whole);
        let schema = outer.field.json().map(Json::ordinal);
        Self {
            count: most.map(|most| count.saturating_mul(u64::try_from(most).unwrap_or(0))),
            cause: Some(Bound { keyword, is_given: most.is_some(), schema }),
        }
    }
}

/// The estimated cost of one expression for a whole object.
pub(super) struct Charge<'a> {
    expression: Field<'a>,
    cost: u64,
    /// How often the expression is taken to run.
    runs: u64,
    sources: Vec<Source>,
}

impl<'a> Charge<'a> {
    pub(super) fn of_rule(
        rule: Field<'a>,
        examined: Examined,
        repetition: Repetition,
        subject: &Declared,
    ) -> Self {
        let runs = repetition.count.unwrap_or_else(|| subject.most_in_request());
        let mut sources = examined.sources;
        sources.extend(repetition.cause.map(Source::Schema));
        Self { expression: rule, cost: examined.cost.saturating_mul(runs), runs, sources }
    }

    /// A message counts once, however often its rule runs.
    pub(super) fn of_message(message: Field<'a>, examined: Examined) -> Self {
        Self { expression: message, cost: examined.cost, runs: 1, sources: examined.sources }
    }
}

/// The costs of the expressions in one version's schema.
pub(super) struct Costs<'a> {
    root: Field<'a>,
    /// An update that leaves the schema as it is may keep an expression that is over its limit.
    is_unchanged: bool,
    charges: Vec<Charge<'a>>,
}

impl<'a> Costs<'a> {
    pub(super) fn new(root: Field<'a>, is_unchanged: bool) -> Self {
        Self { root, is_unchanged, charges: Vec::new() }
    }

    pub(super) fn add(&mut self, charge: Charge<'a>) {
        if self.is_too_high(&charge) {
            let runs = match charge.runs {
                0 | 1 => String::new(),
                runs => format!(", as it can run {runs} times on one object"),
            };
            let excess = excess(charge.cost, EXPRESSION_LIMIT);
            let advice = self.advice(&charge);
            let problem = format_args!("its estimated cost is {excess}{runs}; {advice}");
            charge.expression.fault(FaultKind::Forbidden, problem);
        }
        self.charges.push(charge);
    }

    fn is_too_high(&self, charge: &Charge<'_>) -> bool {
        charge.cost > EXPRESSION_LIMIT && !self.is_unchanged
    }

    /// An expression that has been refused is left out, since it would only be reported twice.
    pub(super) fn check_total(self) {
        let mut charges =
            Vec::from_iter(self.charges.iter().filter(|charge| !self.is_too_high(charge)));
        let total = charges.iter().map(|charge| charge.cost).fold(0, u64::saturating_add);
        if total <= SCHEMA_LIMIT {
            return;
        }
        let excess = excess(total, SCHEMA_LIMIT);
        let problem = format_args!("the estimated cost of all rules in this schema is {excess}");
        self.root.fault(FaultKind::Forbidden, problem);
        charges.sort_by_key(|charge| Reverse(charge.cost));
        for charge in
            charges.iter().take(MAX_NAMED).filter(|charge| charge.cost >= SCHEMA_LIMIT / 100)
        {
            let share = 100.0 * charge.cost as f64 / total as f64;
            let advice = self.advice(charge);
            let problem = format_args!(
                "has {share:.0}% of the estimated cost of its schema, which is too high; {advice}"
            );
            charge.expression.fault(FaultKind::Forbidden, problem);
        }
    }

    fn advice(&self, charge: &Charge<'_>) -> String {
        let mut missing = IndexSet::new();
        let mut given = IndexSet::new();
        for source in &charge.sources {
            match *source {
                Source::Schema(bound) if bound.is_given => drop(given.insert(bound)),
                Source::Schema(bound) => drop(missing.insert(bound)),
                Source::Unknown { start, end } => {
                    let source = charge.expression.text();
                    let token = text::quoted(source.get(start..end).unwrap_or_default());
                    return format!(
                        "the API server knows no bound for the value of {token}, whatever the schema \
                         says, so write the expression without joining, searching or looping over it"
                    );
                }
            }
        }
        let places = |bounds: &IndexSet<Bound>, preposition: &str| {
            let place = |bound: &Bound| {
                format!("{} {preposition} {}", bound.keyword, self.name_of_bound(*bound))
            };
            Vec::from_iter(bounds.iter().take(MAX_NAMED).map(place))
        };
        if missing.iter().any(|bound| bound.schema.is_none()) {
            "add maxLength to the resource's name or type; that counts only if the schema describes \
             all of apiVersion, kind, metadata.name and metadata.generateName"
                .to_owned()
        } else if !missing.is_empty() {
            format!("add {}", places(&missing, "to").join(", and "))
        } else if !given.is_empty() {
            format!("simplify it, or lower {}", text::one_of(places(&given, "of")))
        } else {
            "simplify it".to_owned()
        }
    }

    fn name_of_bound(&self, bound: Bound) -> String {
        let schema = self.root.json().zip(bound.schema).map(|(root, ordinal)| root.other(ordinal));
        self.name_of_schema(schema)
    }

    /// The place in an object that a schema describes, such as `spec.ports[*].name`.
    pub(super) fn name_of(&self, schema: Field<'_>) -> String {
        self.name_of_schema(schema.json())
    }

    fn name_of_schema(&self, schema: Option<Json<'_>>) -> String {
        let Some((root, schema)) = self.root.json().zip(schema) else { return String::new() };
        let mut name = String::new();
        let mut steps = FieldPath::between(root, schema).0.into_iter();
        while let Some(Step::Member(keyword)) = steps.next() {
            if keyword != "properties" {
                name.push_str("[*]");
            } else if let Some(Step::Member(property)) = steps.next() {
                name.extend([".", &property]);
            }
        }
        text::quoted(name.strip_prefix('.').unwrap_or(&name))
    }
}

/// Completes "the cost is ...".
fn excess(cost: u64, limit: u64) -> String {
    let factor = cost as f64 / limit as f64;
    match factor {
        // The estimate stops at the largest number, and a pass over such a string costs a tenth of it.
        _ if cost >= u64::MAX / 16 => format!("unbounded, and the limit is {limit}"),
        100.0.. => format!("{cost}, which is {factor:.0} times the limit of {limit}"),
        1.1.. => format!("{cost}, which is {factor:.1} times the limit of {limit}"),
        _ => format!("{cost}, which is {factor:.4} times the limit of {limit}"),
    }
}
