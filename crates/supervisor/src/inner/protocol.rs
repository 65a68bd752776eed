//! A question is one line of JSON. So is its answer, a `Result`, which an image's bytes may follow.

use std::env;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use plan::Reason;
use plan::internal::INNER_SOCKET;
use policy::NetMode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::grants::Grant;

/// The longest that a request waits for its answer.
pub const MAX_WAIT: Duration = Duration::from_secs(3600);

pub(super) const MAX_QUESTION: u64 = 32 << 10;

/// What the command wants.
#[derive(Deserialize, Serialize)]
#[expect(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Question {
    /// A [`PathVerdict`] on this absolute path.
    Path(OsString),
    /// The [`NetworkRules`].
    Network,
    /// What the brokered keys' rules say of this request.
    Request(String),
    /// A grant. It is answered with nothing, once the command has it.
    Ask { grant: Grant, reason: Option<String>, timeout: Duration },
    /// That the user's browser opens this URL.
    Open(String),
    /// The clipboard's image, as this type.
    Image(String),
    /// The types that it has.
    ImageTypes,
}

/// What the running sandbox's plan says of a path.
#[derive(Deserialize, Serialize)]
#[expect(missing_docs, reason = "as in `stockade why`")]
pub struct PathVerdict {
    pub word: String,
    pub rule: String,
    pub reason: Reason,
    /// The path of the grant that decides.
    pub decided_at: OsString,
    pub can_ask: bool,
}

/// The same of the network.
#[derive(Deserialize, Serialize)]
#[expect(missing_docs, reason = "as in a profile")]
pub struct NetworkRules {
    pub mode: NetMode,
    pub allow: Vec<String>,
    pub deny: Vec<String>,
    pub host_ports: Vec<u16>,
    pub can_ask: bool,
}

/// Whether this process runs in a sandbox.
pub fn is_inside() -> bool {
    // Inside it is a profile's name. A script may have the program's path there.
    let has_profile =
        env::var_os("STOCKADE").is_some_and(|own| !own.as_encoded_bytes().contains(&b'/'));
    has_profile || Path::new(INNER_SOCKET).exists()
}

/// Returns the answer and the bytes after it, or the supervisor's reason for giving none.
pub fn put<T: DeserializeOwned>(question: &Question) -> Result<Result<(T, Vec<u8>), String>> {
    let problem = match is_inside() {
        true => {
            "this sandbox cannot be asked, as it has no namespaces or was started with --exec; tell the user what you need"
        }
        false => {
            "this works only inside a sandbox; outside, `stockade allow` grants and `stockade why` explains"
        }
    };
    let mut socket = UnixStream::connect(INNER_SOCKET).ok().context(problem)?;
    // If it is too long, the answer says so.
    socket.write_all(&[serde_json::to_vec(question)?, b"\n".into()].concat()).ok();
    let (mut reader, mut line, mut rest) = (BufReader::new(socket), String::new(), Vec::new());
    reader.read_line(&mut line)?;
    let answer: Result<T, String> = serde_json::from_str(&line)
        .ok()
        .context("the sandbox's supervisor gave no answer; try again")?;
    if answer.is_ok() {
        reader.read_to_end(&mut rest)?;
    }
    Ok(answer.map(|value| (value, rest)))
}
