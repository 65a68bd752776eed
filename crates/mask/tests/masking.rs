//! The masker, from outside.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use stockade_mask::Secrets;

const HIDDEN: &str = "<secret-hidden>";

fn mask<'a>(secrets: &[&str], chunks: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut stream = Secrets::new(secrets.iter().map(|secret| secret.as_bytes())).stream();
    let mut output = Vec::new();
    chunks.into_iter().for_each(|chunk| stream.write(chunk, &mut output));
    stream.finish(&mut output);
    String::from_utf8_lossy(&output).into()
}

/// The slow and obvious way, for plain values.
fn reference(secrets: &[&str], text: &str) -> String {
    let (mut output, mut done) = (String::new(), 0);
    for start in 0..text.len() {
        let here = secrets.iter().filter(|own| own.len() >= 8 && text[start..].starts_with(**own));
        match here.map(|own| own.len()).max() {
            Some(length) => {
                output += if start >= done { HIDDEN } else { "" };
                done = done.max(start + length);
            }
            None if start >= done => output += &text[start..=start],
            None => {}
        }
    }
    output
}

proptest! {
    #![proptest_config(Config { cases: 500, rng_seed: RngSeed::Fixed(1), ..Config::default() })]

    /// Two letters make overlaps and near misses common.
    #[test]
    fn any_chunking_gives_the_one_shot_output_and_no_secret(
        secrets in vec("[xy]{6,14}", 1..6),
        parts in vec((any::<prop::sample::Index>(), 0..20usize, "[xy ]{0,9}"), 0..12),
        sizes in vec(1..24usize, 1..8),
    ) {
        let secrets: Vec<&str> = secrets.iter().map(String::as_str).collect();
        let piece = |(index, length, gap): &(prop::sample::Index, usize, String)| {
            index.get(&secrets).chars().take(*length).collect::<String>() + gap
        };
        let text: String = parts.iter().map(piece).collect();
        let mut rest = text.as_bytes();
        let chunks = sizes.iter().cycle().map_while(|size| {
            rest.split_off(..rest.len().min(*size)).filter(|chunk| !chunk.is_empty())
        });
        let streamed = mask(&secrets, chunks);
        prop_assert_eq!(&streamed, &mask(&secrets, [text.as_bytes()]));
        prop_assert_eq!(&streamed, &reference(&secrets, &text));
        prop_assert!(secrets.iter().all(|secret| secret.len() < 8 || !streamed.contains(secret)));
    }
}

#[test]
fn encoded_forms_are_hidden() {
    let secret = "p@ss w/\"örd?>>~";
    for (text, expected) in [
        ("cEBzcyB3LyLDtnJkPz4+fg==", "*"),
        ("cEBzcyB3LyLDtnJkPz4-fg==", "*"),
        ("cEBzcyB3LyLDtnJkPz4+fgo=", "*"),
        ("YXBAc3Mgdy8iw7ZyZD8+Pn5i", "YX*5i"),
        ("YWJwQHNzIHcvIsO2cmQ_Pj5-Yw", "YWJ*Yw"),
        ("7040737320772f22c3b672643f3e3e7e", "*"),
        ("7040737320772F22C3B672643F3E3E7E", "*"),
        ("p%40ss%20w%2F%22%C3%B6rd%3F%3E%3E~", "*"),
        ("p%40ss%20w/%22%c3%b6rd%3f%3e%3e~", "*"),
        ("p%40ss+w%2F%22%C3%B6rd%3F%3E%3E%7E", "*"),
        (r#"p@ss w/\"örd?>>~"#, "*"),
        (r#"p@ss w/\"\u00f6rd?>>~"#, "*"),
        (r#"p@ss w\/\"\u00f6rd?>>~"#, "*"),
        (r#"p@ss w/\"örd?\u003e\u003e~"#, "*"),
    ] {
        assert_eq!(
            mask(&[secret], text.as_bytes().chunks(3)),
            expected.replace('*', HIDDEN),
            "{text}"
        );
    }
}

#[test]
fn a_value_of_many_lines_is_hidden_with_either_ending_and_line_by_line() {
    let secret = "first long line\nend\nsecond long line";
    for text in
        [secret, &secret.replace('\n', "\r\n"), &secret.replace('\n', "\\n"), "second long line"]
    {
        assert_eq!(mask(&[secret], [text.as_bytes()]), HIDDEN, "{text}");
    }
    assert_eq!(mask(&[secret, "short"], [&b"the end is short"[..]]), "the end is short");
}

#[test]
fn only_what_could_begin_a_secret_is_held_back() {
    let (mut stream, mut output) = (Secrets::new([&b"token-12345678"[..]]).stream(), Vec::new());
    stream.write(b"\xff\0 Password: ", &mut output);
    assert_eq!(output, b"\xff\0 Password: ");
    output.clear();
    stream.write(b"a token-123", &mut output);
    assert_eq!(output, b"a ");
    stream.finish(&mut output);
    assert_eq!(output, b"a token-123");
}

#[test]
fn base64_is_hidden_wherever_its_lines_break() {
    use base64::Engine;
    let secret = "0123456789abcdefghijklmnopqrstuvwxyzABCD";
    for before in 0..120 {
        let encoded =
            base64::engine::general_purpose::STANDARD.encode(" ".repeat(before) + secret + "   ");
        let wrapped = encoded.as_bytes().chunks(76).collect::<Vec<_>>().join(&b'\n');
        let left = mask(&[secret], [&wrapped[..]]).replace(HIDDEN, "").replace('\n', "");
        assert!(left.len() <= encoded.len() - 44, "after {before} bytes: {left}");
    }
}
