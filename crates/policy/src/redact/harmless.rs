//! Which lines of a `.env` file are plainly harmless: those that read as a person's words.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use crate::class::wording::{self, Run};
use crate::class::{self, listed};
use crate::{Class, Redactor};

const LONGEST: usize = 2000;

pub(super) fn is_harmless(redactor: &Redactor, name: &[u8], value: &[u8]) -> bool {
    let last_word = wording::runs(name).last().unwrap_or_default();
    let is_setting = listed!(SETTING_WORDS, last_word) || class::is_known(name);
    let is_allowed = match redactor.class_of_name(OsStr::from_bytes(name)) {
        Class::Never => false,
        Class::Secret => !redactor.is_credential(name, value),
        Class::Handle | Class::Ordinary => true,
    };
    value.is_empty()
        || is_allowed
            && !redactor.holds_credential(value)
            && !assigns_secret(value)
            && !is_recovery_phrase(value)
            && (is_setting || !has_passphrase(value) && !mentions_secret(value) && !is_login(value))
            && (is_amount(value) || is_written(value, is_setting))
}

pub(super) fn is_plain_comment(redactor: &Redactor, text: &[u8]) -> bool {
    // "# The admin's password is swordfish", but not "# API keys".
    let words: Vec<&[u8]> = wording::runs(text).collect();
    let mentions_secret = words.iter().rev().skip(1).any(|word| mentions_secret(word));
    let has_weak_password = words.iter().any(|word| wording::judge(word) == Run::Mixed);
    !(mentions_secret
        || has_weak_password
        || has_passphrase(text)
        || redactor.holds_credential(text))
        && is_written(text, true)
}

fn mentions_secret(text: &[u8]) -> bool {
    wording::runs(text).any(|word| class::by_name(word) == Class::Secret)
}

/// As in `https://host/?key=value`.
fn assigns_secret(value: &[u8]) -> bool {
    let before_each = value.split(|byte| *byte == b'=').rev().skip(1);
    before_each.filter_map(|before| wording::runs(before).last()).any(mentions_secret)
}

/// Three or more words with hyphens between them.
fn has_passphrase(text: &[u8]) -> bool {
    text.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'-').any(|phrase| {
        wording::runs(phrase).filter(|word| word.len() > 1 && word[0].is_ascii_alphabetic()).count()
            >= 3
    })
}

/// A wallet's: twelve or more words in lower case, and nothing else.
fn is_recovery_phrase(text: &[u8]) -> bool {
    text.iter().all(|byte| byte.is_ascii_lowercase() || *byte == b' ')
        && wording::runs(text).count() >= 12
}

/// As in `admin:swordfish`.
fn is_login(text: &[u8]) -> bool {
    let mut parts = text.split(|byte| *byte == b':');
    parts.clone().count() == 2
        && parts.all(|part| {
            part.first().is_some_and(u8::is_ascii_alphabetic)
                && part.iter().all(u8::is_ascii_alphanumeric)
        })
        && !text.ends_with(b":latest")
}

/// A decimal fraction, such as a coordinate, or a colour.
fn is_amount(value: &[u8]) -> bool {
    let is_colour = matches!(value, [b'#', digits @ ..] if digits.len() <= 8 && digits.iter().all(u8::is_ascii_hexdigit));
    let number = str::from_utf8(value).ok().and_then(|text| text.parse::<f64>().ok());
    is_colour
        || value.len() <= 20
            && number.is_some_and(|number| number.abs() < 1000.0)
            && value.contains(&b'.')
}

/// Under a setting's name, `sqlite3` is a name. Under any other it could be `hunter2`.
fn is_written(text: &[u8], is_setting: bool) -> bool {
    if text.len() > LONGEST || wording::is_generated(text) || str::from_utf8(text).is_err() {
        return false;
    }
    let runs: Vec<Run> = wording::runs(text).map(wording::judge).collect();
    let count = |kind: Run| runs.iter().filter(|run| **run == kind).count();
    let (words, odd) = (count(Run::Word), count(Run::Abbreviation) + count(Run::Mixed));
    // A password's symbols stand between its letters, and its digits after them.
    let has_symbols = !text.contains(&b' ')
        && memchr::memmem::find(text, b"://").is_none()
        && text.windows(2).any(|pair| match *pair {
            [b'@', next] => next.is_ascii_digit(),
            [first, next] => first.is_ascii_alphanumeric() && b"!#%^&~?".contains(&next),
            _ => false,
        });
    let allowed = if is_setting {
        words + 2
    } else {
        words.saturating_sub(1).max(usize::from(count(Run::Mixed) == 0))
    };
    !has_symbols && odd <= allowed
}
