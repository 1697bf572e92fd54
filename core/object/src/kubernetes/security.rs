//! The security contexts of a pod and of a container.

use super::Check::{self, All, Bool, Each, IfSet, Is, Object, Present, Text, UniqueBy, With};
use super::Form::{self, Like, OneOf};
use super::names::{self, RELATIVE_PATH, SUBDOMAIN, TRIMMED};
use crate::field::Field;

pub(super) const SECURITY_CONTEXT: Check = All(&[
    Object(&[
        ("runAsUser", Check::NOT_NEGATIVE),
        ("runAsGroup", Check::NOT_NEGATIVE),
        ("procMount", IfSet(&Is(OneOf(&["Default", "Unmasked"])))),
        ("privileged", Bool),
        ("capabilities", Object(&[("add", Each(&Text))])),
        ("seccompProfile", With(|profile| check_profile(profile, RELATIVE_PATH))),
        ("appArmorProfile", With(|profile| check_profile(profile, APP_ARMOR_NAME))),
        ("windowsOptions", WINDOWS_OPTIONS),
    ]),
    With(escalation_agrees),
]);

pub(super) const POD_CONTEXT: Check = Object(&[
    ("appArmorProfile", With(|profile| check_profile(profile, APP_ARMOR_NAME))),
    ("fsGroup", Check::NOT_NEGATIVE),
    ("fsGroupChangePolicy", IfSet(&Is(OneOf(&["OnRootMismatch", "Always"])))),
    ("runAsGroup", Check::NOT_NEGATIVE),
    ("runAsUser", Check::NOT_NEGATIVE),
    ("seLinuxChangePolicy", IfSet(&Is(OneOf(&["Recursive", "MountOption"])))),
    ("seccompProfile", With(|profile| check_profile(profile, RELATIVE_PATH))),
    ("supplementalGroups", Each(&Check::NOT_NEGATIVE)),
    ("supplementalGroupsPolicy", IfSet(&Is(OneOf(&["Merge", "Strict"])))),
    ("sysctls", All(&[Each(&Object(&[("name", Is(SYSCTL))])), UniqueBy("name")])),
    ("windowsOptions", WINDOWS_OPTIONS),
]);

const SYSCTL: Form = Like("the name of a sysctl, such as net.ipv4.tcp_syncookies", |name| {
    let is_part = |part: &str| names::is_subdomain(&part.replace('_', "-"));
    name.len() <= 253 && name.split(['.', '/']).all(is_part)
});

const APP_ARMOR_NAME: Form =
    Like("at most 4095 characters, without white space at either end", |name| {
        name.len() <= 4095 && TRIMMED.accepts(name)
    });

const WINDOWS_OPTIONS: Check = Object(&[
    ("gmsaCredentialSpecName", IfSet(&Is(SUBDOMAIN))),
    (
        "gmsaCredentialSpec",
        With(|credentials| {
            // This is not a `Form`, because a form's message would quote the credential spec.
            if !(1..=64 << 10).contains(&credentials.text().len()) {
                credentials.invalid("must be from 1 to 65536 bytes long");
            }
        }),
    ),
    (
        "runAsUserName",
        IfSet(&Is(Like("a Windows user name, as user or domain\\user", is_windows_account))),
    ),
]);

fn check_profile(profile: Field<'_>, name: Form) {
    let kind = profile.get("type");
    let local = profile.get("localhostProfile");
    Is(OneOf(&["RuntimeDefault", "Unconfined", "Localhost"])).apply(kind);
    if kind.text() != "Localhost" {
        local.forbid("may be set only when the type is Localhost");
    } else if local.is_set() {
        Is(name).apply(local);
    } else {
        Present.apply(local);
    }
}

fn escalation_agrees(context: Field<'_>) {
    let escalation = context.get("allowPrivilegeEscalation");
    if escalation.as_bool() != Some(false) {
        return;
    }
    if context.get("privileged").is_true() {
        escalation.invalid("may not be false, since privileged is true");
    }
    if context.get("capabilities").get("add").items().any(|added| added.text() == "CAP_SYS_ADMIN") {
        escalation.invalid("may not be false, since CAP_SYS_ADMIN is added");
    }
}

fn is_windows_account(account: &str) -> bool {
    let (domain, user) =
        account.split_once('\\').map_or((None, account), |(domain, user)| (Some(domain), user));
    let is_user = (1..=104).contains(&user.len())
        && !user.chars().all(|c| c == '.' || c == ' ')
        && !user.contains(|c| r#""/\:;|=,+*?<>@[]"#.contains(c));
    is_user
        && domain.is_none_or(is_windows_domain)
        && !account.contains(|c: char| c.is_ascii_control())
}

fn is_windows_domain(domain: &str) -> bool {
    let is_netbios = (1..=15).contains(&domain.chars().count())
        && !domain.starts_with('.')
        && !domain.contains(|c| r#"\/:*?"<>|"#.contains(c));
    is_netbios || domain.len() <= 255 && domain.to_ascii_lowercase().split('.').all(names::is_label)
}
