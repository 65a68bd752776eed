//! The mock as an HTTPS host. The rig's user can neither add a name nor take port 443, so the mock
//! also plays the caller's proxy, and ends every tunnel at itself.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

/// Some hosts' certificate, from an authority that is made up for it.
#[derive(Clone)]
pub(crate) struct Identity {
    /// The authority's certificate, as PEM.
    pub(crate) authority: String,
    config: Arc<ServerConfig>,
}

impl Identity {
    pub(crate) fn new(hosts: &[&str]) -> Result<Self> {
        let mut params = CertificateParams::new([])?;
        params.distinguished_name.push(DnType::CommonName, "scratch authority");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let certificate =
            CertificateParams::new(Vec::from_iter(hosts.iter().map(|own| own.to_string())))?
                .signed_by(&key, &authority)?;
        let key = PrivatePkcs8KeyDer::from(key.serialize_der());
        #[expect(deprecated, reason = "it is the provider that the gateway builds")]
        let provider = rustls::crypto::ring::default_provider();
        let config = ServerConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        Ok(Self { authority: authority.pem(), config: config.into() })
    }

    /// Grants the client's `CONNECT`, and speaks TLS from there on.
    pub(super) fn accept(&self, mut stream: TcpStream) -> Result<impl Read + Write> {
        super::read_request(&mut stream)?;
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        Ok(StreamOwned::new(ServerConnection::new(Arc::clone(&self.config))?, stream))
    }
}
