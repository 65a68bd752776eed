//! The certificates that the sandbox trusts: the caller's own, without any key, and the broker's.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use policy::Format;

use super::import::import;
use super::java;
use super::overlay::{Overlay, Shown};
use crate::error::Error;
use crate::formats::pem;
use crate::host::{Snapshot, disk, resolve};
use crate::model::{Access, Reason, View};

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
    "NPM_CONFIG_CAFILE", "npm_config_cafile", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
];

/// More variables, then keys of settings files, that name trusted certificates.
#[rustfmt::skip]
const CA_VARIABLES: &[&str] = &["SSL_CERT_DIR", "GIT_SSL_CAPATH"];
const CA_KEYS: &[&str] =
    &["cafile", "cert", "cainfo", "sslcainfo", "ssl_verify", "httpscafilepath", "truststore"];

/// The second is for when `/run` is the host's.
const BUNDLE_PLACES: &[&str] = &["/run/stockade/ca-bundle.pem", "/dev/shm/stockade-ca-bundle.pem"];

/// Every variable that names trusted certificates.
pub(crate) fn variables() -> impl Iterator<Item = &'static &'static str> {
    CA_FILE_VARIABLES.iter().chain(CA_VARIABLES)
}

/// Shows those that the command's variables name.
pub(crate) fn grants(host: &Snapshot<'_>, view: &View) -> Result<Shown, Error> {
    let mut out = Overlay::new(host, view);
    let named = variables().filter_map(|name| host.selection.plain(name));
    named.flat_map(env::split_paths).try_for_each(|path| out.optionally(|out| show(out, &path)))?;
    Ok(out.finish())
}

/// Shows those that a settings file names.
pub(super) fn show_named_in(out: &mut Overlay<'_>, text: &[u8]) -> Result<(), Error> {
    for line in text.split(|byte| *byte == b'\n') {
        let mut parts = line.splitn(2, |byte| b"=:".contains(byte)).map(<[u8]>::trim_ascii);
        if let (Some(key), Some(value)) = (parts.next(), parts.next())
            && let Some(key) = key.rsplit(|byte| *byte == b'.').next()
            && CA_KEYS.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(key))
        {
            let value: Vec<u8> =
                value.iter().copied().filter(|byte| !b"\"'".contains(byte)).collect();
            let path = Path::new(OsStr::from_bytes(value.trim_ascii()));
            let is_named_in_full = path.is_absolute() || path.starts_with("~");
            out.shown
                .authorities
                .extend(out.host.request.absolute(path).ok().filter(|_| is_named_in_full));
            show(out, path)?;
        }
    }
    Ok(())
}

pub(super) fn show(out: &mut Overlay<'_>, path: &Path) -> Result<(), Error> {
    if !path.is_absolute() && !path.starts_with("~") {
        return Ok(());
    }
    let Ok(path) = out.host.request.absolute(path) else { return Ok(()) };
    let Some(found) = resolve::find(&path)? else { return Ok(()) };
    if out.shows(&found.real) {
        return out.show(&path, Reason::Settings).map(drop);
    }
    // Keys are often kept beside certificates, and even in the same file.
    let files = match disk::list(&found.real)? {
        Some(entries) => entries.into_iter().map(|(name, _)| path.join(name)).collect(),
        None => vec![path],
    };
    for file in files {
        let real = resolve::find(&file)?.map(|found| found.real).unwrap_or_default();
        let text = disk::read_settings(&real)?.unwrap_or_default();
        match (pem::has_certificate(&text), pem::has_key(&text)) {
            (true, true) => _ = import(out, &file, Some(Format::Prose))?,
            (has_certificate, false) if has_certificate || found.meta.is_file() => {
                out.show(&file, Reason::Settings)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Makes the sandbox trust the broker's `authority` besides what the caller trusts. Also returns
/// the latter, as PEM. Our variables win over the settings that name `in_settings`, so those count too.
pub(crate) fn for_broker(
    host: &Snapshot<'_>,
    view: &View,
    authority: &str,
    in_settings: &[PathBuf],
) -> Result<(Shown, Vec<u8>), Error> {
    let mut out = Overlay::new(host, view);
    let mut roots: Vec<Vec<u8>> = Vec::new();
    for file in &trusted_files(host)? | &in_settings.iter().cloned().collect() {
        match resolve::find(&file)? {
            Some(found) if host.untrusted.has_tainted(&found) => out.shown.notices.push(format!(
                "the broker does not trust {}: the sandbox can write it; keep it elsewhere",
                found.real.display()
            )),
            Some(found) => {
                let text = disk::read(&found.real, MAX_BUNDLE)?;
                roots.extend(text.filter(|text| pem::has_certificate(text)).map(pem::certificates));
            }
            None => {}
        }
    }
    let roots = if roots.len() == 1 { roots.remove(0) } else { roots.concat() };
    let why = "the broker's certificate has no place; do not grant both /run and /dev/shm";
    let place = BUNDLE_PLACES.iter().map(Path::new).find(|place| !view.shows(place));
    let place = place.ok_or_else(|| Error::Host(why.into()))?;
    let parts = [authority.as_bytes(), &roots];
    java::trust(&mut out, parts, &place.with_extension("jks"))?;
    out.set(place, Access::Copy(parts.concat()), Reason::Gateway);
    CA_FILE_VARIABLES.iter().for_each(|name| out.set_variable(name, place));
    Ok((out.finish(), roots))
}

/// The system's bundle, and the files that the caller's own variables name.
fn trusted_files(host: &Snapshot<'_>) -> Result<BTreeSet<PathBuf>, Error> {
    let system = SYSTEM_BUNDLES.iter().map(PathBuf::from).find(|path| path.exists());
    let named = CA_FILE_VARIABLES.iter().filter_map(|name| host.caller.path_variable(name));
    let mut files: BTreeSet<PathBuf> = named.chain(system).collect();
    let folder = host.caller.path_variable("SSL_CERT_DIR");
    if let Some(folder) = folder.filter(|folder| folder != Path::new("/etc/ssl/certs")) {
        let entries = disk::list(&folder)?.unwrap_or_default();
        files.extend(entries.into_iter().map(|(name, _)| folder.join(name)));
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use crate::testing::Machine;

    const CERTIFICATE: &str = "-----BEGIN CERTIFICATE-----\nmine\n-----END CERTIFICATE-----\n";
    const KEY: &str = "-----BEGIN PRIVATE KEY-----\nk3y\n-----END PRIVATE KEY-----\n";

    #[test]
    fn of_a_folder_only_the_certificates_show() {
        let mut machine = Machine::new();
        machine.write("~/ca/plain", CERTIFICATE);
        machine.write("~/ca/both", [CERTIFICATE, KEY].concat());
        machine.write("~/ca/key", KEY);
        machine.write("~/ca/notes", "text");
        machine.set("SSL_CERT_DIR", machine.path("~/ca"));
        let shown = machine.stage(super::grants).unwrap();
        assert_eq!(machine.grants(&shown), ["copy ~/ca/both", "read ~/ca/plain"]);
    }

    #[test]
    fn the_broker_trusts_no_file_of_the_workspace_and_keeps_no_key() {
        let mut machine = Machine::new();
        machine.write("~/ca.pem", [CERTIFICATE, KEY].concat());
        machine.write("planted.pem", CERTIFICATE.replace("mine", "theirs"));
        machine.set("SSL_CERT_FILE", machine.path("~/ca.pem"));
        machine.set("CURL_CA_BUNDLE", machine.path("planted.pem"));
        let (shown, roots) =
            machine.stage(|host, view| super::for_broker(host, view, "", &[])).unwrap();
        let roots = String::from_utf8_lossy(&roots);
        assert!(roots.contains(CERTIFICATE) && !roots.contains(KEY) && !roots.contains("\ntheirs"));
        assert_eq!(shown.notices.len(), 1);
    }
}
