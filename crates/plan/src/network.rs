//! What a sandbox with a gateway needs in its files: the gateway as its name server, and the
//! broker's certificate among those that it trusts.

use std::path::{Path, PathBuf};

use memchr::memmem;

use crate::draft::Draft;
use crate::host::absolute_variable;
use crate::{Access, Error, Reason, disk};

const MAX_BUNDLE: u64 = 16 << 20;

const SYSTEM_BUNDLES: &[&str] = &[
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];

/// Variables that name a file of trusted certificates.
#[rustfmt::skip]
pub(crate) const CA_FILE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
    "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE",
];

/// The second is for when `/run` is the host's.
const BUNDLE_PLACES: &[&str] = &["/run/stockade/ca-bundle.pem", "/dev/shm/stockade-ca-bundle.pem"];

impl Draft<'_> {
    /// The host's own tables would answer with addresses that are out of reach.
    pub(crate) fn add_name_server(&mut self) -> Result<(), Error> {
        let own_name = rustix::system::uname().nodename().to_string_lossy().into_owned();
        let switch = disk::find(Path::new("/etc/nsswitch.conf"))?
            .map(|found| disk::read_settings(&found.real))
            .transpose()?;
        let switch = String::from_utf8_lossy(&switch.flatten().unwrap_or_default()).into_owned();
        let others = switch.split_inclusive('\n').filter(|line| !line.starts_with("hosts"));
        for (file, text) in [
            ("/etc/resolv.conf", "nameserver 127.0.0.1\n".into()),
            ("/etc/hosts", format!("127.0.0.1 localhost {own_name}\n::1 localhost\n")),
            ("/etc/nsswitch.conf", format!("hosts: files dns\n{}", others.collect::<String>())),
        ] {
            // Without the first, resolvers ask 127.0.0.1 anyway.
            disk::find(Path::new(file))?
                .inspect(|found| self.guard(found, Access::Copy(text.into()), Reason::Gateway));
        }
        Ok(())
    }

    /// Makes the sandbox trust `authority` besides what the caller trusts, and returns the latter.
    pub(crate) fn add_authority(&mut self, authority: &str) -> Result<Vec<u8>, Error> {
        let system = SYSTEM_BUNDLES.iter().map(PathBuf::from).find(|path| path.exists());
        let mut files: Vec<PathBuf> = CA_FILE_VARIABLES
            .iter()
            .filter_map(|name| absolute_variable(name))
            .chain(system)
            .collect();
        if let Some(folder) =
            absolute_variable("SSL_CERT_DIR").filter(|folder| folder != Path::new("/etc/ssl/certs"))
        {
            files.extend(
                disk::list(&folder)?
                    .unwrap_or_default()
                    .into_iter()
                    .map(|(name, _)| folder.join(name)),
            );
        }
        files.sort();
        files.dedup();
        let mut roots: Vec<Vec<u8>> = Vec::new();
        for found in files.iter().map(|file| disk::find(file)) {
            match found? {
                Some(found) if self.untrusted.controls(&found) => self.notices.push(format!(
                    "the broker does not trust {}: the sandbox can write it; keep it elsewhere",
                    found.real.display()
                )),
                Some(found) => roots.extend(
                    disk::read(&found.real, MAX_BUNDLE)?
                        .filter(|text| memmem::find(text, b"CERTIFICATE-----").is_some())
                        .map(certificates),
                ),
                None => {}
            }
        }
        let roots = if roots.len() == 1 { roots.remove(0) } else { roots.concat() };
        let place = BUNDLE_PLACES.iter().map(Path::new).find(|place| !self.view.shows(place));
        let place = place.ok_or_else(|| {
            Error::Host(
                "the broker's certificate has no place; do not grant both /run and /dev/shm".into(),
            )
        })?;
        self.view.set(
            place,
            Access::Copy([authority.as_bytes(), &roots].concat()),
            Reason::Gateway,
        );
        CA_FILE_VARIABLES.iter().for_each(|name| self.set_variable(name, place));
        Ok(roots)
    }
}

/// The certificates in a PEM file, and no key that is with them.
fn certificates(mut text: Vec<u8>) -> Vec<u8> {
    const END: &[u8] = b"-----END CERTIFICATE-----";
    if memmem::find(&text, b"PRIVATE KEY").is_none() {
        text.push(b'\n');
        return text;
    }
    let starts =
        memmem::find_iter(&text, b"-----BEGIN CERTIFICATE-----").map(|start| &text[start..]);
    starts
        .filter_map(|rest| Some([&rest[..memmem::find(rest, END)? + END.len()], b"\n"].concat()))
        .flatten()
        .collect()
}
