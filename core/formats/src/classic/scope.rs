//! The names that an expression can read: `request`, `images`, context entries and a loop's element.

use std::cell::OnceCell;
use std::sync::Arc;

use doorward_jmespath::{Error, Image, Value};
use doorward_object::field::{Fault, FaultKind};
use doorward_object::json::{FieldPath, Json};
use doorward_object::review::Operation;
use doorward_object::work::Meter;
use indexmap::IndexMap;

use super::context::Entry;
use super::pod_security::template_path;
use super::run::{Run, View};

/// A context entry may wait for this many others in a row.
const MAX_DEPTH: usize = 24;

/// The names that one rule, or one round of a loop, adds.
pub(super) struct Frame<'f, 'a> {
    run: &'f Run<'a>,
    rule: &'a str,
    view: View<'a>,
    outer: Option<&'f Self>,
    entries: &'a [Entry],
    /// An entry loads when it is first named. A test may leave one without a value.
    loaded: Vec<OnceCell<Option<Value<'a>>>>,
    element: Option<(Value<'a>, usize)>,
    /// How many loops lie around this frame, its own too.
    loops: usize,
    images: OnceCell<Option<Value<'a>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Scope<'f, 'a> {
    frame: &'f Frame<'f, 'a>,
    /// An entry sees only those before it.
    visible: usize,
    is_in_braces: bool,
}

impl<'f, 'a> Frame<'f, 'a> {
    pub(super) fn new(
        run: &'f Run<'a>,
        rule: &'a str,
        view: View<'a>,
        entries: &'a [Entry],
    ) -> Self {
        let loaded = entries.iter().map(|_| OnceCell::new()).collect();
        Self {
            run,
            rule,
            view,
            outer: None,
            entries,
            loaded,
            element: None,
            loops: 0,
            images: OnceCell::new(),
        }
    }

    pub(super) fn scope(&'f self) -> Scope<'f, 'a> {
        Scope { frame: self, visible: self.entries.len(), is_in_braces: false }
    }

    fn entry(&'f self, place: usize) -> Result<Option<Value<'a>>, Error> {
        if let Some(known) = self.loaded[place].get() {
            return Ok(known.clone());
        }
        let Run { depth, meter, .. } = self.run;
        if depth.get() == MAX_DEPTH {
            return Err(Error::Failed(format!(
                "over {MAX_DEPTH} context entries depend on each other"
            )));
        }
        let mark = meter.mark();
        depth.update(|depth| depth + 1);
        let loaded = self.entries[place].load(Scope { visible: place, ..self.scope() });
        depth.update(|depth| depth - 1);
        // The value outlives the condition that has first named it.
        meter.keep_since(mark);
        let loaded = loaded?;
        Ok(self.loaded[place].get_or_init(|| loaded).clone())
    }

    fn element_named(&self, name: &str) -> Option<Value<'a>> {
        let (element, index) = self.element.as_ref()?;
        let rest = name.strip_prefix("element")?;
        let level = rest.strip_prefix("Index").unwrap_or(rest);
        let is_own = level.is_empty() || level.parse() == Ok(self.loops - 1);
        is_own.then(|| if level == rest { element.clone() } else { Value::Number(*index as f64) })
    }
}

impl<'f, 'a> Scope<'f, 'a> {
    pub(super) fn run(self) -> &'f Run<'a> {
        self.frame.run
    }

    pub(super) fn meter(self) -> &'a Meter<'a> {
        self.frame.run.meter
    }

    pub(super) fn rule(self) -> &'a str {
        self.frame.rule
    }

    pub(super) fn view(self) -> View<'a> {
        self.frame.view
    }

    pub(super) fn in_braces(self) -> Self {
        Self { is_in_braces: true, ..self }
    }

    /// The part of the object that was read last.
    pub(super) fn focus(self) -> Option<Json<'a>> {
        self.run()
            .evaluation
            .focus
            .get()
            .filter(|&focus| self.view().object.is_some_and(|object| object.contains(focus)))
    }

    /// A frame for one round of a loop.
    pub(super) fn with_element(
        self,
        element: Value<'a>,
        index: usize,
        entries: &'a [Entry],
    ) -> Frame<'f, 'a> {
        let Frame { run, rule, view, loops, .. } = *self.frame;
        Frame {
            outer: Some(self.frame),
            element: Some((element, index)),
            loops: loops + 1,
            ..Frame::new(run, rule, view, entries)
        }
    }

    /// A frame in which `request.object` is a later version.
    pub(super) fn with_object(self, object: Json<'a>) -> Frame<'f, 'a> {
        let Frame { run, rule, view, loops, .. } = *self.frame;
        Frame {
            outer: Some(self.frame),
            loops,
            ..Frame::new(run, rule, View { object: Some(object), ..view }, &[])
        }
    }

    /// The value of a name by the first `visible` entries of `frame`, and by the frames around it.
    fn find(
        self,
        frame: &'f Frame<'f, 'a>,
        visible: usize,
        name: &str,
    ) -> Result<Option<Value<'a>>, Error> {
        self.meter().add_effort(1 + visible / 2)?;
        let mut parts = Vec::new();
        let mut whole = None;
        for place in (0..visible).rev().filter(|&place| frame.entries[place].path[0] == name) {
            match (frame.entry(place)?, &frame.entries[place].path[1..]) {
                (None, _) => {}
                (value, []) => {
                    whole = value;
                    break;
                }
                (Some(value), below) => parts.push((below, value)),
            }
        }
        let whole = match (whole.or_else(|| frame.element_named(name)), frame.outer) {
            (Some(whole), _) => Some(whole),
            (None, Some(outer)) => self.find(outer, outer.entries.len(), name)?,
            (None, None) => self.given(frame, name)?,
        };
        parts.into_iter().rev().try_fold(whole, |whole, (path, value)| {
            with_path(whole, path, value, self.meter()).map(Some)
        })
    }

    /// What every rule has, with what a test lays over it.
    fn given(self, outermost: &Frame<'_, 'a>, name: &str) -> Result<Option<Value<'a>>, Error> {
        let account = || {
            let user = self.run().context.request().user();
            let parts =
                user.strip_prefix("system:serviceaccount:").and_then(|rest| rest.split_once(':'));
            let (namespace, own) = parts.unwrap_or_default();
            Value::from(if name == "serviceAccountName" { own } else { namespace }.to_owned())
        };
        let own = match name {
            "request" => Some(self.request()?),
            // A test of Kyverno has these names only if it has a user.
            "serviceAccountName" | "serviceAccountNamespace" => {
                self.run().test.is_none_or(|test| test.has_user).then(account)
            }
            "images" => match outermost.images.get() {
                Some(known) => known.clone(),
                None => {
                    let images = self.images()?;
                    outermost.images.get_or_init(|| images).clone()
                }
            },
            _ => None,
        };
        let tested = self.run().test.into_iter().flat_map(|test| test.of_rule(self.rule()));
        tested.filter(|(path, _)| path[0] == name).try_fold(own, |own, (path, value)| {
            with_path(own, &path[1..], value.clone(), self.meter()).map(Some)
        })
    }

    fn request(self) -> Result<Value<'a>, Error> {
        let run = self.run();
        let sent = run.context.request();
        let view = self.view();
        let is_deletion = view.operation == Some(Operation::Delete);
        let object = if self.is_in_braces && is_deletion { view.old } else { view.object };
        let place_of = |object: Option<Json<'_>>| object.map(|object| object.raw().as_ptr());
        let reads_roles = run.policy.reads_roles();
        if place_of(object) == place_of(sent.object)
            && view.operation == sent.operation()
            && !reads_roles
        {
            return Ok(sent.json().into());
        }
        let mut members = entries_of(sent.json().into(), self.meter())?;
        members.insert("object".into(), object.map(Value::from).unwrap_or_default());
        members.insert("oldObject".into(), view.old.map(Value::from).unwrap_or_default());
        members.insert("operation".into(), view.operation.map_or("", Operation::as_str).into());
        if reads_roles {
            let roles = run.roles()?;
            for (key, names) in
                [("roles", &roles.in_namespaces), ("clusterRoles", &roles.of_cluster)]
            {
                self.meter().add_effort(4 * names.len())?;
                self.meter().hold(names.iter().map(|name| 64 + name.len()).sum())?;
                members.insert(
                    key.into(),
                    Vec::from_iter(names.iter().cloned().map(Value::from)).into(),
                );
            }
        }
        Ok(members.into())
    }

    fn images(self) -> Result<Option<Value<'a>>, Error> {
        let Some(template) = template_path(&self.run().context.request().kind()) else {
            return Ok(None);
        };
        let spec = self.view().first.and_then(|object| object.find(template)?.get("spec"));
        let mut lists = IndexMap::new();
        for list in ["containers", "initContainers", "ephemeralContainers"] {
            let mut by_name = IndexMap::new();
            for (index, container) in
                spec.and_then(|spec| spec.get(list)).into_iter().flat_map(Json::items).enumerate()
            {
                let [name, written] =
                    ["name", "image"].map(|key| container.find_str(&[key]).unwrap_or_default());
                self.meter().add_effort(100 + name.len() + 4 * written.len())?;
                self.meter().keep(1_000 + name.len() + 4 * written.len())?;
                if written.trim().is_empty() {
                    continue;
                }
                // No default and no loop may pass over this, or one bad name would hide all images.
                let image = Image::parse(&written).ok_or_else(|| {
                    let problem = format_args!("{list}[{index}] has no valid image");
                    self.run().interrupt(Fault::new(FaultKind::Invalid, FieldPath::root(), problem))
                })?;
                let pointer = String::from_iter(template.iter().map(|step| format!("/{step}")));
                let facts = [
                    ("jsonPointer", format!("{pointer}/spec/{list}/{index}/image")),
                    ("reference", image.reference()),
                    ("referenceWithTag", image.reference_with_tag()),
                    ("registry", image.registry),
                    ("name", image.name),
                    ("path", image.path),
                    ("tag", image.tag),
                    ("digest", image.digest),
                ];
                let facts = facts
                    .into_iter()
                    .filter(|(_, fact)| !fact.is_empty())
                    .map(|(key, fact)| (Arc::from(key), Value::from(fact)));
                by_name.insert(Arc::from(name), Value::from(IndexMap::from_iter(facts)));
            }
            lists.extend((!by_name.is_empty()).then(|| (Arc::from(list), Value::from(by_name))));
        }
        Ok((!lists.is_empty()).then(|| lists.into()))
    }
}

impl<'a> doorward_jmespath::Scope<'a> for Scope<'_, 'a> {
    fn get(&self, name: &str) -> Result<Option<Value<'a>>, Error> {
        self.find(self.frame, self.visible, name)
    }
}

/// Any value but a map has none.
fn entries_of<'a>(
    value: Value<'a>,
    meter: &Meter<'_>,
) -> Result<IndexMap<Arc<str>, Value<'a>>, Error> {
    let Value::Map(map) = value else { return Ok(IndexMap::new()) };
    let copied = map.iter().map(|(key, value)| {
        meter.add_effort(4 + key.len() / 8)?;
        meter.hold(96 + key.len())?;
        Ok((Arc::from(&*key), value))
    });
    copied.collect()
}

/// `outer` with `value` at the path, and with maps made on the way.
fn with_path<'a>(
    outer: Option<Value<'a>>,
    path: &[String],
    value: Value<'a>,
    meter: &Meter<'_>,
) -> Result<Value<'a>, Error> {
    let Some((first, rest)) = path.split_first() else { return Ok(value) };
    let mut entries = entries_of(outer.unwrap_or_default(), meter)?;
    let inner = with_path(entries.get(&**first).cloned(), rest, value, meter)?;
    entries.insert(Arc::from(&**first), inner);
    Ok(entries.into())
}

/// Parts a name such as `a."b.c"` at its dots. There is at least one part.
pub(super) fn dotted(name: &str) -> Vec<String> {
    const MAX_PARTS: usize = 32;
    let mut is_quoted = false;
    let parts = name.splitn(MAX_PARTS, |character| {
        is_quoted ^= character == '"';
        character == '.' && !is_quoted
    });
    parts.map(|part| part.trim_matches('"').to_owned()).collect()
}
