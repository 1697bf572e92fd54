//! TLS: the server's certificate, and the verification of client certificates.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use actix_tls::accept::openssl::TlsStream;
use actix_web::dev::Extensions;
use actix_web::rt::net::TcpStream;
use doorward_object::source::{FileError, read_text};
use openssl::asn1::Asn1Time;
use openssl::error::ErrorStack;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{
    AlpnError, SniError, SslAcceptor, SslAcceptorBuilder, SslContext, SslMethod, SslOptions,
    SslSessionCacheMode, SslVerifyMode, select_next_proto,
};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509, X509Ref, X509VerifyResult};

use crate::managed::Certificate;
use crate::reload::{Current, Reloadable, Subject};
use crate::{Flags, Metrics};

/// What a handshake depends on. Its parts are only ever loaded together.
pub(crate) struct Credentials {
    certificate: PathBuf,
    key: PathBuf,
    /// With this, the two files above are not read.
    own: Option<Arc<OwnCertificate>>,
    /// The own certificate that the last load took.
    loaded: Option<Arc<Certificate>>,
    client_ca: Option<PathBuf>,
}

/// The certificate of `--managed-certificate`, which is renewed while the server runs.
pub(crate) struct OwnCertificate {
    offered: Current<Certificate>,
    serving: Current<Certificate>,
}

impl OwnCertificate {
    pub fn new(first: Arc<Certificate>) -> Arc<Self> {
        Arc::new(Self { offered: Current::new(Arc::clone(&first)), serving: Current::new(first) })
    }

    /// Makes new connections get this certificate from the next reload on.
    pub fn offer(&self, certificate: Arc<Certificate>) {
        self.offered.replace(certificate);
    }

    pub fn serving(&self) -> Arc<Certificate> {
        self.serving.get()
    }
}

/// The reason why the certificate files cannot be used.
#[derive(Debug, thiserror::Error)]
pub(crate) enum CredentialsError {
    #[error(
        "{0}. Give a certificate and its key with --tls-cert and --tls-key, or serve plain HTTP with --disable-tls"
    )]
    Unreadable(FileError),
    #[error(
        "{key} is not the key of the first certificate in {certificate}. Give the two files of one pair, with the server's own certificate first"
    )]
    Mismatched { key: PathBuf, certificate: PathBuf },
    #[error("--client-ca: {0}")]
    ClientAuthorities(FileError),
    #[error("{certificate} cannot be used: {cause}")]
    Refused { certificate: PathBuf, cause: ErrorStack },
}

/// Marks a connection whose client showed a valid certificate.
pub(crate) struct VerifiedClient;

impl Credentials {
    pub fn of(flags: &Flags, own: Option<Arc<OwnCertificate>>) -> Option<Self> {
        (!flags.disable_tls).then(|| Self {
            certificate: flags.tls_cert.clone(),
            key: flags.tls_key.clone(),
            own,
            loaded: None,
            client_ca: flags.client_ca.clone(),
        })
    }

    fn read_pair(&self) -> Result<(Vec<X509>, PKey<Private>), CredentialsError> {
        let chain = read_certificates(&self.certificate).map_err(CredentialsError::Unreadable)?;
        let key = self.read_key().map_err(CredentialsError::Unreadable)?;
        if !chain[0].public_key().is_ok_and(|public| public.public_eq(&key)) {
            return Err(CredentialsError::Mismatched {
                key: self.key.clone(),
                certificate: self.certificate.clone(),
            });
        }
        Ok((chain, key))
    }

    fn read_key(&self) -> Result<PKey<Private>, FileError> {
        let pem = read_text(&self.key)?;
        // Without a callback, OpenSSL would ask the terminal for a passphrase.
        PKey::private_key_from_pem_callback(pem.as_bytes(), |_| Ok(0)).map_err(|_| {
            FileError::new(&self.key, "holds no private key in PEM without a passphrase")
        })
    }
}

impl Reloadable for Credentials {
    type Loaded = SslContext;
    type Error = CredentialsError;
    const SUBJECT: Subject = Subject::Certificate;

    fn files(&self) -> Vec<PathBuf> {
        let pair = [&self.certificate, &self.key].into_iter().filter(|_| self.own.is_none());
        pair.chain(&self.client_ca).cloned().collect()
    }

    fn has_news(&mut self, _: &Metrics) -> bool {
        let both = self.own.as_ref().zip(self.loaded.as_ref());
        both.is_some_and(|(own, loaded)| !Arc::ptr_eq(&own.offered.get(), loaded))
    }

    fn load(&mut self) -> Result<SslContext, CredentialsError> {
        let certificate = self.certificate.clone();
        self.loaded = self.own.as_ref().map(|own| own.offered.get());
        let (chain, key) = match &self.loaded {
            Some(own) => (vec![own.own.clone()], own.key.clone()),
            None => self.read_pair()?,
        };
        let authorities = match &self.client_ca {
            Some(file) => read_certificates(file).map_err(CredentialsError::ClientAuthorities)?,
            None => Vec::new(),
        };
        context(&chain, &key, authorities)
            .map_err(|cause| CredentialsError::Refused { certificate, cause })
    }

    fn note_in_force(&mut self, context: &SslContext, _: Option<&SslContext>, metrics: &Metrics) {
        if let Some((own, loaded)) = self.own.as_ref().zip(self.loaded.clone()) {
            own.serving.replace(loaded);
        }
        let Some(certificate) = context.certificate() else { return };
        let expiry = expiry(certificate).unwrap_or_default();
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        if now.as_secs() as i64 > expiry {
            tracing::warn!(expiry = %certificate.not_after(), "the certificate has expired");
        }
        metrics.set_certificate_expiry(expiry);
    }
}

/// Reads the certificates in a PEM file. The returned list is never empty.
fn read_certificates(path: &Path) -> Result<Vec<X509>, FileError> {
    let chain =
        X509::stack_from_pem(read_text(path)?.as_bytes()).ok().filter(|chain| !chain.is_empty());
    chain.ok_or_else(|| {
        FileError::new(path, "holds no certificate in PEM, or one that is cut short")
    })
}

/// Returns the time at which the certificate expires, in seconds since the Unix epoch.
fn expiry(certificate: &X509Ref) -> Result<i64, ErrorStack> {
    let since = Asn1Time::from_unix(0)?.diff(certificate.not_after())?;
    Ok(i64::from(since.days) * 86_400 + i64::from(since.secs))
}

fn settings() -> Result<SslAcceptorBuilder, ErrorStack> {
    let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())?;
    // Session resumption is off. An API server never resumes a session, and a resumed session would
    // stay trusted after a change of `--client-ca`.
    builder.set_session_cache_mode(SslSessionCacheMode::OFF);
    builder.set_options(SslOptions::NO_TICKET | SslOptions::NO_RENEGOTIATION);
    builder.set_num_tickets(0)?;
    // Prefer the cipher suites in the same order as Go's servers do. The first is the fastest.
    builder.set_ciphersuites(
        "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256",
    )?;
    builder.set_options(SslOptions::CIPHER_SERVER_PREFERENCE | SslOptions::PRIORITIZE_CHACHA);
    // With read-ahead, one system call reads both a TLS record's header and its content.
    builder.set_read_ahead(true);
    Ok(builder)
}

fn context(
    chain: &[X509],
    key: &PKey<Private>,
    authorities: Vec<X509>,
) -> Result<SslContext, ErrorStack> {
    let mut builder = settings()?;
    builder.set_certificate(&chain[0])?;
    builder.set_private_key(key)?;
    for issuer in &chain[1..] {
        builder.add_extra_chain_cert(issuer.clone())?;
    }
    builder.set_alpn_select_callback(|_, offered| {
        select_next_proto(b"\x08http/1.1", offered).ok_or(AlpnError::NOACK)
    });
    if !authorities.is_empty() {
        let mut store = X509StoreBuilder::new()?;
        // As in Kubernetes, an intermediate CA may be the trust anchor.
        store.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        for authority in authorities {
            store.add_cert(authority)?;
        }
        builder.set_verify_cert_store(store.build())?;
        // A client certificate is optional in the handshake, because the kubelet's probes have
        // none. The handler refuses other requests that come without one.
        builder.set_verify(SslVerifyMode::PEER);
    }
    Ok(builder.build().into_context())
}

/// Builds an acceptor that gives each new connection the most recently loaded credentials.
pub(crate) fn acceptor(
    current: Arc<Current<SslContext>>,
) -> Result<SslAcceptorBuilder, ErrorStack> {
    let mut builder = settings()?;
    // OpenSSL runs this callback even for clients that send no server name.
    builder.set_servername_callback(move |connection, _| {
        let context = current.get();
        connection.set_verify(context.verify_mode());
        connection.set_ssl_context(&context).map_err(|_| SniError::ALERT_FATAL)
    });
    Ok(builder)
}

pub(crate) fn note_client(connection: &dyn Any, notes: &mut Extensions) {
    let session = connection.downcast_ref::<TlsStream<TcpStream>>().map(|stream| stream.ssl());
    if session.is_some_and(|session| {
        session.peer_certificate().is_some() && session.verify_result() == X509VerifyResult::OK
    }) {
        notes.insert(VerifiedClient);
    }
}
