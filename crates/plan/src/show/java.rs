//! Makes Java trust the broker. It reads no variable that names certificates, and no PEM.

use std::path::{Path, PathBuf};

use super::overlay::Overlay;
use crate::error::Error;
use crate::formats::{java_store, pem};
use crate::host::{disk, resolve, search_path};
use crate::model::{Access, Reason};

/// Every JVM reads it, before its command line.
const OPTIONS: &str = "JAVA_TOOL_OPTIONS";
const MAX_STORE: u64 = 16 << 20;

/// Puts a store at `place`, with the broker's `authority` and what Java trusts outside. If that cannot be
/// read, the caller's `roots` stand in. Both are PEM.
pub(super) fn trust(
    out: &mut Overlay<'_>,
    [authority, roots]: [&[u8]; 2],
    place: &Path,
) -> Result<(), Error> {
    let selection = out.host.selection;
    let in_home = selection.plain("JAVA_HOME").map(|own| Path::new(own).join("bin"));
    let mut folders = in_home.into_iter().chain(search_path::entries(selection));
    let Some(java) = folders.find_map(|own| own.join("java").canonicalize().ok()) else {
        return Ok(());
    };
    let mut options = selection.plain(OPTIONS).unwrap_or_default().to_owned();
    let words = options.to_string_lossy().into_owned();
    let named = words
        .split_whitespace()
        .filter_map(|own| own.strip_prefix("-Djavax.net.ssl.trustStore="))
        .next_back();
    let usual = || java.ancestors().nth(2).unwrap_or(&java).join("lib/security/cacerts");
    let own = resolve::find(
        &named.map_or_else(usual, |own| PathBuf::from(own.trim_matches(['"', '\'']))),
    )?;
    // What the sandbox cannot see must not be copied in.
    let own = own.filter(|own| out.shows(&own.real)).map(|own| disk::read(&own.real, MAX_STORE));
    let own = own.transpose()?.flatten().unwrap_or_default();
    let theirs = java_store::certificates_in(&own);
    if let Some(named) = named.filter(|_| theirs.is_empty()) {
        out.shown.notices.push(format!(
            "Java will not trust the broker, since {named} cannot be read without its password; convert it with `keytool -importkeystore -deststoretype JKS`"
        ));
        return Ok(());
    }
    let ours = [authority, if theirs.is_empty() { roots } else { &[] }].map(pem::decoded).concat();
    let store = java_store::write(ours.iter().map(Vec::as_slice).chain(theirs).collect());
    out.set(place, Access::Copy(store), Reason::Gateway);
    let key = "-Djavax.net.ssl.trustStore";
    options.push(if options.is_empty() { "" } else { " " });
    options.push(format!(
        "{key}={} {key}Type=JKS {key}Password={}",
        place.display(),
        java_store::PASSWORD
    ));
    out.set_variable(OPTIONS, options);
    Ok(())
}
