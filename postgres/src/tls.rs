//! TLS, with the meanings that libpq gives to `sslmode` and its files.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use runcore::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The value of `sslrootcert` that stands for the system's certificates.
const SYSTEM_ROOTS: &str = "system";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

impl FromStr for Mode {
    type Err = Error;

    fn from_str(word: &str) -> Result<Self> {
        match word {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyCa),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(Error::invalid("sslmode: expected disable, allow, prefer, require, verify-ca or verify-full")),
        }
    }
}

impl Mode {
    pub fn for_driver(self) -> SslMode {
        match self {
            Self::Disable => SslMode::Disable,
            Self::Prefer => SslMode::Prefer,
            Self::Require | Self::VerifyCa | Self::VerifyFull => SslMode::Require,
        }
    }
}

pub(crate) struct TlsOptions {
    pub mode: Mode,
    pub root_certificates: Option<PathBuf>,
    pub certificate: Option<PathBuf>,
    pub key: Option<PathBuf>,
}

impl TlsOptions {
    /// What holds where the URL is silent.
    pub fn from_environment() -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let mode = variable("PGSSLMODE").map_or(Ok(Mode::Prefer), |mode| mode.to_string_lossy().parse())?;
        let root_certificates = variable("PGSSLROOTCERT").map(PathBuf::from);
        Ok(Self { mode, root_certificates, certificate: None, key: None })
    }

    /// Whoever names the system's certificates means them to be checked, so no fallback to plain text is left.
    pub fn tighten_for_system_roots(&mut self) {
        if self.mode == Mode::Prefer && self.root_certificates.as_deref() == Some(Path::new(SYSTEM_ROOTS)) {
            self.mode = Mode::VerifyFull;
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        #[allow(deprecated, reason = "it lacks post-quantum key exchange, but the other provider is far larger")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let verifier = Verifier { trust: self.trust()?, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .expect("the provider supports the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => builder.with_no_client_auth(),
            (Some(certificate), Some(key_file)) => {
                let chain = certificates_in("sslcert", certificate)?;
                let key = PrivateKeyDer::from_pem_file(key_file).map_err(unusable("sslkey", key_file))?;
                builder.with_client_auth_cert(chain, key).map_err(unusable("sslkey", key_file))?
            }
            _ => return Err(Error::invalid("sslcert and sslkey must be given together")),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn trust(&self) -> Result<Option<Trust>> {
        let file = self.root_certificates.as_deref().filter(|file| *file != Path::new(SYSTEM_ROOTS));
        let is_verified = match self.mode {
            Mode::Disable => false,
            Mode::Prefer | Mode::Require => self.root_certificates.is_some(),
            Mode::VerifyCa | Mode::VerifyFull => true,
        };
        if !is_verified {
            return Ok(None);
        }
        let certificates = match file {
            Some(file) => certificates_in("sslrootcert", file)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates.iter().cloned());
        // Anybody can get a certificate from the system's authorities, so with those the name always matters.
        let checks_name = self.mode == Mode::VerifyFull || file.is_none();
        Ok(Some(Trust { roots, certificates, checks_name }))
    }
}

fn unusable<E: Display>(parameter: &str, file: &Path) -> impl Fn(E) -> Error {
    move |problem| Error::invalid(format!("{parameter}: cannot use {}: {problem}", file.display()))
}

fn certificates_in(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> =
        CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(unusable(parameter, file))?;
    if certificates.is_empty() {
        return Err(unusable(parameter, file)("it has no certificate"));
    }
    Ok(certificates)
}

#[derive(Debug)]
struct Trust {
    roots: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
    checks_name: bool,
}

#[derive(Debug)]
struct Verifier {
    /// With none, the connection is encrypted and any server is accepted.
    trust: Option<Trust>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(trust) = &self.trust {
            let parsed = ParsedCertificate::try_from(presented)?;
            // A self-signed certificate that is its own root is usual for PostgreSQL, and no chain that rustls takes.
            if !trust.certificates.contains(presented) {
                verify_server_cert_signed_by_trust_anchor(
                    &parsed,
                    &trust.roots,
                    intermediates,
                    now,
                    self.algorithms.all,
                )?;
            }
            if trust.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
