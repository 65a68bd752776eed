//! The ways in which web frameworks let a request claim another method or path than it has.

use std::mem;

use hyper::HeaderMap;
use memchr::memmem;
use percent_encoding::percent_decode;

const OVERRIDES: &str = "it overrides its own method or path";

/// With `-` or `_` between the words, which are the same to CGI.
const HEADERS: &[&str] = &[
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-method",
    "x-original-url",
    "x-rewrite-url",
];

/// Those of Rails, Laravel and Express, of WordPress, and of Google's APIs.
const PARAMETERS: &[&str] =
    &["_method", ".method", "$httpmethod", "httpmethod", "x-http-method-override"];

pub(crate) fn check_head(headers: &HeaderMap, query: &str) -> Result<(), &'static str> {
    let has_header =
        headers.keys().any(|name| HEADERS.contains(&&*name.as_str().replace('_', "-")));
    if has_header || has_parameter(query.as_bytes()) { Err(OVERRIDES) } else { Ok(()) }
}

/// Whether a body of this `Content-Type` is read as a form. Rails does so with one that has none.
pub(super) fn is_form(kind: &str) -> bool {
    kind.trim().is_empty() || kind.contains("x-www-form-urlencoded") || kind.contains("multipart/")
}

/// In UTF-7 or UTF-16, a server would read other words than we do.
pub(super) fn has_plain_charset(kind: &str) -> bool {
    let mut named = kind.split(';').filter(|own| own.contains("charset"));
    named.all(|own| {
        let name = own.trim().strip_prefix("charset=").unwrap_or_default().trim_matches('"');
        ["utf-8", "utf8", "us-ascii", "iso-8859-1"].contains(&name)
    })
}

/// Of either kind.
pub(crate) fn check_form(body: &[u8]) -> Result<(), &'static str> {
    let body = body.to_ascii_lowercase();
    let mut start = 0;
    let ends = memmem::find_iter(&body, b"\r\n\r\n").chain([body.len()]);
    let blocks = ends.map(|end| &body[mem::replace(&mut start, end)..end]);
    let mut headers =
        blocks.filter_map(|own| Some(&own[memmem::find(own, b"content-disposition")?..]));
    let names_it = |header: &[u8]| {
        let decoded: Vec<u8> = percent_decode(header).filter(|byte| *byte != b'\\').collect();
        decoded.split(|byte| b"=\"';\r\n ".contains(byte)).any(|word| word == b"_method")
    };
    if has_parameter(&body) || headers.any(names_it) { Err(OVERRIDES) } else { Ok(()) }
}

fn has_parameter(query: &[u8]) -> bool {
    query.split(|byte| b"&;".contains(byte)).any(|parameter| {
        let name = parameter.split(|byte| *byte == b'=').next().unwrap_or_default();
        // Rails reads `[_method]` as `_method`, and drops spaces before a name.
        let name: Vec<u8> = percent_decode(name).filter(|byte| !b"[]+ ".contains(byte)).collect();
        PARAMETERS.iter().any(|own| own.as_bytes().eq_ignore_ascii_case(&name))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_form_may_mention_the_word_but_not_have_the_field() {
        let part = |name: &str| {
            format!("--b\r\nContent-Disposition: form-data; name={name}\r\n\r\n_method\r\n--b--")
        };
        for body in [
            "a=1&_method=PUT",
            "%5FMETHOD=put",
            "a;+[_method]=x",
            &part("\"_method\""),
            &part("_method"),
            &part(&format!("a; {:2000}name=_method", "")),
        ] {
            assert!(check_form(body.as_bytes()).is_err(), "{body}");
        }
        for body in [
            "",
            "payment_method=card",
            "a=_method",
            r#"{"_method": 1}"#,
            &part("\"payment_method\""),
        ] {
            assert!(check_form(body.as_bytes()).is_ok(), "{body}");
        }
    }
}
