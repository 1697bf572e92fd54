//! The entries of `x-kubernetes-validations`.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use doorward_cel::check::Role;
use doorward_cel::rule::{self, Declared, Examined, Failure, Setting};
use doorward_cel::{Budget, Syntax};
use doorward_object::field::{Fault, FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check::{IfSet, Is};
use doorward_object::kubernetes::Form::{self, OneOf};
use doorward_object::text;

use super::Judge;
use super::cost::{Charge, Costs, Repetition};
use super::field_path::{self, Brackets};
use super::node::{LIST_TYPE, Node, VALIDATIONS};
use super::versions::Version;

const REASONS: Form = OneOf(&[
    "FieldValueDuplicate",
    "FieldValueForbidden",
    "FieldValueInvalid",
    "FieldValueRequired",
]);

const LINE_BREAKS: [char; 2] = ['\n', '\r'];

/// Checks all that can be told of a schema's rules without compiling them.
pub(super) fn check_members(node: &Node<'_>) {
    if !node.has(VALIDATIONS) {
        return;
    }
    for entry in node.at(VALIDATIONS).items() {
        let rule = entry.get("rule");
        let message = entry.get("message");
        if rule.text().trim().is_empty() {
            rule.report_missing();
        } else if message.text().trim().contains(LINE_BREAKS) {
            message.invalid("must be one line");
        } else if rule.text().trim().contains(LINE_BREAKS) && message.text().is_empty() {
            message.fault(FaultKind::Required, "is required for a rule of several lines");
        }
        for member in [message, entry.get("messageExpression")] {
            if !member.text().is_empty() && member.text().trim().is_empty() {
                member.invalid("must be more than white space");
            }
        }
        IfSet(&Is(REASONS)).apply(entry.get("reason"));
        let path = entry.get("fieldPath");
        if path.text().contains(LINE_BREAKS) {
            path.invalid("must be one line");
        } else if let Err(why) = field_path::follow(&path.text(), node, Brackets::Allowed) {
            path.invalid(format_args!("{} is no valid path: {why}", text::quoted(&path.text())));
        }
    }
}

/// What the schemas above a schema give it as its type.
#[derive(Clone, Copy)]
enum Inherited<'d> {
    /// No schema above it has rules, or that schema's type has no such member.
    Nothing,
    Type(&'d Declared),
    /// It lies below rules, and in a value that has no type.
    Untyped,
}

/// What the schemas around a schema mean for its rules.
#[derive(Clone, Copy)]
struct Around<'a> {
    is_root: bool,
    is_below_rules: bool,
    repetition: Repetition,
    /// The outermost list whose items cannot be matched with their old versions.
    unkeyed_list: Option<Field<'a>>,
}

/// Compiles the rules in all schemas of one CRD.
pub(super) struct RulesCheck<'j, 'a> {
    judge: &'j Judge<'a>,
    stored_rules: HashSet<String>,
    stored_messages: HashSet<String>,
    /// A generated CRD has the same expressions many times, and parsing is the slowest step.
    parsed: HashMap<Cow<'a, str>, Syntax>,
}

impl<'j, 'a> RulesCheck<'j, 'a> {
    pub(super) fn new(judge: &'j Judge<'a>, stored: &[Version<'_>]) -> Self {
        let mut stored_rules = HashSet::new();
        let mut stored_messages = HashSet::new();
        for schema in stored.iter().filter_map(|version| version.schema.as_ref()) {
            schema.for_each(&mut |node| {
                for entry in node.says(VALIDATIONS).into_iter().flat_map(Json::items) {
                    stored_rules.extend(entry.find_str(&["rule"]).map(Cow::into_owned));
                    stored_messages
                        .extend(entry.find_str(&["messageExpression"]).map(Cow::into_owned));
                }
            });
        }
        Self { judge, stored_rules, stored_messages, parsed: HashMap::new() }
    }

    /// `is_unchanged` says whether the stored CRD has the same schema in this version.
    pub(super) fn check(&mut self, root: &Node<'a>, is_unchanged: bool) {
        let mut costs = Costs::new(root.field, is_unchanged);
        let around = Around {
            is_root: true,
            is_below_rules: false,
            repetition: Repetition::ONCE,
            unkeyed_list: None,
        };
        self.walk(root, Inherited::Nothing, around, &mut costs);
        costs.check_total();
    }

    fn walk(
        &mut self,
        node: &Node<'a>,
        inherited: Inherited<'_>,
        around: Around<'a>,
        costs: &mut Costs<'a>,
    ) {
        let is_below_rules = around.is_below_rules || node.has(VALIDATIONS);
        let own;
        let declared = match (inherited, node.field.json()) {
            (Inherited::Nothing, Some(schema)) if is_below_rules => {
                own = Declared::of(schema, around.is_root, self.judge.release);
                own.as_ref().map_or(Inherited::Untyped, Inherited::Type)
            }
            _ => inherited,
        };
        if node.has(VALIDATIONS) {
            match declared {
                Inherited::Type(subject) => {
                    for entry in node.at(VALIDATIONS).items() {
                        self.check_entry(entry, subject, around, costs);
                    }
                }
                _ => node.at(VALIDATIONS).invalid(
                    "needs a schema that gives a type to this value, to its items or entries, and \
                     to the values that lie between it and other rules",
                ),
            }
        }

        let repetition = around.repetition.within(node);
        let inner = Around { is_root: false, is_below_rules, repetition, ..around };
        for (name, property) in &node.properties {
            let member = match declared {
                Inherited::Type(object) => {
                    object.member(name).map_or(Inherited::Nothing, Inherited::Type)
                }
                other => other,
            };
            self.walk(property, member, inner, costs);
        }
        let element = match declared {
            Inherited::Type(container) => {
                container.element().map_or(Inherited::Untyped, Inherited::Type)
            }
            other => other,
        };
        if let Some(entries) = &node.entries {
            self.walk(entries, element, inner, costs);
        }
        if let Some(items) = &node.items {
            let is_keyed = node.text(LIST_TYPE).as_deref() == Some("map");
            let unkeyed_list = around.unkeyed_list.or((!is_keyed).then_some(node.field));
            self.walk(items, element, Around { unkeyed_list, ..inner }, costs);
        }
    }

    fn check_entry(
        &mut self,
        entry: Field<'a>,
        subject: &Declared,
        around: Around<'a>,
        costs: &mut Costs<'a>,
    ) {
        if self.judge.has_enough_faults() {
            return;
        }
        let rule = entry.get("rule");
        let optional_old_self = entry.get("optionalOldSelf");
        let setting = Setting {
            subject,
            role: Role::Validation,
            has_optional_old_self: optional_old_self.is_true(),
            release: self.judge.release,
            is_stored: self.stored_rules.contains(&*rule.text()),
        };
        if let Some(examined) = self.examine(rule, setting) {
            match around.unkeyed_list {
                Some(list) if examined.names_old_self => rule.invalid(format_args!(
                    "cannot use oldSelf, because the items of {} have no keys by which to find their \
                     old versions; give that list the {LIST_TYPE} map, or move the rule up to it",
                    costs.name_of(list)
                )),
                _ if optional_old_self.is_set() && !examined.names_old_self => {
                    optional_old_self.fault(FaultKind::Forbidden, "needs a rule that uses oldSelf");
                }
                _ => {}
            }
            costs.add(Charge::of_rule(rule, examined, around.repetition, subject));
        }
        let message = entry.get("messageExpression");
        let is_stored = self.stored_messages.contains(&*message.text());
        if !message.text().is_empty()
            && let Some(examined) =
                self.examine(message, Setting { role: Role::Message, is_stored, ..setting })
        {
            costs.add(Charge::of_message(message, examined));
        }
    }

    /// Reports why an expression does not compile, if it does not.
    fn examine(&mut self, expression: Field<'a>, setting: Setting<'_>) -> Option<Examined> {
        let judge = self.judge;
        let refuse = |token: Range<usize>, problem: String| {
            judge.add(Fault::new(FaultKind::Invalid, expression, problem).at_token(Some(token)));
        };
        let skip = || judge.skip(expression, "it is beyond what Doorward can check");
        let source = expression.text();
        if !self.parsed.contains_key(&source) {
            let budget = Budget::default();
            match Syntax::parse(&source, &budget) {
                Ok(syntax) => drop(self.parsed.insert(source.clone(), syntax)),
                Err(_) if budget.excess().is_some() => skip(),
                Err(error) => {
                    let end = source.ceil_char_boundary(error.offset + 1);
                    refuse(error.offset.min(end)..end, error.problem);
                }
            }
        }
        match rule::examine(self.parsed.get(&source)?, setting) {
            Ok(examined) => return Some(examined),
            Err(Failure::BeyondLimits) => skip(),
            Err(Failure::Faults(faults)) => {
                for (token, problem) in faults {
                    refuse(token, problem.to_string());
                }
            }
        }
        None
    }
}
