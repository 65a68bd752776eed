//! The places in a request that hold credentials: some of its headers, and some of its query.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::{COOKIE, HeaderMap, HeaderValue};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use policy::Secret;

use super::key::Key;

/// Only a header or a parameter with one of these in its name gets a real value. A host may store any
/// other, such as a title, and show it later in a form that the masker does not know.
const WORDS: &[&str] = &["auth", "key", "token", "secret", "password", "credential", "cookie"];

/// Names that have such a word, and hold no credential.
const HARMLESS: &[&str] = &["idempotency", "websocket", "author-", "auth-type", "tokens"];

/// The parameters that are another's credential, in lower case and with only their letters. The words
/// would also match `pageToken` and `sort_key`.
const PARAMETERS: &str = "key apikey token accesstoken authtoken privatetoken jobtoken auth authorization \
    password secret clientsecret sig signature xamzsignature xgoogsignature";

/// What clients send as the password when the user's name is the key.
const FILLERS: &[&[u8]] = &[b"", b"x", b"X", b"x-oauth-basic", b"api_token"];

pub(super) const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

pub(super) struct Credentials<'a> {
    pub(super) headers: &'a mut HeaderMap,
    /// Without its `?`.
    pub(super) query: Option<String>,
}

impl Credentials<'_> {
    /// Whether the real value would be put in somewhere.
    pub(super) fn carry(&self, key: &Key) -> bool {
        let mut headers = self.headers.iter().filter(|(name, _)| has_word(name.as_str()));
        headers.any(|(_, value)| {
            key.is_named_in(&basic_pair(value.as_bytes()).unwrap_or(value.as_bytes().into()))
        }) || self
            .parameters()
            .any(|(name, value)| has_word(name) && key.is_named_in(value.as_bytes()))
    }

    /// The name of a header or a parameter with a credential that is none of `keys`. Hosts set cookies
    /// of their own accord, so those are dropped and not counted.
    pub(super) fn foreign(&mut self, keys: &[&Key]) -> Option<String> {
        let is_ours = |text: &[u8]| {
            keys.iter().flat_map(|own| &own.placeholders).any(|own| own.as_bytes() == text)
        };
        let is_only_ours = |value: &[u8]| match basic_pair(value) {
            Some(pair) => {
                let mut halves = pair.splitn(2, |byte| *byte == b':');
                let (user, password) =
                    (halves.next().unwrap_or_default(), halves.next().unwrap_or_default());
                is_ours(password) && (is_ours(user) || is_user_name(user))
                    || is_ours(user) && FILLERS.contains(&password)
            }
            None => match value.split(|byte| b" =".contains(byte)).collect::<Vec<_>>()[..] {
                [scheme, own] => scheme.len() <= 16 && is_ours(own),
                _ => value.is_empty() || is_ours(value),
            },
        };
        if !self.headers.get_all(COOKIE).iter().all(|own| is_only_ours(own.as_bytes())) {
            self.headers.remove(COOKIE);
        }
        let is_credential =
            |name: &str| has_word(name) && !HARMLESS.iter().any(|own| name.contains(own));
        let mut headers = self.headers.iter().filter(|(name, _)| is_credential(name.as_str()));
        if let Some((name, _)) = headers.find(|(_, value)| !is_only_ours(value.as_bytes())) {
            return Some(name.as_str().into());
        }
        let mut parameters =
            self.parameters().filter(|(_, value)| !value.is_empty() && !is_ours(value.as_bytes()));
        parameters.find_map(|(name, _)| {
            let letters = percent_decode_str(name).filter(u8::is_ascii_alphabetic).map(char::from);
            let name = letters.collect::<String>().to_ascii_lowercase();
            PARAMETERS.split_whitespace().any(|own| own == name).then_some(name)
        })
    }

    pub(super) fn insert(&mut self, key: &Key, value: &Secret) -> io::Result<()> {
        let swap = |text: &[u8], new: &[u8]| {
            key.placeholders
                .iter()
                .fold(text.to_vec(), |text, old| replace(&text, old.as_bytes(), new))
        };
        for (_, header) in self.headers.iter_mut().filter(|(name, _)| has_word(name.as_str())) {
            let swapped = match basic_pair(header.as_bytes()) {
                Some(pair) if !key.is_named_in(&pair) => continue,
                Some(pair) => {
                    format!("Basic {}", STANDARD.encode(swap(&pair, value.expose()))).into()
                }
                None => swap(header.as_bytes(), value.expose()),
            };
            *header = HeaderValue::from_bytes(&swapped)
                .map_err(|_| io::Error::other("the secret cannot be put in a header"))?;
            header.set_sensitive(true);
        }
        let escaped = percent_encode(value.expose(), ESCAPED).to_string();
        let parameter = |text: &str| match text.split_once('=').filter(|(name, _)| has_word(name)) {
            Some((name, own)) => format!(
                "{name}={}",
                String::from_utf8_lossy(&swap(own.as_bytes(), escaped.as_bytes()))
            ),
            None => text.into(),
        };
        self.query = self
            .query
            .as_ref()
            .map(|own| own.split('&').map(parameter).collect::<Vec<_>>().join("&"));
        Ok(())
    }

    /// Some servers part them with `;` too. That finds more, and never fewer, than `insert` does.
    fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        let query = self.query.as_deref().unwrap_or_default();
        query.split('&').chain(query.split(['&', ';'])).filter_map(|own| own.split_once('='))
    }
}

/// Some forges take a token in the place of the name, and theirs may be bare hex.
fn is_user_name(text: &[u8]) -> bool {
    !Secret::is_shaped_like_one(text) && (text.len() < 32 || text.contains(&b'@'))
}

fn has_word(name: &str) -> bool {
    WORDS.iter().any(|word| name.to_ascii_lowercase().contains(word))
}

/// The `USER:PASSWORD` in the value of a header, if that is Basic authentication.
pub(super) fn basic_pair(value: &[u8]) -> Option<Vec<u8>> {
    let (scheme, encoded) = value.split_at_checked(6)?;
    scheme.eq_ignore_ascii_case(b"basic ").then(|| STANDARD.decode(encoded.trim_ascii()).ok())?
}

pub(super) fn replace(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let (mut output, mut done) = (Vec::new(), 0);
    for start in memmem::find_iter(text, old) {
        output.extend([&text[done..start], new].concat());
        done = start + old.len();
    }
    [&output, &text[done..]].concat()
}
