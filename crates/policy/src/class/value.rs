//! Credentials that give themselves away by their shape.
//!
//! A search may start at every byte, so each one judges a candidate by at most [`GLANCE`] bytes,
//! or by bytes that no other candidate shares. That keeps the time linear.

use super::{Class, by_name, listed, token, wording};

const GLANCE: usize = 64;
/// The length from which a run of letters and digits is more likely random than a word.
pub(super) const RANDOM: usize = 16;

/// The credential within `value`, if it holds one. Of several, only one is returned.
pub(crate) fn credential_in(value: &[u8]) -> Option<&[u8]> {
    find(value, false)
}

/// The same, but not what only stands where a password would, as a word in a rule may.
pub(crate) fn sure_credential_in(value: &[u8]) -> Option<&[u8]> {
    find(value, true)
}

fn find(value: &[u8], must_look_generated: bool) -> Option<&[u8]> {
    // Most values are a single short word, and every shape is longer or has punctuation.
    if value.len() <= RANDOM && value.iter().all(|&byte| is_word_byte(byte)) {
        return None;
    }
    private_key(value)
        .or_else(|| {
            address(value).filter(|found| !must_look_generated || wording::is_generated(found))
        })
        .or_else(|| token::find(value))
        .or_else(|| setting(value, must_look_generated))
}

/// A PEM, OpenSSH or PGP private key, with its armour.
fn private_key(value: &[u8]) -> Option<&[u8]> {
    let start = positions(value, b"-----BEGIN ").find(|&start| {
        let label = until(glance(&value[start + 5..]), b"-");
        positions(label, b"PRIVATE KEY").next().is_some()
    })?;
    let block = &value[start..];
    // Two runs of dashes open the block and two close it.
    Some(positions(block, b"-----").nth(3).map_or(block, |end| &block[..end + 5]))
}

/// The credential in a URL, or in an address that has no scheme.
fn address(value: &[u8]) -> Option<&[u8]> {
    if !value.contains(&b'@') && positions(value, b"://").next().is_none() {
        return None;
    }
    value.split(|&byte| byte.is_ascii_whitespace() || byte == b'"').find_map(|field| {
        let mut ends = positions(field, b"://").chain([field.len()]);
        let mut start = ends.next()?;
        bare_password(&field[..start]).or_else(|| {
            ends.find_map(|end| {
                let url = &field[start + 3..end];
                start = end;
                userinfo(url).or_else(|| webhook(url))
            })
        })
    })
}

/// The password, or the token that stands for a user, in what follows a URL's `://`.
fn userinfo(url: &[u8]) -> Option<&[u8]> {
    let authority = until(url, b"/?#");
    let (info, host) = split_last(authority, b'@').or_else(|| {
        // What follows the colon is no port, so it is a password with a `/` left unescaped.
        let (host, port) = split_first(authority, b':')?;
        let is_port = until(port, b",;|'").iter().all(u8::is_ascii_digit);
        split_last(url, b'@').filter(|_| !is_port && !host.starts_with(b"["))
    })?;
    match split_first(info, b':').unwrap_or((info, b"")) {
        _ if listed!(NOT_HOSTS, host) => None,
        (user, b"" | b"x-oauth-basic") => Some(user).filter(|user| is_random(user)),
        (_, password) => Some(password).filter(|password| !is_reference(password)),
    }
}

/// The password in `user:password@host`, as proxies and Go's database drivers take it.
fn bare_password(field: &[u8]) -> Option<&[u8]> {
    let (info, host) = split_last(field, b'@')?;
    let (user, password) = split_first(info, b':')?;
    let user = split_last(user, b'=').map_or(user, |(_, user)| user);
    let is_user = user.first().is_some_and(u8::is_ascii_alphanumeric)
        && user.iter().all(|&byte| is_word_byte(byte) || b"\\%".contains(&byte))
        && !listed!(NOT_USERS, user);
    // A search path has colons and `@` as well, but with slashes between them.
    let is_password = !password.is_empty()
        && !is_reference(password)
        && (!password.contains(&b'/') || host.starts_with(b"tcp("));
    let is_host = match host.first()? {
        // An IP address, as opposed to a package's version.
        b'0'..=b'9' => positions(host, b".").count() >= 3,
        first => first.is_ascii_alphabetic() || b"/[(".contains(first),
    };
    (is_user && is_password && is_host && !listed!(NOT_HOSTS, host)).then_some(password)
}

/// The path of a URL that lets anyone who knows it post.
fn webhook(url: &[u8]) -> Option<&[u8]> {
    let (_, path) = split_first(url, b'/')?;
    (listed!(WEBHOOKS, url) && !path.contains(&b'$')).then_some(path)
}

/// The value of `key=value`, `key: value`, `"key":"value"`, `--key value` or `Bearer value`.
fn setting(value: &[u8], must_look_generated: bool) -> Option<&[u8]> {
    let mut start = 0;
    value.split(|&byte| !is_word_byte(byte)).find_map(|key| {
        let rest = &value[start + key.len()..];
        start += key.len() + 1;
        if key.len() < 3 {
            return None;
        }
        let (text, ends) = assigned(key, rest)?;
        let head = until(glance(text), ends);
        if is_plain(head)
            || is_reference(head)
            || is_pattern(head)
            || must_look_generated && !wording::is_generated(head)
        {
            return None;
        }
        let is_secret = is_random(head)
            && (listed!(SECRET_PARAMETERS, key)
                || matches!(by_name(key), Class::Secret | Class::Never));
        (is_secret || is_password_key(key)).then(|| until(text, ends))
    })
}

/// Whether any value at all of this key is a credential.
fn is_password_key(key: &[u8]) -> bool {
    // ODBC's `Pwd` shares its name with the working directory.
    listed!(PASSWORD_KEYS, key)
        && (by_name(key) != Class::Ordinary || key.eq_ignore_ascii_case(b"pwd"))
}

/// If what comes `after` a key gives it a value: the text from there on, and the bytes that end it.
fn assigned<'a>(key: &[u8], after: &'a [u8]) -> Option<(&'a [u8], &'static [u8])> {
    let unquoted = skip(after, b"\\\"'");
    let is_quoted = unquoted.len() < after.len();
    let is_header = || key.eq_ignore_ascii_case(b"authorization");
    let text = match skip(unquoted, b" \t") {
        // In `password= user=me`, the password is empty.
        [b'=', b' ', text @ ..]
            if after.starts_with(b"=")
                && (text.starts_with(b"-") || until(glance(text), b" ").contains(&b'=')) =>
        {
            return None;
        }
        [b'=', text @ ..] => text,
        // A bare colon separates the folders of a search path.
        [b':', text @ ..] if is_quoted || text.starts_with(b" ") || is_header() => text,
        [b'-', ..] => return None,
        text if after.starts_with(b" ") && (key.starts_with(b"--") || key == b"Bearer") => text,
        _ => return None,
    };
    let (text, ends): (_, &[u8]) = match skip(text, b" \t") {
        [b'"', text @ ..] => (text, b"\""),
        [b'\\', b'"', text @ ..] => (text, b"\\\""),
        [b'\'', text @ ..] => (text, b"'"),
        [b'{' | b'[', ..] if is_quoted => return None,
        text => (text, b" \t\r\n\"';&,"),
    };
    match split_first(glance(text), b' ') {
        Some((scheme, _)) if listed!(AUTH_SCHEMES, scheme) => {
            Some((&text[scheme.len() + 1..], ends))
        }
        _ => Some((text, ends)),
    }
}

/// A stand-in for a value that is kept elsewhere, such as `${TOKEN}` or `<password>`.
pub(crate) fn is_reference(text: &[u8]) -> bool {
    match text {
        [b'$', b'{' | b'(', ..] | [b'{', b'{', ..] | [b'<', .., b'>'] | [b'%', b's'] => true,
        [b'$', name @ ..] => {
            name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_')
                || name.iter().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'))
        }
        _ => false,
    }
}

/// A glob or a regular expression that stands for any value, such as `*` or `[a-z]+`.
fn is_pattern(text: &[u8]) -> bool {
    let starts = ["*", "[", ".*", ".+", "\\S", "\\w", "(.", "(["];
    starts.iter().any(|start| text.starts_with(start.as_bytes())) && !wording::is_generated(text)
}

/// Nothing, a small number, a switch's position or a path.
fn is_plain(text: &[u8]) -> bool {
    match text {
        // Base64 may start with a slash too.
        [b'/', ..] | [b'.' | b'~', b'/', ..] => !is_mixed(text),
        _ => (text.len() < 4 && text.iter().all(u8::is_ascii_digit)) || listed!(PLAIN_VALUES, text),
    }
}

/// Whether text looks generated rather than written.
pub(super) fn is_random(text: &[u8]) -> bool {
    let mut runs = text.split(|byte| !byte.is_ascii_alphanumeric());
    text.len() >= RANDOM && (is_mixed(text) || is_uuid(text) || runs.any(|run| run.len() >= RANDOM))
}

pub(super) fn is_mixed(text: &[u8]) -> bool {
    [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit]
        .iter()
        .all(|kind| text.iter().any(kind))
}

fn is_uuid(text: &[u8]) -> bool {
    text.len() == 36 && text.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
}

pub(super) fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn glance(text: &[u8]) -> &[u8] {
    &text[..text.len().min(GLANCE)]
}

fn until<'a>(text: &'a [u8], ends: &[u8]) -> &'a [u8] {
    &text[..text.iter().take_while(|byte| !ends.contains(byte)).count()]
}

fn skip<'a>(text: &'a [u8], bytes: &[u8]) -> &'a [u8] {
    &text[text.iter().take_while(|byte| bytes.contains(byte)).count()..]
}

fn split_first(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.iter().position(|&byte| byte == separator).map(|at| (&text[..at], &text[at + 1..]))
}

fn split_last(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    text.iter().rposition(|&byte| byte == separator).map(|at| (&text[..at], &text[at + 1..]))
}

fn positions<const N: usize>(text: &[u8], needle: &[u8; N]) -> impl Iterator<Item = usize> {
    text.windows(N).enumerate().filter(move |(_, window)| window == needle).map(|(at, _)| at)
}
