//! Evaluates a statement under `with`.

use doorward_object::work::Meter;

use super::Machine;
use super::documents::Computed;
use crate::code::{Body, Operand, Target};
use crate::{Result, Value};

impl<'a> Machine<'_, 'a> {
    /// Returns an array that has an array of outputs for each solution.
    pub(super) fn with(
        &mut self,
        replacements: &'a [(Target, Operand)],
        body: &'a Body,
    ) -> Result<Value<'a>> {
        let mark = self.meter.mark();
        let input = self.input.clone();
        let data = self.data.clone();
        let replaced = self.replaced.len();
        for (target, operand) in replacements {
            let value = self.cloned(*operand);
            match target {
                Target::Input(path) => {
                    self.input = Some(put(self.input.take(), path, value, self.meter)?)
                }
                Target::Data(path) => {
                    self.data = Some(put(self.data.take(), path, value, self.meter)?)
                }
                Target::Document(id) => self.replaced.push((*id, value)),
            }
        }
        // Any rule may have another value now.
        self.meter.add_effort(5 + self.replaced.len() + self.computed.len() / 4)?;
        self.meter.hold(size_of_val(&self.computed[..]))?;
        let fresh = self.computed.iter().map(|_| None).collect();
        let computed = std::mem::replace(&mut self.computed, fresh);
        for (id, value) in &self.replaced {
            self.computed[*id] = Some(Computed::of(value.clone()));
        }
        let mut solutions = Vec::new();
        self.solve(body, &mut |machine| {
            let outputs = Value::new_array(machine.all_cloned(&body.outputs), machine.meter)?;
            let mut taken = machine.retain(body, size_of::<Value<'_>>())?;
            taken.bytes = taken.bytes.saturating_add(outputs.bytes());
            solutions.push(outputs);
            Ok(taken)
        })?;
        self.input = input;
        self.data = data;
        self.replaced.truncate(replaced);
        self.computed = computed;
        let solutions = Value::new_array(solutions, self.meter)?;
        self.release_all_but(mark, Some(&solutions));
        Ok(solutions)
    }
}

/// A copy of `root` that has `value` at `path`. Anything on the way that is no object becomes one.
fn put<'a>(
    root: Option<Value<'a>>,
    path: &'a [String],
    mut value: Value<'a>,
    meter: &Meter<'_>,
) -> Result<Value<'a>> {
    let mut parents = Vec::new();
    let mut next = root;
    for name in path {
        let parent = next.unwrap_or(Value::Null);
        next = parent.get(&Value::Str(name), meter)?;
        parents.push(parent);
    }
    for (parent, name) in parents.iter().zip(path).rev() {
        let mut entries = parent.entries(meter)?.unwrap_or_default().into_owned();
        entries.push((Value::Str(name), value));
        value = Value::new_object(entries, meter)?;
    }
    Ok(value)
}
