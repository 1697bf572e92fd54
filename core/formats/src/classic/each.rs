//! What the entries of a `foreach` have in common, in a validation and in a mutation.

use doorward_jmespath::{Error, Value};
use doorward_object::field::Field;
use doorward_object::kubernetes::Check;

use super::conditions::Conditions;
use super::context::Entry;
use super::read::Reader;
use super::scope::Scope;
use super::template::Query;

pub(super) struct Loop {
    list: Option<Query>,
    pub context: Vec<Entry>,
    pub preconditions: Conditions,
}

impl Loop {
    /// `own` are the other keys that the entry may have.
    pub(super) fn read(field: Field<'_>, own: &[&str], reader: &mut Reader<'_>) -> Self {
        field.allow_only(&[&["list", "context", "preconditions"], own].concat());
        Check::Req.apply(field.get("list"));
        Self {
            list: Query::read(field.get("list"), reader.outline),
            context: Entry::read_all(field.get("context"), reader),
            preconditions: Conditions::read(field.get("preconditions"), reader.outline),
        }
    }

    /// Each element that is not null, with its index. A value that is no list is one element.
    pub(super) fn elements<'a>(
        &self,
        scope: Scope<'_, 'a>,
    ) -> Result<Vec<(usize, Value<'a>)>, Error> {
        let list = match self
            .list
            .as_ref()
            .map(|list| list.evaluate(scope))
            .transpose()?
            .unwrap_or_default()
        {
            Value::List(list) => list,
            single => return Ok(Vec::from_iter((!single.is_null()).then_some((0, single)))),
        };
        let mut elements = Vec::new();
        for (index, element) in list.iter().enumerate() {
            scope.meter().add_effort(8 + self.context.len())?;
            scope.meter().hold(2 * size_of::<(usize, Value<'_>)>())?;
            elements.extend((!element.is_null()).then_some((index, element)));
        }
        Ok(elements)
    }
}
