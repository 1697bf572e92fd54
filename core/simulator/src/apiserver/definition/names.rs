//! What a CRD calls its kind, and where it puts it.

use doorward_object::field::{FaultKind, Field};
use doorward_object::json::Json;
use doorward_object::kubernetes::Check::{Each, Is, Opt};
use doorward_object::kubernetes::Form::{self, Like, OneOf};
use doorward_object::kubernetes::names::{LETTER_LABEL, is_letter_label, is_subdomain};
use doorward_object::text;

use super::stored::is_established;

const GROUP: Form = Like("a DNS name with at least one dot, such as example.com", |group| {
    is_subdomain(group) && group.contains('.')
});

const KIND: Form = Like("up to 63 letters, digits and inner '-', with a letter first", |kind| {
    is_letter_label(&kind.to_lowercase())
});

const APPROVAL: &str = "api-approved.kubernetes.io";

/// The groups in these domains belong to the Kubernetes project.
const PROTECTED_DOMAINS: [&str; 2] = ["k8s.io", "kubernetes.io"];

/// What the annotation of a CRD in a protected group says.
#[derive(PartialEq, Eq)]
enum Approval {
    Missing,
    Unapproved,
    Approved,
    Unreadable,
}

pub(super) fn check(root: Field<'_>, old: Option<Json<'_>>) {
    let spec = root.get("spec");
    Is(GROUP).apply(spec.get("group"));
    Is(OneOf(&["Cluster", "Namespaced"])).apply(spec.get("scope"));
    check_names(spec.get("names"));
    check_approval(root, old);
    let had = old.and_then(|old| old.find(&["spec", "preserveUnknownFields"])?.as_bool());
    if spec.get("preserveUnknownFields").is_true() && had != Some(true) {
        spec.get("preserveUnknownFields")
            .invalid("cannot be true; put x-kubernetes-preserve-unknown-fields into the schema");
    }
    match old {
        Some(old) => check_changes(root, old),
        None => check_own_name(root),
    }
}

fn check_names(names: Field<'_>) {
    Is(LETTER_LABEL).apply(names.get("plural"));
    Opt(LETTER_LABEL).apply(names.get("singular"));
    Is(KIND).apply(names.get("kind"));
    Opt(KIND).apply(names.get("listKind"));
    Each(&Is(LETTER_LABEL)).apply(names.get("shortNames"));
    Each(&Is(LETTER_LABEL)).apply(names.get("categories"));
    let kind = names.get("kind").text();
    let list_kind = names.get("listKind");
    if !KIND.accepts(&kind) {
        return;
    }
    if list_kind.text() == kind {
        list_kind.invalid("must differ from kind");
    } else if list_kind.text().is_empty() && !KIND.accepts(&format!("{kind}List")) {
        list_kind
            .fault(FaultKind::Required, "is required, since kind is too long to get List added");
    }
}

fn check_own_name(root: Field<'_>) {
    let plural = root.get("spec").get("names").get("plural").text();
    let group = root.get("spec").get("group").text();
    if plural.is_empty() || group.is_empty() {
        return;
    }
    let expected = format!("{plural}.{group}");
    for name in ["name", "generateName"].map(|member| root.get("metadata").get(member)) {
        if !name.text().is_empty() && name.text() != expected {
            let expected = text::quoted(&expected);
            name.invalid(format_args!("must be {expected}: the plural, a dot and the group"));
        }
    }
}

fn check_changes(root: Field<'_>, old: Json<'_>) {
    let always: [&[&'static str]; 2] = [&["spec", "group"], &["spec", "names", "plural"]];
    let once_served: [&[&'static str]; 2] = [&["spec", "scope"], &["spec", "names", "kind"]];
    for path in always.into_iter().chain(once_served.into_iter().filter(|_| is_established(old))) {
        let field = path.iter().fold(root, |outer, member| outer.get(member));
        if let Some(stored) = old.find_str(path).filter(|stored| *stored != field.text()) {
            let stored = text::quoted(&stored);
            let problem = format_args!("cannot be changed once the CRD exists; it is {stored}");
            field.fault(FaultKind::Forbidden, problem);
        }
    }
}

fn check_approval(root: Field<'_>, old: Option<Json<'_>>) {
    let group = root.get("spec").get("group").text();
    let is_in = |domain: &&str| {
        group.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    };
    let Some(domain) = PROTECTED_DOMAINS.into_iter().find(is_in) else { return };
    let annotation = root.get("metadata").get("annotations").key(APPROVAL);
    let approval = Approval::of(&annotation.text());
    let stored = old.map(|old| old.find_str(&["metadata", "annotations", APPROVAL]));
    if stored.is_some_and(|stored| Approval::of(&stored.unwrap_or_default()) == approval) {
        return;
    }
    let expected = "the URL of the API's approval, or a text that begins with \"unapproved\"";
    match approval {
        Approval::Missing => annotation.fault(
            FaultKind::Required,
            format_args!("is required for a group in {domain}, and must be {expected}"),
        ),
        Approval::Unreadable => annotation.invalid(format_args!("must be {expected}")),
        Approval::Unapproved | Approval::Approved => {}
    }
}

impl Approval {
    fn of(annotation: &str) -> Self {
        if annotation.is_empty() {
            Self::Missing
        } else if annotation.starts_with("unapproved") {
            Self::Unapproved
        } else if is_url(annotation) {
            Self::Approved
        } else {
            Self::Unreadable
        }
    }
}

fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    let is_in_scheme = |byte: u8| byte.is_ascii_alphanumeric() || b"+-.".contains(&byte);
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    scheme.starts_with(|first: char| first.is_ascii_alphabetic())
        && scheme.bytes().all(is_in_scheme)
        && !host.is_empty()
        && !host.contains([' ', '#'])
        && !text.contains(|character: char| character.is_ascii_control())
}
