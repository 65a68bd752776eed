//! `--sign`: an ssh agent that has one of the user's keys, and signs nothing but git's commits and tags
//! (draft-ietf-sshm-ssh-agent, and OpenSSH's PROTOCOL.sshsig). It asks the user's own agent for that.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use plan::internal::Signer;

const FAILURE: u8 = 5;
const LIST_KEYS: u8 = 11;
const KEYS: u8 = 12;
const SIGN: u8 = 13;
const SIGNATURE: u8 = 14;

const MAX_MESSAGE: u32 = 16 << 10;

/// The user's agent may ask them to confirm, or to touch a key.
const AGENT_TIMEOUT: Duration = Duration::from_secs(60);

/// Answers until `client` leaves. `on_failure` is called if the user's agent gives no signature.
pub(super) fn serve(signer: &Signer, client: &UnixStream, on_failure: impl Fn()) -> io::Result<()> {
    loop {
        let request = receive(client)?;
        let answer = match request[..] {
            [LIST_KEYS] => {
                [&[KEYS, 0, 0, 0, 1], &string(&signer.key)[..], &string(b"stockade")].concat()
            }
            _ if is_gits_signature(&request, &signer.key) => {
                let answer = ask(signer, &request).ok().filter(|own| own.starts_with(&[SIGNATURE]));
                answer.unwrap_or_else(|| {
                    on_failure();
                    vec![FAILURE]
                })
            }
            _ => vec![FAILURE],
        };
        { client }.write_all(&string(&answer))?;
    }
}

/// What is signed for a login starts with the length of the session's id, so it cannot start like this.
#[cfg_attr(not(fuzzing), expect(unreachable_pub, reason = "only the fuzzer reaches it"))]
pub fn is_gits_signature(request: &[u8], key: &[u8]) -> bool {
    let check = || {
        let mut rest = request.strip_prefix(&[SIGN])?;
        let (own_key, signed) = (take_string(&mut rest)?, take_string(&mut rest)?);
        let mut fields = signed.strip_prefix(b"SSHSIG")?;
        let [namespace, reserved, kind, hash] = [(); 4].map(|()| take_string(&mut fields));
        let is_hash = matches!((kind?, hash?.len()), (b"sha256", 32) | (b"sha512", 64));
        // Only the flags are left.
        Some(
            own_key == key
                && namespace? == b"git"
                && reserved?.is_empty()
                && is_hash
                && fields.is_empty()
                && rest.len() == 4,
        )
    };
    check() == Some(true)
}

fn ask(signer: &Signer, request: &[u8]) -> io::Result<Vec<u8>> {
    let mut agent = UnixStream::connect(&signer.agent)?;
    agent.set_read_timeout(Some(AGENT_TIMEOUT))?;
    agent.write_all(&string(request))?;
    receive(&agent)
}

fn receive(mut from: &UnixStream) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    let length = Some(u32::from_be_bytes(length)).filter(|own| *own <= MAX_MESSAGE);
    let mut message = vec![0; length.ok_or(io::ErrorKind::InvalidData)? as usize];
    from.read_exact(&mut message).map(|()| message)
}

/// The bytes, after their length.
fn string(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

fn take_string<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_be_bytes(*rest.split_off(..4)?.first_chunk()?);
    rest.split_off(..length as usize)
}
