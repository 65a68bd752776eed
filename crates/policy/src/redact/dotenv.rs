//! `.env` files. Anything may be a secret there, so a line stays only if it plainly is not.

use std::collections::BTreeSet;

use super::harmless::{is_harmless, is_plain_comment};
use super::{WITHHELD, lines_of, unquote};
use crate::class::wording;
use crate::environment::Values;
use crate::{Redactor, Secret};

/// Passwords that many a set-up has, and that are as often a host's, a user's or a database's name.
const COMMON_WORDS: [&[u8]; 4] = [b"postgres", b"password", b"database", b"localhost"];

enum Line<'a> {
    Blank,
    Comment(&'a [u8]),
    /// Its name, its value, the line up to any comment, and that comment.
    Entry(&'a [u8], &'a [u8], &'a [u8], &'a [u8]),
    /// A name and a value, where the name could itself be part of a secret.
    Doubtful(&'a [u8], &'a [u8]),
    /// A line of a value that is to be shown.
    Revealed(&'a [u8]),
    Other,
}

pub(super) fn redact(redactor: &Redactor, text: &[u8]) -> Vec<u8> {
    let lines = parse_all(redactor, text);
    // `DB_NAME` may well repeat `DB_PASSWORD`.
    let secrets: Vec<Secret> = lines
        .iter()
        .filter_map(|(line, _)| match line {
            Line::Entry(name, value, ..) | Line::Doubtful(name, value) => {
                redactor.is_credential(name, value).then(|| value.to_vec().into())
            }
            _ => None,
        })
        .collect();
    let secrets = Values::except(&COMMON_WORDS, secrets.iter());
    let repeats_secret = |value: &[u8]| secrets.as_ref().map_or(true, |all| all.occur_in(value));
    let is_kept = |name, value| is_harmless(redactor, name, value) && !repeats_secret(value);
    let is_kept_comment = |text: &[u8]| {
        let inner = &text[text.iter().take_while(|byte| b"# \t".contains(byte)).count()..];
        !repeats_secret(text)
            && match parse(inner, &mut None) {
                Line::Entry(name, value, entry, rest) if entry.contains(&b'=') => {
                    is_harmless(redactor, name, value)
                        && is_plain_comment(redactor, rest)
                        && !redactor.holds_known_secret(name)
                }
                _ => is_plain_comment(redactor, text),
            }
    };
    let (mut output, mut withheld) = (Vec::new(), BTreeSet::new());
    for (line, end) in lines {
        match line {
            Line::Blank => {}
            Line::Revealed(text) => output.extend(text),
            Line::Comment(text) if is_kept_comment(text) => output.extend(text),
            Line::Entry(name, ..) if redactor.holds_known_secret(name) => output.push(b'#'),
            // `${DATA}/cache` would mean something else without `DATA`.
            Line::Entry(name, value, text, comment)
                if is_kept(name, value)
                    && is_one_line(text)
                    && !references(value).any(|own| withheld.contains(own)) =>
            {
                withheld.remove(name);
                output.extend(text);
                output.extend(
                    if comment.trim_ascii().starts_with(b"#") && is_kept_comment(comment) {
                        comment
                    } else {
                        b""
                    },
                );
            }
            Line::Entry(name, ..) => {
                withheld.insert(name);
                output.extend([b"# ", name, b"=", WITHHELD.as_bytes()].concat())
            }
            Line::Comment(_) | Line::Doubtful(..) | Line::Other => output.push(b'#'),
        }
        output.extend(end);
    }
    output
}

/// The later lines of a value are withheld, and without them its first would leave a quote open.
fn is_one_line(entry: &[u8]) -> bool {
    let mut open = None;
    parse(entry, &mut open);
    open.is_none()
}

/// The names in `$A` and `${B}`.
fn references(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    value.split(|byte| *byte == b'$').skip(1).filter_map(|rest| {
        let rest = rest.strip_prefix(b"{").unwrap_or(rest);
        rest.split(|byte| !byte.is_ascii_alphanumeric() && *byte != b'_').next()
    })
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
            Line::Entry(name, _, text, _) => Some((name, text)),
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
    // A URL, as in `.git-credentials`, or `user:password`.
    if text[split] == b':' && !text.get(split + 1).is_some_and(|next| b" \t\"'".contains(next)) {
        return Line::Doubtful(&text[..split], &text[split + 1..]);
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
        || !one_case && wording::runs(name).any(|run| wording::judge(run) > wording::Run::Small)
        || !words.all(|word| word.len() <= 24 && word.iter().all(u8::is_ascii_alphanumeric))
    {
        return Line::Doubtful(name, value);
    }
    let (entry, comment) = text.split_at(text.len() - rest.len() + length);
    Line::Entry(name, value, entry, comment)
}

fn closing(text: &[u8], quote: u8) -> Option<usize> {
    let mut escaped = false;
    text.iter().position(|byte| {
        let closes = *byte == quote && !escaped;
        escaped = *byte == b'\\' && !escaped;
        closes
    })
}
