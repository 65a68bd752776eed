//! The certificates that the sandbox trusts: the caller's own, without any key, and the broker's.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;
use policy::Format;

use crate::draft::Draft;
use crate::git::config::MAX_INCLUDES;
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
const CA_FILE_VARIABLES: &[&str] = &[
    "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO",
    "PIP_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "DENO_CERT", "NIX_SSL_CERT_FILE",
];

/// More variables, then keys of settings files, that name trusted certificates.
#[rustfmt::skip]
const CA_VARIABLES: &[&str] = &["SSL_CERT_DIR", "GIT_SSL_CAPATH", "NPM_CONFIG_CAFILE", "npm_config_cafile"];
const CA_KEYS: &[&str] =
    &["cafile", "cert", "cainfo", "sslcainfo", "ssl_verify", "httpscafilepath"];

/// The second is for when `/run` is the host's.
const BUNDLE_PLACES: &[&str] = &["/run/stockade/ca-bundle.pem", "/dev/shm/stockade-ca-bundle.pem"];

/// Every variable that names trusted certificates.
pub(crate) fn variables() -> impl Iterator<Item = &'static &'static str> {
    CA_FILE_VARIABLES.iter().chain(CA_VARIABLES)
}

impl Draft<'_> {
    /// Shows those that the caller's variables name.
    pub(crate) fn add_callers_certificates(&mut self) -> Result<(), Error> {
        let named = variables().filter_map(|name| self.request.selection.plain(name));
        named.flat_map(env::split_paths).try_for_each(|path| self.add_certificates(&path))
    }

    /// Shows those that a settings file names.
    pub(crate) fn add_certificates_named_in(&mut self, text: &[u8]) -> Result<(), Error> {
        for line in text.split(|byte| *byte == b'\n') {
            let mut parts = line.splitn(2, |byte| b"=:".contains(byte)).map(<[u8]>::trim_ascii);
            if let (Some(key), Some(value)) = (parts.next(), parts.next())
                && let Some(key) = key.rsplit(|byte| *byte == b'.').next()
                && CA_KEYS.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(key))
            {
                let value: Vec<u8> =
                    value.iter().copied().filter(|byte| !b"\"'".contains(byte)).collect();
                self.add_certificates(Path::new(OsStr::from_bytes(&value)))?;
            }
        }
        Ok(())
    }

    fn add_certificates(&mut self, path: &Path) -> Result<(), Error> {
        let path: PathBuf = if path.is_absolute() || path.starts_with("~") {
            self.request.absolute(path).unwrap_or_default()
        } else {
            return Ok(());
        };
        let Some(found) = disk::find(&path)? else { return Ok(()) };
        if self.view.shows(&found.real) {
            return self.show(&path, Reason::Settings).map(drop);
        }
        // Keys are often kept beside certificates, and even in the same file.
        let files = match disk::list(&found.real)? {
            Some(entries) => entries.into_iter().map(|(name, _)| path.join(name)).collect(),
            None => vec![path],
        };
        for file in files {
            let real = disk::find(&file)?.map(|found| found.real).unwrap_or_default();
            let text = disk::read_settings(&real)?.unwrap_or_default();
            let has = |words: &str| memmem::find(&text, words.as_bytes()).is_some();
            if has("CERTIFICATE-----") && has("PRIVATE KEY") {
                self.import(&file, Some(Format::Prose), MAX_INCLUDES)?;
            } else if !has("PRIVATE KEY") && (found.meta.is_file() || has("CERTIFICATE-----")) {
                self.show(&file, Reason::Settings)?;
            }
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
