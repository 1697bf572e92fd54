//! Leases. The API server drops `strategy` and `preferredHolder` unless a feature gate is turned on,
//! so they have no rules here.

use crate::kubernetes::Check::{self, IfSet, Is, Object};
use crate::kubernetes::Form::Like;

pub(super) const LEASE: Check = Object(&[(
    "spec",
    Object(&[
        ("acquireTime", MICROSECONDS),
        ("leaseDurationSeconds", IfSet(&Check::POSITIVE)),
        ("leaseTransitions", Check::NOT_NEGATIVE),
        ("renewTime", MICROSECONDS),
    ]),
)]);

/// Decoding has already seen to it that the text is a time.
const MICROSECONDS: Check =
    IfSet(&Is(Like("a time with six decimals, such as 2030-01-31T12:00:00.000000Z", |time| {
        time.split_once(['.', ','])
            .is_some_and(|(_, rest)| rest.bytes().take_while(u8::is_ascii_digit).count() == 6)
    })));
