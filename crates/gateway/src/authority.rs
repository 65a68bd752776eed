//! A certificate authority that lasts for one launch. Its key is never written anywhere.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use policy::HostName;
use rcgen::PKCS_ECDSA_P256_SHA256;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

use crate::error::Error;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

/// Signs the certificates with which the broker stands in for a host.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    /// With a new key.
    pub fn new() -> Result<Self, Error> {
        let create = || {
            let mut params = params(Vec::new(), "stockade broker")?;
            params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
            params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
            CertifiedIssuer::self_signed(params, KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)?)
        };
        create()
            .map(Self)
            .map_err(|error| Error(format!("cannot create the broker's certificate: {error}")))
    }

    /// Its certificate, for the sandbox to trust.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    pub(crate) fn server_for(&self, name: &HostName) -> Option<ServerConfig> {
        let mut params = params(vec![name.to_string()], "brokered host").ok()?;
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).ok()?;
        let chain = vec![params.signed_by(&key, &self.0).ok()?.into()];
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        ServerConfig::builder_with_provider(cryptography())
            .with_safe_default_protocol_versions()
            .ok()?
            .with_no_client_auth()
            .with_single_cert(chain, key.into())
            .ok()
    }
}

fn params(names: Vec<String>, subject: &str) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, subject);
    params.not_before = (SystemTime::now() - DAY).into();
    params.not_after = (SystemTime::now() + 365 * DAY).into();
    Ok(params)
}

#[expect(deprecated, reason = "aws-lc has post-quantum key exchange, but is a large C library")]
pub(crate) fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
