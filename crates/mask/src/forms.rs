//! The forms in which programs print a value by accident.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

const BASE64_LINE: usize = 76;

/// Longer values would make too many long forms in `add_broken`.
const LONGEST_REWRAPPED: usize = 256;

const STRICT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// What each of the common URL encoders escapes.
const ESCAPED: &[&AsciiSet] = &[
    STRICT,
    NON_ALPHANUMERIC,
    &STRICT.remove(b'/'),           // Python's quote
    &STRICT.remove(b'*').add(b'~'), // HTML forms
    &STRICT.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')'), // JavaScript
];

/// Characters that a JSON encoder escapes though it need not, and whether it escapes all but ASCII.
const JSON_STYLES: &[(&str, bool)] = &[("", false), ("", true), ("/", true), ("<>&", false)];

/// How a shell writes a value: what it puts for a `'`, and the bytes before which it puts a `\`.
const SHELL_STYLES: &[(&str, &[u8])] = &[
    (r"'\''", b""),                       // set, set -x, ${NAME@Q}
    (r#"'"'"'"#, b""),                    // dash, and Python's shlex
    ("'", b"\"$\\`"),                     // export -p, declare -p
    (r"\'", b" !\"$&()*,;<>?[\\]^`{|}"),  // printf %q
    (r"\'", b" !\"#$&()*;<>?[\\]^`{|}~"), // the same in zsh
    (r"\'", b"\\"),                       // fish, and $'...'
];

pub(crate) fn of(value: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    add_lines(&mut forms, value);
    add_base64(&mut forms, value);
    let hex: String = value
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect();
    add_wrapped(&mut forms, hex.as_bytes(), 60); // xxd -p
    forms.extend([hex.to_uppercase().into(), hex.into()]);
    for set in ESCAPED {
        let encoded = percent_encode(value, set);
        let lower = encoded
            .clone()
            .map(|part| if part.starts_with('%') { part.to_lowercase() } else { part.into() });
        let upper = encoded.to_string();
        forms.extend([lower.collect(), upper.replace("%20", "+"), upper].map(String::into_bytes));
    }
    if let Ok(text) = str::from_utf8(value) {
        forms.extend(
            JSON_STYLES.iter().map(|(extra, ascii)| json(text, extra, *ascii).into_bytes()),
        );
    }
    forms.extend(SHELL_STYLES.iter().map(|style| shell_quoted(value, style)));
    forms.sort_unstable();
    forms.dedup();
    forms
}

/// The value as it is, with either line ending, and each line alone.
fn add_lines(forms: &mut Vec<Vec<u8>>, value: &[u8]) {
    let lines = value.split(|byte| *byte == b'\n');
    let lines: Vec<&[u8]> = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    forms.extend([value.to_vec(), lines.join(&b"\n"[..]), lines.join(&b"\r\n"[..])]);
    forms.extend(lines.iter().map(|line| line.trim_ascii().to_vec()));
}

fn add_wrapped(forms: &mut Vec<Vec<u8>>, text: &[u8], width: usize) {
    if text.len() > width {
        add_lines(forms, &text.chunks(width).collect::<Vec<_>>().join(&b'\n'));
    }
}

/// `encoded[first..]` as `base64` breaks it into lines, wherever in a line it starts.
fn add_broken(forms: &mut Vec<Vec<u8>>, encoded: &[u8], first: usize) {
    for end in (4..=BASE64_LINE.min(encoded.len() - 1)).step_by(4) {
        // Ordinary lines would often be held back for ending like a very short first part.
        let start = Some(&encoded[first..end]).filter(|start| start.len() >= crate::SHORTEST);
        let lines: Vec<&[u8]> =
            start.into_iter().chain(encoded[end..].chunks(BASE64_LINE)).collect();
        forms.push(lines.join(&b'\n'));
    }
}

fn add_base64(forms: &mut Vec<Vec<u8>>, value: &[u8]) {
    for (alphabet, is_standard) in [(STANDARD, true), (URL_SAFE, false)] {
        // Within a longer text: the characters that depend on the value alone, at each alignment.
        for offset in 0..3_usize {
            let encoded = alphabet.encode([&[0; 2][..offset], value].concat());
            let (first, end) = ((offset * 8).div_ceil(6), (offset + value.len()) * 8 / 6);
            forms.push(encoded.as_bytes()[first..end].to_vec());
            if is_standard && value.len() <= LONGEST_REWRAPPED {
                add_broken(forms, &encoded.as_bytes()[..end], first);
            }
        }
        // By itself, or after `echo`; and as `base64` and `openssl` break it into lines.
        for end in [&b""[..], b"\n"] {
            let encoded = alphabet.encode([value, end].concat());
            [BASE64_LINE, 64]
                .into_iter()
                .for_each(|width| add_wrapped(forms, encoded.as_bytes(), width));
            forms.push(encoded.into_bytes());
        }
    }
}

fn json(text: &str, extra: &str, only_ascii: bool) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        let must = letter < ' ' || "\"\\".contains(letter);
        if !(must || extra.contains(letter) || only_ascii && !letter.is_ascii()) {
            escaped.push(letter);
        } else if let Some(index) = "\"\\/\n\r\t\x08\x0c".find(letter) {
            escaped.extend(['\\', char::from(b"\"\\/nrtbf"[index])]);
        } else {
            escaped.extend(
                letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")),
            );
        }
    }
    escaped
}

fn shell_quoted(value: &[u8], (quote, escaped): &(&str, &[u8])) -> Vec<u8> {
    let mut quoted = Vec::new();
    for &byte in value {
        match byte {
            b'\'' => quoted.extend(quote.bytes()),
            b'\n' | b'\t' if *quote == r"\'" => quoted.extend([byte].escape_ascii()),
            _ if escaped.contains(&byte) => quoted.extend([b'\\', byte]),
            _ => quoted.push(byte),
        }
    }
    quoted
}
