//! Probes and lifecycle hooks.

use super::Check::{self, All, Each, ExactlyOne, IfSet, Int, Is, Object, Opt, With};
use super::Form::{Like, OneOf};
use super::names::PORT_NAME;
use crate::field::Field;
use crate::json::JsonKind;

pub(super) const PORT_NUMBER: Check = Int(1, 65535);

/// A liveness or startup probe, whose failure ends the container.
pub(super) const FATAL_PROBE: Check = All(&[
    PROBE,
    Object(&[
        ("successThreshold", Int(0, 1)),
        ("terminationGracePeriodSeconds", IfSet(&Int(1, i64::MAX))),
    ]),
]);

pub(super) const READINESS_PROBE: Check = All(&[
    PROBE,
    Object(&[
        ("successThreshold", Check::NOT_NEGATIVE),
        (
            "terminationGracePeriodSeconds",
            With(|field| field.forbid("may not be set on a readiness probe")),
        ),
    ]),
]);

pub(super) const LIFECYCLE: Check = Object(&[("postStart", HOOK), ("preStop", HOOK)]);

const PROBE: Check = All(&[
    ExactlyOne(&[EXEC, HTTP_GET, TCP_SOCKET, ("grpc", Object(&[("port", PORT_NUMBER)]))]),
    Object(&[
        ("initialDelaySeconds", Check::NOT_NEGATIVE),
        ("timeoutSeconds", Check::NOT_NEGATIVE),
        ("periodSeconds", Check::NOT_NEGATIVE),
        ("failureThreshold", Check::NOT_NEGATIVE),
    ]),
]);

const HOOK: Check =
    ExactlyOne(&[EXEC, HTTP_GET, TCP_SOCKET, ("sleep", Object(&[("seconds", Int(0, i64::MAX))]))]);

const EXEC: (&str, Check) = ("exec", Object(&[("command", Check::SOME_STRINGS)]));
const TCP_SOCKET: (&str, Check) = ("tcpSocket", Object(&[("port", PORT)]));
const HTTP_GET: (&str, Check) = (
    "httpGet",
    Object(&[
        ("port", PORT),
        ("scheme", Opt(OneOf(&["HTTP", "HTTPS"]))),
        ("httpHeaders", Each(&HEADER)),
    ]),
);

const HEADER: Check = Object(&[(
    "name",
    Is(Like("letters, digits and '-'", |name| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    })),
)]);

pub(super) const PORT: Check = All(&[Check::Present, With(number_or_name)]);

fn number_or_name(port: Field<'_>) {
    let is_name = port.json().is_some_and(|value| value.kind() == JsonKind::String);
    if is_name { Is(PORT_NAME) } else { PORT_NUMBER }.apply(port);
}
