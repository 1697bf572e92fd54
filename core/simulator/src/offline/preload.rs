//! The objects that count wherever they stand in the input.
//!
//! The tools that install a whole folder create Namespaces and CRDs first, and retry an object until
//! its classes and params exist. So the order of the files must not decide a verdict.

use doorward_engine::state::{MemoryState, StoredObject};
use doorward_object::schema::Resource;
use doorward_object::source::{Object, may_spell};

use super::{Effect, Handling, Judged, Simulator};

const EARLY: [(&str, &str); 4] = [
    ("", "Namespace"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("scheduling.k8s.io", "PriorityClass"),
    ("node.k8s.io", "RuntimeClass"),
];

/// A pass over the input before any object is judged.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Namespaces, CRDs and classes.
    Early,
    /// The params of policies, which may need their CRDs.
    Params,
}

pub(super) fn is_early(resource: &Resource) -> bool {
    EARLY.contains(&(resource.group(), resource.kind()))
}

impl Simulator<'_> {
    /// The passes that these policies need, in order.
    pub fn passes(&self) -> &'static [Pass] {
        if self.param_kinds.is_empty() { &[Pass::Early] } else { &[Pass::Early, Pass::Params] }
    }

    fn kinds_of(&self, pass: Pass) -> impl Iterator<Item = (&str, &str)> {
        let early = EARLY.into_iter().filter(move |_| pass == Pass::Early);
        let params = self.param_kinds.iter().filter(move |_| pass == Pass::Params);
        early.chain(params.map(|resource| (resource.group(), resource.kind())))
    }

    /// Whether objects of this kind are for [`Self::preload`] in this pass.
    pub fn preloads(&self, group: &str, kind: &str, pass: Pass) -> bool {
        self.kinds_of(pass).any(|wanted| wanted == (group, kind))
    }

    /// Whether a text may hold an object for [`Self::preload`]. A text for which this is false has
    /// none, because an object's kind is a string of its text, or the start of its list's kind.
    pub fn may_preload(&self, text: &str, pass: Pass) -> bool {
        may_spell(text, self.kinds_of(pass).map(|(_, kind)| kind))
    }

    /// Makes an object known before its turn comes, if it is one for this pass. Nothing is reported.
    pub fn preload(&mut self, manifest: &Object<'_>, handling: &Handling, pass: Pass) {
        let of = manifest.type_name();
        let definitions = Resource::definitions();
        if (of.group, of.kind) == (definitions.group(), definitions.kind()) {
            self.custom.add(manifest.json);
        }
        if self.preloads(of.group, of.kind, pass)
            && let Ok(Judged { kind, identity, effect: Effect::Store(object), .. }) =
                self.judge_early(manifest, handling)
        {
            self.state.preload(&kind.served.kind, &identity, object);
            if pass == Pass::Early {
                self.kinds.forget_custom();
            }
            self.writes.add_to_everything();
        }
    }

    /// Ends the preloading of one root, and sets its objects aside for [`Self::share_offered`].
    pub fn offer_preloaded(&mut self) {
        self.offers.add(&self.state.take_preloaded());
        self.start_over();
    }

    /// Lets all input see what the roots have offered, as far as they agree on it.
    pub fn share_offered(&mut self) {
        let (agreed, disputes) = std::mem::take(&mut self.offers).settle();
        self.state.add_background(&agreed);
        self.state.add_disputes(disputes);
        self.start_over();
    }

    /// The CRDs that all input sees.
    pub fn shared_definitions(&self) -> Vec<StoredObject> {
        self.state.in_background(&Resource::definitions())
    }

    /// Lets all input see these CRDs, unless it has its own.
    pub fn share_definitions(&mut self, definitions: &[StoredObject]) {
        let resource = Resource::definitions();
        let mut shared = MemoryState::default();
        for definition in definitions {
            self.custom.add(definition.json());
            shared.insert(resource.group(), resource.kind(), definition.clone());
        }
        self.state.add_background(&shared);
    }

    /// Lets the objects that were preloaded so far outlast [`Self::start_over`].
    pub fn keep_preloaded(&mut self) {
        let preloaded = self.state.take_preloaded();
        self.state.add_background(&preloaded);
    }
}
