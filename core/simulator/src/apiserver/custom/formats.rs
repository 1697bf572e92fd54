//! The formats that a CRD can give to a string.

use std::net::{Ipv4Addr, Ipv6Addr};

use doorward_object::kubernetes::addresses::{CIDR, parse_ip};
use doorward_object::kubernetes::names::{LABEL, SUBDOMAIN};
use doorward_object::schema::KubernetesVersion;

/// Whether the text has the format. As on the API server, an unknown format accepts anything.
pub(super) fn accepts(format: &str, text: &str, version: KubernetesVersion) -> bool {
    has_format(format, text, version).unwrap_or(true)
}

/// Whether the API server of this release knows the format.
pub(in crate::apiserver) fn is_known_format(format: &str, version: KubernetesVersion) -> bool {
    has_format(format, "", version).is_some()
}

fn has_format(format: &str, text: &str, version: KubernetesVersion) -> Option<bool> {
    Some(match &*format.replace('-', "") {
        name @ ("byte" | "date" | "uri" | "uuid") => {
            doorward_cel::has_format(name, text) == Some(true)
        }
        "uuid3" => is_uuid_of_version(text, b'3'),
        "uuid4" => is_uuid_of_version(text, b'4'),
        "uuid5" => is_uuid_of_version(text, b'5'),
        "datetime" => doorward_cel::has_format("datetime", text) == Some(true),
        "duration" => doorward_cel::schema_duration(text).is_some(),
        "bsonobjectid" => text.len() == 24 && is_hexadecimal(text),
        "cidr" => CIDR.accepts(text),
        "email" => {
            text.rsplit_once('@').is_some_and(|(user, host)| !user.is_empty() && !host.is_empty())
        }
        "hostname" => is_hostname(text),
        "ipv4" => {
            text.contains('.') && (text.parse::<Ipv4Addr>().is_ok() || parse_ip(text).is_some())
        }
        "ipv6" => text.parse::<Ipv6Addr>().is_ok(),
        "mac" => is_mac(text),
        // These formats came in 1.34, and an API server applies only the formats that the release
        // before it knows.
        "k8sshortname" | "k8slongname" if version < KubernetesVersion(35) => return None,
        "k8sshortname" => LABEL.accepts(text),
        "k8slongname" => SUBDOMAIN.accepts(text),
        "isbn" => is_isbn10(text) || is_isbn13(text),
        "isbn10" => is_isbn10(text),
        "isbn13" => is_isbn13(text),
        "creditcard" => is_card_number(text),
        "ssn" => is_social_security_number(text),
        "hexcolor" => {
            let digits = text.strip_prefix('#').unwrap_or(text);
            [3, 6].contains(&digits.len()) && is_hexadecimal(digits)
        }
        "rgbcolor" => is_rgb_color(text),
        "password" => true,
        _ => return None,
    })
}

fn is_hexadecimal(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_uuid_of_version(text: &str, version: u8) -> bool {
    let digits = text.replace('-', "").into_bytes();
    doorward_cel::has_format("uuid", text) == Some(true)
        && digits[12] == version
        && (version == b'3' || b"89abAB".contains(&digits[16]))
}

/// The API server allows symbols in a host name, and this takes any character beyond ASCII for one.
/// It allows a dash in a name without dots only as the second character.
fn is_hostname(text: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || !c.is_ascii() || "$+<=>^`|~".contains(c);
    let is_label = |label: &str| {
        label.len() <= 63
            && label.starts_with(is_plain)
            && label.ends_with(is_plain)
            && label.chars().all(|c| is_plain(c) || c == '-')
    };
    let is_top_level =
        |label: &str| (2..=63).contains(&label.len()) && label.chars().all(char::is_alphabetic);
    match text.rsplit_once('.') {
        Some((labels, top)) => {
            text.len() <= 255 && labels.split('.').all(is_label) && is_top_level(top)
        }
        None => {
            (1..=63).contains(&text.len())
                && text.chars().enumerate().all(|(place, c)| is_plain(c) || (place, c) == (1, '-'))
        }
    }
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let is_group = |group: &str| group.len() == width && is_hexadecimal(group);
        text.split(separator).all(is_group)
            && [12, 16, 40].contains(&(text.split(separator).count() * width))
    })
}

/// The digits of a book's number, in which an `X` counts as 10.
fn isbn_digits(text: &str) -> Option<Vec<u32>> {
    let written = text.chars().filter(|&c| c != '-' && !c.is_ascii_whitespace());
    written.map(|c| if c == 'X' { Some(10) } else { c.to_digit(10) }).collect()
}

fn is_isbn10(text: &str) -> bool {
    isbn_digits(text).is_some_and(|digits| {
        let sum = || digits.iter().zip(1..).map(|(digit, weight)| digit * weight).sum::<u32>();
        digits.len() == 10 && !digits[..9].contains(&10) && sum() % 11 == 0
    })
}

fn is_isbn13(text: &str) -> bool {
    isbn_digits(text).is_some_and(|digits| {
        let weighted =
            digits.iter().zip([1, 3].iter().cycle()).map(|(digit, weight)| digit * weight);
        digits.len() == 13 && !digits.contains(&10) && weighted.sum::<u32>() % 10 == 0
    })
}

/// This checks the length and Luhn's check digit, but not the issuer's prefix.
fn is_card_number(text: &str) -> bool {
    let digits = Vec::from_iter(text.chars().filter_map(|c| c.to_digit(10)).rev());
    let weighted = digits.iter().zip([1, 2].iter().cycle()).map(|(digit, weight)| digit * weight);
    (13..=19).contains(&digits.len())
        && weighted.map(|product| product / 10 + product % 10).sum::<u32>() % 10 == 0
}

fn is_social_security_number(text: &str) -> bool {
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    text.split(['-', ' ']).map(str::len).eq([3, 2, 4]) && text.split(['-', ' ']).all(is_digits)
}

fn is_rgb_color(text: &str) -> bool {
    let is_byte =
        |digits: &str| digits.parse::<u8>().is_ok_and(|number| number.to_string() == digits);
    let parts = text.strip_prefix("rgb(").and_then(|rest| rest.strip_suffix(')'));
    parts.is_some_and(|parts| parts.split(',').map(|part| is_byte(part.trim_ascii())).eq([true; 3]))
}
