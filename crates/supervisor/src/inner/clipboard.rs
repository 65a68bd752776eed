//! Reads an image from the user's clipboard. xclip gives text whatever type it is asked for, so the
//! bytes themselves must be an image's.

use std::env;
use std::io::Read;
use std::process::Stdio;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use plan::Request;

use crate::desktop;

const MAX_IMAGE: u64 = 32 << 20;
const TIMEOUT: Duration = Duration::from_secs(5);

/// Each type, and how its files start. No text does.
const TYPES: [(&str, &[u8]); 2] =
    [("image/png", b"\x89PNG\r\n\x1a\n"), ("image/jpeg", b"\xff\xd8\xff")];

pub(super) fn types(request: &Request<'_>) -> Result<Vec<&'static str>> {
    check(request)?;
    Ok(TYPES.iter().map(|(kind, _)| *kind).filter(|kind| image(request, kind).is_ok()).collect())
}

pub(super) fn image(request: &Request<'_>, kind: &str) -> Result<Vec<u8>> {
    check(request)?;
    let (kind, start) = TYPES
        .iter()
        .find(|(own, _)| *own == kind)
        .context("only a PNG or JPEG image can be pasted in this sandbox")?;
    let wayland = ("wl-paste", &["--no-newline", "--type", kind][..]);
    let x11 = ("xclip", &["-selection", "clipboard", "-t", kind, "-o"][..]);
    let readers =
        if env::var_os("WAYLAND_DISPLAY").is_some() { [wayland, x11] } else { [x11, wayland] };
    let found = readers
        .iter()
        .find_map(|(name, arguments)| Some((desktop::command(request, name).ok()?, arguments)));
    let (mut command, arguments) =
        found.context("found neither wl-paste nor xclip outside; install one")?;

    let mut child = command.args(*arguments).stdout(Stdio::piped()).spawn()?;
    let ((sender, receiver), stdout) =
        (mpsc::channel(), child.stdout.take().context("it has no output")?);
    let read = move || {
        let mut bytes = Vec::new();
        sender.send(stdout.take(MAX_IMAGE + 1).read_to_end(&mut bytes).map(|_| bytes))
    };
    let bytes = thread::Builder::new()
        .spawn(read)
        .ok()
        .and_then(|_| receiver.recv_timeout(TIMEOUT).ok()?.ok());
    child.kill().and_then(|()| child.wait()).ok();
    let is_image = |bytes: &Vec<u8>| bytes.starts_with(start) && bytes.len() as u64 <= MAX_IMAGE;
    bytes
        .filter(is_image)
        .with_context(|| format!("the clipboard holds no {kind} of at most 32 MiB"))
}

fn check(request: &Request<'_>) -> Result<()> {
    ensure!(
        request.policy.clipboard,
        "this sandbox has no clipboard; --clipboard lets it paste an image"
    );
    Ok(())
}
