//! Follows plain paths through the object in place, which most selections of a policy are.

use doorward_object::json::{Json, JsonKind};

use super::access::small_member;
use super::eval::Unboxed;
use super::node::{Access, Input, Node};
use super::value::Map;
use super::{Evaluator, Result, Value};

/// A longer path is taken step by step. A path that is given up is not counted, so this bounds that work.
pub(super) const MAX_PLAIN_STEPS: usize = 4;

/// The object at the end of a path, and what the path costs.
#[derive(Clone, Copy)]
pub(super) struct Reached<'a> {
    object: Json<'a>,
    is_optional: bool,
    has_selected: bool,
    cost: usize,
    effort: usize,
}

fn is_object(json: &Json<'_>) -> bool {
    json.kind() == JsonKind::Object
}

impl<'a> Evaluator<'a> {
    /// Follows a path such as `object.spec` or `c.?securityContext` in place, with no value made on the way.
    /// It has no effect, and gives up unless every step finds a small object.
    pub(super) fn reach(&self, node: &Node, steps: usize) -> Option<Reached<'a>> {
        let start = |object: Json<'a>| Reached {
            object,
            is_optional: false,
            has_selected: false,
            cost: 1,
            effort: 0,
        };
        match node {
            Node::Input(Input::Object) => self.inputs.object.filter(is_object).map(start),
            Node::Local(place) if self.failed_locals.is_empty() => match self.locals[*place] {
                Value::Map(Map::Read(object)) => Some(start(object)),
                _ => None,
            },
            Node::Access(parts, access @ (Access::Required | Access::Optional), cost) => {
                let Node::Constant(Value::String(name)) = &parts[1] else { return None };
                let parent = self.reach(&parts[0], steps.checked_sub(1)?)?;
                let (member, effort) = small_member(parent.object, name)?;
                Some(Reached {
                    object: member.filter(is_object)?,
                    is_optional: parent.is_optional || *access == Access::Optional,
                    has_selected: true,
                    cost: parent.cost + cost,
                    effort: parent.effort + effort + 1,
                })
            }
            _ => None,
        }
    }

    /// Accounts for a path as if each of its steps had been evaluated.
    #[inline]
    pub(super) fn arrive(&mut self, reached: Reached<'a>) -> Result<Unboxed<'a>> {
        self.meter.add_effort(reached.effort)?;
        self.meter.charge(reached.cost)?;
        self.look_at(reached.has_selected.then_some(reached.object));
        let value = Value::Map(Map::Read(reached.object));
        Ok(if reached.is_optional { Unboxed::Optional(Some(value)) } else { Unboxed::Other(value) })
    }
}
