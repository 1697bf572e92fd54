//! What the replicas share in their Secret: the key of their tokens, and their certificate.
//!
//! The authority's key signs one certificate and is then forgotten. So there is one kind of renewal,
//! which replaces everything.

use std::net::IpAddr;
use std::sync::Arc;

use doorward_kube::registrar::Token;
use openssl::asn1::Asn1Time;
use openssl::base64::{decode_block, encode_block};
use openssl::bn::{BigNum, MsbOption};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::pkey::{PKey, Private};
use openssl::sign::Signer;
use openssl::x509::extension::{
    BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName,
};
use openssl::x509::{X509, X509Builder, X509Name, X509NameRef};
use serde_json::{Value, json};

pub(super) const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;
const VALID_FOR: u64 = 365 * DAY;
const RENEWED_AFTER: u64 = 240 * DAY;

pub(super) struct Identity {
    /// In seconds since the Unix epoch.
    created: u64,
    token_key: Vec<u8>,
    pub certificate: Option<Arc<Certificate>>,
}

pub(crate) struct Certificate {
    pub host: String,
    pub authority: X509,
    pub own: X509,
    pub key: PKey<Private>,
}

impl Identity {
    /// Makes new keys, and a certificate if there is a host to make it for.
    pub fn new(host: Option<&str>, now: u64) -> Result<Self, ErrorStack> {
        let mut token_key = vec![0; 32];
        openssl::rand::rand_bytes(&mut token_key)?;
        let certificate = host.map(|host| Certificate::new(host, now).map(Arc::new)).transpose()?;
        Ok(Self { created: now, token_key, certificate })
    }

    /// Reads a Secret's `data`. Returns `None` if it lacks any part that is needed.
    pub fn of_data(data: &Value, needs_certificate: bool) -> Option<Self> {
        let value = |key: &str| decode_block(data[key].as_str()?).ok();
        let text = |key| String::from_utf8(value(key)?).ok();
        let mut certificate = None;
        if needs_certificate {
            let own = X509::from_pem(&value("tls.crt")?).ok()?;
            let key = PKey::private_key_from_pem_callback(&value("tls.key")?, |_| Ok(0)).ok()?;
            let authority = X509::from_pem(&value("ca.crt")?).ok()?;
            let issuer = authority.public_key().ok()?;
            if !own.public_key().ok()?.public_eq(&key) || !own.verify(&issuer).ok()? {
                return None;
            }
            certificate = Some(Arc::new(Certificate { host: text("host")?, authority, own, key }));
        }
        let token_key = value("token.key").filter(|key| key.len() >= 32)?;
        Some(Self { created: text("created")?.parse().ok()?, token_key, certificate })
    }

    pub fn to_data(&self) -> Result<Value, ErrorStack> {
        let mut data = vec![
            ("created", self.created.to_string().into_bytes()),
            ("token.key", self.token_key.clone()),
        ];
        if let Some(certificate) = &self.certificate {
            data.extend([
                ("host", certificate.host.clone().into_bytes()),
                ("ca.crt", certificate.authority.to_pem()?),
                ("tls.crt", certificate.own.to_pem()?),
                ("tls.key", certificate.key.private_key_to_pem_pkcs8()?),
            ]);
        }
        Ok(data.into_iter().map(|(key, value)| (key, json!(encode_block(&value)))).collect())
    }

    /// Whether a Secret's `data` is that of this identity.
    pub fn is_in(&self, data: &Value) -> bool {
        data["token.key"] == encode_block(&self.token_key)
            && data["created"] == encode_block(self.created.to_string().as_bytes())
    }

    pub fn is_due(&self, now: u64) -> bool {
        now.saturating_sub(self.created) > RENEWED_AFTER
    }

    pub fn is_for(&self, host: Option<&str>) -> bool {
        self.certificate.as_ref().map(|certificate| &*certificate.host) == host
    }

    /// The token of an hour. Every replica can work it out, even one that cannot read the cluster.
    pub fn token(&self, hour: u64) -> Result<Token, ErrorStack> {
        let key = PKey::hmac(&self.token_key)?;
        let mac =
            Signer::new(MessageDigest::sha256(), &key)?.sign_oneshot_to_vec(&hour.to_be_bytes())?;
        let code = mac.iter().take(16).fold(0, |code, &byte| code << 8 | u128::from(byte));
        Ok(Token { hour, key_time: self.created, code })
    }
}

impl Certificate {
    pub fn new(host: &str, now: u64) -> Result<Self, ErrorStack> {
        let authority_key = PKey::ec_gen("P-256")?;
        let authority_name = name(&format!("doorward-ca-{now}"))?;
        let mut authority = draft(&authority_name, &authority_name, &authority_key, now)?;
        authority.append_extension(BasicConstraints::new().critical().ca().pathlen(0).build()?)?;
        authority.append_extension(KeyUsage::new().critical().key_cert_sign().build()?)?;
        authority.sign(&authority_key, MessageDigest::sha256())?;

        let key = PKey::ec_gen("P-256")?;
        let own_name = name("doorward")?;
        let mut own = draft(&own_name, &authority_name, &key, now)?;
        let mut names = SubjectAlternativeName::new();
        match host.parse::<IpAddr>() {
            Ok(_) => names.ip(host),
            Err(_) => names.dns(host),
        };
        own.append_extension(names.build(&own.x509v3_context(None, None))?)?;
        own.append_extension(ExtendedKeyUsage::new().server_auth().build()?)?;
        own.sign(&authority_key, MessageDigest::sha256())?;
        Ok(Self { host: host.to_owned(), authority: authority.build(), own: own.build(), key })
    }
}

fn name(common_name: &str) -> Result<X509Name, ErrorStack> {
    let mut name = X509Name::builder()?;
    name.append_entry_by_text("CN", common_name)?;
    Ok(name.build())
}

fn draft(
    subject: &X509NameRef,
    issuer: &X509NameRef,
    key: &PKey<Private>,
    now: u64,
) -> Result<X509Builder, ErrorStack> {
    let mut serial = BigNum::new()?;
    serial.rand(127, MsbOption::ONE, false)?;
    let mut draft = X509::builder()?;
    draft.set_version(2)?;
    draft.set_serial_number(&*serial.to_asn1_integer()?)?;
    draft.set_subject_name(subject)?;
    draft.set_issuer_name(issuer)?;
    draft.set_pubkey(key)?;
    // The API server's clock may be behind.
    draft.set_not_before(&*Asn1Time::from_unix(now.saturating_sub(DAY).cast_signed())?)?;
    draft.set_not_after(&*Asn1Time::from_unix((now + VALID_FOR).cast_signed())?)?;
    Ok(draft)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stored_identity_gives_the_same_tokens_and_each_hour_has_its_own() {
        let identity = Identity::new(Some("doorward.doorward.svc"), 1000 * DAY).unwrap();
        let stored = Identity::of_data(&identity.to_data().unwrap(), true).unwrap();
        let other = Identity::new(None, 1000 * DAY).unwrap();
        let code = |identity: &Identity, hour| identity.token(hour).unwrap().code;
        assert_eq!(code(&stored, 5), code(&identity, 5));
        assert_ne!(code(&stored, 5), code(&stored, 6));
        assert_ne!(code(&stored, 5), code(&other, 5));
        assert!(stored.is_for(Some("doorward.doorward.svc")) && !stored.is_for(Some("other")));
        assert!(!stored.is_due(1200 * DAY) && stored.is_due(1300 * DAY));
    }

    #[test]
    fn a_secret_with_a_missing_or_foreign_part_is_no_identity() {
        let [data, other] =
            [(); 2].map(|()| Identity::new(Some("127.0.0.1"), DAY).unwrap().to_data().unwrap());
        for key in data.as_object().unwrap().keys() {
            let mut spoilt = data.clone();
            spoilt[key] = if key.contains("tls") || key == "ca.crt" {
                other[key].clone()
            } else {
                Value::Null
            };
            assert!(Identity::of_data(&spoilt, true).is_none(), "{key}");
        }
    }
}
