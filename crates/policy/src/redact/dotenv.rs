//! `.env` files. Anything may be a secret there, so a line stays only if it plainly is not.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::{WITHHELD, lines_of, unquote, without_bom};
use crate::environment::Values;
use crate::{Class, Redactor, Secret, class};

/// A name that ends in one of these words is a setting, if its value reads like one.
const SETTINGS: &str = "ADDR ADDRESS ALGORITHM BACKEND BRANCH BUCKET CHANNEL CHARSET CONNECTION DATABASE DB \
    DEBUG DIR DOMAIN DRIVER ENCODING ENDPOINT ENGINE ENV ENVIRONMENT FILE FORMAT HOST HOSTNAME HOSTS \
    LANGUAGE LEVEL LOCALE LOG MODE MODEL MODULE NAME NAMESPACE ORIGIN ORIGINS PATH PORT PREFIX PROTOCOL \
    PROVIDER REGION ROOT SCHEMA SCHEME STAGE THEME TIMEOUT TIMEZONE TITLE TYPE URI URL VERSION ZONE";

/// Harmless under any name but a secret's.
const WORDS: &str =
    "true false yes no on off null none development production test staging local localhost";

const LONGEST_NUMBER: usize = 6;
const LONGEST_WORD: usize = 14;

enum Line<'a> {
    Blank,
    Comment(&'a [u8]),
    /// Its name, its value, and the line up to any comment.
    Entry(&'a [u8], &'a [u8], &'a [u8]),
    /// A name and a value, where the name could itself be part of a secret.
    Doubtful(&'a [u8], &'a [u8]),
    /// A line of a value that is to be shown.
    Revealed(&'a [u8]),
    Other,
}

pub(super) fn redact(redactor: &Redactor, text: &[u8]) -> Vec<u8> {
    let lines = parse_all(redactor, without_bom(text));
    // `DB_NAME` may well repeat `DB_PASSWORD`.
    let secrets: Vec<Secret> = lines
        .iter()
        .filter_map(|(line, _)| match line {
            Line::Entry(name, value, _) | Line::Doubtful(name, value) => {
                redactor.is_credential(name, value).then(|| value.to_vec().into())
            }
            _ => None,
        })
        .collect();
    let secrets = Values::new(secrets.iter());
    let repeats_secret = |value: &[u8]| secrets.as_ref().map_or(true, |all| all.occur_in(value));
    let mut output = Vec::new();
    for (line, end) in lines {
        match line {
            Line::Blank => {}
            Line::Revealed(text) => output.extend(text),
            Line::Comment(text) if is_plain_comment(redactor, text) => output.extend(text),
            Line::Entry(name, ..) if redactor.holds_known_secret(name) => output.push(b'#'),
            Line::Entry(name, value, text)
                if is_harmless(redactor, name, value) && !repeats_secret(value) =>
            {
                output.extend(text)
            }
            Line::Entry(name, ..) => {
                output.extend([b"# ", name, b"=", WITHHELD.as_bytes()].concat())
            }
            Line::Comment(_) | Line::Doubtful(..) | Line::Other => output.push(b'#'),
        }
        output.extend(end);
    }
    output
}

/// Each line, and its ending.
fn parse_all<'a>(redactor: &Redactor, text: &'a [u8]) -> Vec<(Line<'a>, &'a [u8])> {
    let (mut rest, mut lines) = (lines_of(text), Vec::new());
    while let Some((line, end)) = rest.next() {
        let (mut open, mut more) = (None, Vec::new());
        let first = parse(line, &mut open);
        while let Some((line, end)) = open.and_then(|_| rest.next()) {
            parse(line, &mut open);
            more.push((line, end));
        }
        // A quote that is never closed would take all the other keys with it.
        let revealed = match first {
            _ if open.is_some() || line.contains(&b'\r') => None,
            Line::Entry(name, _, text) => Some((name, text)),
            Line::Doubtful(name, _) => Some((name, line)),
            _ => None,
        };
        let revealed = revealed.filter(|(name, text)| {
            redactor.reveals(name, text)
                && more.iter().all(|(line, _)| redactor.reveals(name, line))
        });
        lines.push((revealed.map_or(first, |(_, text)| Line::Revealed(text)), end));
        let next = |line| if revealed.is_some() { Line::Revealed(line) } else { Line::Other };
        lines.extend(more.into_iter().map(|(line, end)| (next(line), end)));
    }
    lines
}

/// How a value that goes on over several lines will end.
#[derive(Clone, Copy)]
enum Open {
    Quote(u8),
    TripleQuote(u8),
    Backslash,
}

fn parse<'a>(line: &'a [u8], open: &mut Option<Open>) -> Line<'a> {
    let has_triple = |text: &[u8], quote| text.windows(3).any(|part| part == [quote; 3]);
    if let Some(how) = *open {
        open.take_if(|_| match how {
            Open::Quote(quote) => closing(line, quote).is_some(),
            Open::TripleQuote(quote) => has_triple(line, quote),
            Open::Backslash => !line.ends_with(b"\\"),
        });
        return Line::Other;
    }
    let text = line.trim_ascii();
    let Some(split) = text.iter().position(|byte| b"=:#".contains(byte)) else {
        return if text.is_empty() { Line::Blank } else { Line::Other };
    };
    if text[split] == b'#' {
        return if split == 0 { Line::Comment(text) } else { Line::Other };
    }
    let name = text[..split].strip_prefix(b"export ").unwrap_or(&text[..split]).trim_ascii();
    let rest = text[split + 1..].trim_ascii_start();
    let length = match rest {
        [quote @ (b'"' | b'\''), ..] if rest.starts_with(&[*quote; 3]) => {
            *open = (!has_triple(&rest[3..], *quote)).then_some(Open::TripleQuote(*quote));
            rest.len()
        }
        // To a shell, a backslash between single quotes escapes nothing.
        [b'\'', inner @ .., b'\\', b'\''] if !inner.contains(&b'\'') => rest.len(),
        [quote @ (b'"' | b'\'' | b'`'), inner @ ..] => {
            closing(inner, *quote).map(|at| at + 2).unwrap_or_else(|| {
                *open = Some(Open::Quote(*quote));
                rest.len()
            })
        }
        _ => rest
            .windows(2)
            .position(|pair| pair[0].is_ascii_whitespace() && pair[1] == b'#')
            .unwrap_or(rest.len()),
    };
    if open.is_none() && rest[..length].ends_with(b"\\") {
        *open = Some(Open::Backslash);
    }
    let value = unquote(rest[..length].trim_ascii());
    // The last line of a bare key block ends in `=` too.
    let one_case =
        !name.iter().any(u8::is_ascii_lowercase) || !name.iter().any(u8::is_ascii_uppercase);
    let mut words = name.split(|byte| b"_.-".contains(byte));
    if name.is_empty()
        || !one_case
        || !words.all(|word| word.len() <= 24 && word.iter().all(u8::is_ascii_alphanumeric))
    {
        return Line::Doubtful(name, value);
    }
    Line::Entry(name, value, &text[..text.len() - rest.len() + length])
}

fn closing(text: &[u8], quote: u8) -> Option<usize> {
    let mut escaped = false;
    text.iter().position(|byte| {
        let closes = *byte == quote && !escaped;
        escaped = *byte == b'\\' && !escaped;
        closes
    })
}

fn is_harmless(redactor: &Redactor, name: &[u8], value: &[u8]) -> bool {
    let listed = |list: &str, word: &[u8]| {
        list.split(' ').any(|own| own.as_bytes().eq_ignore_ascii_case(word))
    };
    let last_word = name.rsplit(|byte| b"_.-".contains(byte)).next().unwrap_or_default();
    let is_number = value.len() <= LONGEST_NUMBER
        && value.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.');
    let is_setting = (listed(SETTINGS, last_word) || class::is_known(name))
        && reads_as_words(value, b" -_./:,${}*");
    let ordinary = redactor.class_of_name(OsStr::from_bytes(name)) == Class::Ordinary;
    value.is_empty()
        || ordinary
            && !redactor.holds_credential(value)
            && (is_number || listed(WORDS, value) || is_setting)
}

fn is_plain_comment(redactor: &Redactor, text: &[u8]) -> bool {
    let mentions_secret = text
        .split(|byte| !byte.is_ascii_alphabetic())
        .any(|word| class::by_name(word) == Class::Secret);
    let has_compound = text.windows(3).any(|part| {
        part[1] == b'-' && part[0].is_ascii_alphabetic() && part[2].is_ascii_alphabetic()
    });
    reads_as_words(text, b"# ,.()-")
        && !text.iter().any(u8::is_ascii_digit)
        && !has_compound
        && !mentions_secret
        && !redactor.holds_credential(text)
}

/// Whether `text` is a few short words and numbers between `punctuation`: nothing random.
fn reads_as_words(text: &[u8], punctuation: &[u8]) -> bool {
    let is_word = |run: &[u8]| {
        let digits = run.iter().filter(|byte| byte.is_ascii_digit()).count();
        let camel_case_words = run
            .windows(2)
            .filter(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
            .count();
        let longest = match digits {
            0 => LONGEST_WORD,
            _ if digits == run.len() => LONGEST_NUMBER,
            1 => 7, // sqlite3
            _ => 5,
        };
        run.len() <= longest && camel_case_words <= 1 && run.iter().all(u8::is_ascii_alphanumeric)
    };
    text.len() <= 120 && text.split(|byte| punctuation.contains(byte)).all(is_word)
}
