//! Arranges the rules of all modules in the tree below `data`, and looks for recursion.

use std::collections::BTreeMap;

use crate::code::{Code, Document, DocumentId, DocumentKind};
use crate::load::{Load, Loaded, Span};
use crate::parse::MAX_NESTING;
use crate::parse::tree::{Head, Module, Term};

/// Where a rule belongs.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) document: DocumentId,
    /// How many names of the rule's whole path lead to the document. The others are keys within it.
    pub(super) depth: usize,
}

/// That one document reads another.
pub(super) struct Dependency {
    pub(super) on: DocumentId,
    pub(super) module: usize,
    pub(super) span: Span,
}

/// The names of a rule's path, up to the first key that is no string.
fn names_of<'r>(module: &'r Module<'_>, head: &'r Head<'_>) -> Vec<&'r str> {
    let package = module.package.names.iter().map(String::as_str);
    package.chain([head.name]).chain(head.keys.iter().map_while(Term::as_str)).collect()
}

fn kind_of(head: &Head<'_>) -> DocumentKind {
    if !head.parameters.is_empty() {
        DocumentKind::Function
    } else if head.keys.iter().any(|key| key.as_str().is_none()) {
        DocumentKind::Object
    } else if head.is_member {
        DocumentKind::Set
    } else {
        DocumentKind::Single
    }
}

struct Tree<'c, 'r> {
    code: &'c mut Code,
    load: &'c Load<'c>,
    children: BTreeMap<(DocumentId, &'r str), DocumentId>,
}

impl<'r> Tree<'_, 'r> {
    /// Creates the documents on a path. It stops at an object, which takes in all rules below it.
    fn reach(&mut self, names: &[&'r str], span: Span) -> Loaded<Place> {
        if names.len() > MAX_NESTING {
            let problem = format!("this path has more than {MAX_NESTING} names");
            return Err(self.load.unsupported(span, problem));
        }
        let mut place = Place { document: 0, depth: 0 };
        for &name in names {
            match self.code.documents[place.document].kind {
                DocumentKind::Package => {}
                DocumentKind::Object => break,
                _ => return Err(self.load.invalid(span, "this lies within another rule's value")),
            }
            self.load.add_effort(5 + name.len() / 8)?;
            let fresh = self.code.documents.len();
            let parent = Some(place.document);
            place.document = *self.children.entry((place.document, name)).or_insert(fresh);
            place.depth += 1;
            if place.document == fresh {
                self.load.keep(2 * size_of::<Document>() + name.len())?;
                self.code.documents.push(Document {
                    name: name.into(),
                    parent,
                    ..Document::default()
                });
            }
        }
        Ok(place)
    }

    fn add_rule(&mut self, names: &[&'r str], head: &Head<'_>) -> Loaded<Place> {
        let place = self.reach(names, head.span)?;
        let kind = kind_of(head);
        let document = &mut self.code.documents[place.document];
        if place.depth < names.len() {
            if kind == DocumentKind::Function || head.is_default {
                let problem = "a function or a default cannot lie within a rule with variable keys";
                return Err(self.load.unsupported(head.span, problem));
            }
        } else if document.kind == DocumentKind::Package {
            document.kind = kind;
            document.parameters = self.code.slots..self.code.slots + head.parameters.len();
            self.code.slots = document.parameters.end;
        } else if document.kind != kind || document.parameters.len() != head.parameters.len() {
            let problem = format!("`{}` is also defined as another kind of rule", head.name);
            return Err(self.load.invalid(head.span, problem));
        }
        Ok(place)
    }
}

/// Creates the documents, still without code. Returns the place of each rule of each module.
pub(super) fn arrange(
    modules: &[Module<'_>],
    code: &mut Code,
    load: &Load<'_>,
) -> Loaded<Vec<Vec<Place>>> {
    code.documents.push(Document::default());
    let mut places = Vec::new();
    let mut rules = Vec::new();
    for (number, module) in modules.iter().enumerate() {
        places.push(vec![Place { document: 0, depth: 0 }; module.rules.len()]);
        for (index, rule) in module.rules.iter().enumerate() {
            let names = names_of(module, &rule.head);
            load.hold(64 + 2 * size_of_val(&names[..]))?;
            rules.push((names, number, index));
        }
    }
    // Outer rules come first, so that each rule meets any other that it lies within.
    rules.sort_by_key(|(names, ..)| names.len());
    let mut tree = Tree { code, load, children: BTreeMap::new() };
    for (names, number, index) in rules {
        load.module.set(number);
        places[number][index] = tree.add_rule(&names, &modules[number].rules[index].head)?;
    }
    for (number, module) in modules.iter().enumerate() {
        load.module.set(number);
        let names = Vec::from_iter(module.package.names.iter().map(String::as_str));
        tree.reach(&names, module.package.span)?;
    }
    for ((parent, _), child) in tree.children {
        tree.code.documents[parent].children.push(child);
    }
    Ok(places)
}

/// Refuses a document that depends on itself. `dependencies` has those of each document's rules.
pub(super) fn refuse_recursion(
    code: &Code,
    dependencies: &[Vec<Dependency>],
    load: &Load<'_>,
) -> Loaded<()> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Pending,
        Open,
        Done,
    }
    let mut visits = vec![Visit::Pending; code.documents.len()];
    for start in 0..code.documents.len() {
        // Each open document, with the number of its edges that have been followed.
        let mut open = vec![(start, 0)];
        while let Some((id, followed)) = open.pop() {
            visits[id] = Visit::Open;
            let child = code.documents[id].children.get(followed).copied();
            let Some(next) = child.or_else(|| Some(dependencies[id].get(followed)?.on)) else {
                visits[id] = Visit::Done;
                continue;
            };
            open.push((id, followed + 1));
            if child.is_some() && code.documents[next].kind == DocumentKind::Function {
                continue;
            }
            if visits[next] == Visit::Pending {
                open.push((next, 0));
            } else if visits[next] == Visit::Open {
                let mut edges = open.iter().rev();
                let last = edges
                    .find_map(|&(id, followed)| Some((id, dependencies[id].get(followed - 1)?)));
                let Some((id, dependency)) = last else { continue };
                load.module.set(dependency.module);
                let problem = format!("`{}` is recursive", code.documents[id].name);
                return Err(load.invalid(dependency.span, problem));
            }
        }
    }
    Ok(())
}
