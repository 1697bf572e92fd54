//! Projections: `[*]`, `[]`, `*`, filters and slices.

use doorward_object::work::Exhausted;

use crate::build::{self, NewList};
use crate::eval::{Fault, Outcome};
use crate::tree::{Chain, Elements};
use crate::{Evaluation, List, Map, Root, Value};

type Done<'e> = Result<(), Fault<'e>>;

struct Projection<'p, 'e, 'm, 'a> {
    evaluation: &'p Evaluation<'m, 'a>,
    condition: Option<&'e Chain>,
    each: &'e Chain,
    results: NewList<'a>,
}

impl<'a> Evaluation<'_, 'a> {
    pub(crate) fn project<'e>(
        &self,
        left: &Value<'a>,
        elements: &'e Elements,
        each: &'e Chain,
    ) -> Outcome<'e, 'a> {
        let condition =
            if let Elements::Filtered(condition) = elements { Some(condition) } else { None };
        let mut projection =
            Projection { evaluation: self, condition, each, results: NewList::default() };
        match (elements, left) {
            (Elements::Items | Elements::Filtered(_), Value::List(list)) => {
                projection.add_all(&mut list.items(self.meter))
            }
            (Elements::Flattened, Value::List(list)) => projection.add_flattened(list),
            (Elements::Values, Value::Map(map)) => projection.add_values(map),
            (&Elements::Slice { start, stop, step }, Value::List(list)) => {
                projection.add_slice(list, start, stop, step)
            }
            _ => return Ok(Value::Null),
        }?;
        Ok(projection.results.finish(self.meter)?)
    }
}

impl<'e, 'a> Projection<'_, 'e, '_, 'a> {
    fn add_all(
        &mut self,
        elements: &mut dyn Iterator<Item = Result<Value<'a>, Exhausted>>,
    ) -> Done<'e> {
        let meter = self.evaluation.meter;
        loop {
            let mark = meter.mark();
            let Some(element) = elements.next() else { return Ok(()) };
            let result = self.result_of(&Root::Value(element?))?;
            build::release_all_but(&result, mark, meter);
            if !result.is_null() {
                self.results.push(result, meter)?;
            }
        }
    }

    fn result_of(&self, element: &Root<'_, 'a>) -> Outcome<'e, 'a> {
        if let Some(condition) = self.condition {
            let mark = self.evaluation.meter.mark();
            let holds = self.evaluation.run_or_null(condition, element)?.is_truthy();
            self.evaluation.meter.release(mark);
            if !holds {
                return Ok(Value::Null);
            }
        }
        self.evaluation.run_or_null(self.each, element)
    }

    fn add_flattened(&mut self, list: &List<'a>) -> Done<'e> {
        let meter = self.evaluation.meter;
        for item in list.items(meter) {
            match item? {
                Value::List(inner) => self.add_all(&mut inner.items(meter))?,
                other => self.add_all(&mut std::iter::once(Ok(other)))?,
            }
        }
        Ok(())
    }

    /// Kyverno first projects a null for each entry. That shows only if the right side calls a
    /// function: `*.length(@)` fails there.
    fn add_values(&mut self, map: &Map<'a>) -> Done<'e> {
        let meter = self.evaluation.meter;
        self.add_all(&mut std::iter::repeat_n(Ok(Value::Null), map.count(meter)?))?;
        self.add_all(&mut map.entries(meter).map(|entry| entry.map(|(_, value)| value)))
    }

    fn add_slice(
        &mut self,
        list: &List<'a>,
        start: Option<i32>,
        stop: Option<i32>,
        step: i32,
    ) -> Done<'e> {
        if step == 0 {
            return Err(Fault::Failed("the step of a slice must not be 0".to_owned()));
        }
        let meter = self.evaluation.meter;
        let count = list.count(meter)? as i64;
        // A bound of a backward slice lies after its item, so that both kinds are ranges.
        let shift = i64::from(step < 0);
        let bound = |given: Option<i32>, default: i64| {
            let from_start = |index: i64| if index < 0 { index + count } else { index };
            given.map_or(default, |index| from_start(index.into()) + shift).clamp(0, count) as usize
        };
        let (low, high) = if step > 0 { (start, stop) } else { (stop, start) };
        let items = list.items(meter).take(bound(high, count));
        let mut within = Vec::new();
        for (place, item) in items.enumerate() {
            let item = item?;
            if place >= bound(low, 0) {
                meter.hold(2 * build::ITEM)?;
                within.push(item);
            }
        }
        if step < 0 {
            within.reverse();
        }
        self.add_all(&mut within.into_iter().step_by(step.unsigned_abs() as usize).map(Ok))
    }
}
