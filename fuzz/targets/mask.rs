//! However its input is cut up, the masker agrees with the slow and obvious way.
//!
//! The input is a chunk size of one byte, secrets that each end with a NUL, and the text.

#![no_main]

#[path = "../../crates/mask/src/forms.rs"]
mod forms;

use mask::Secrets;

const SHORTEST: usize = 8;

fn reference(secrets: &[&[u8]], text: &[u8]) -> Vec<u8> {
    let long = secrets.iter().filter(|secret| secret.len() >= SHORTEST);
    let forms: Vec<_> = long.flat_map(|secret| forms::of(secret)).collect();
    let (mut output, mut done) = (Vec::new(), 0);
    for start in 0..text.len() {
        let here = forms.iter().filter(|form| text[start..].starts_with(form));
        match here.map(Vec::len).filter(|length| *length >= SHORTEST).max() {
            Some(length) => {
                if start >= done {
                    output.extend(b"<secret-hidden>");
                }
                done = done.max(start + length);
            }
            None if start >= done => output.push(text[start]),
            None => {}
        }
    }
    output
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((size, rest)) = input.split_first() else { return };
    let mut secrets: Vec<&[u8]> = rest.splitn(4, |byte| *byte == 0).collect();
    let text = secrets.pop().unwrap();

    let mut stream = Secrets::new(secrets.iter().copied()).stream();
    let mut output = Vec::new();
    text.chunks(usize::from(*size) + 1).for_each(|chunk| stream.write(chunk, &mut output));
    stream.finish(&mut output);
    assert_eq!(output, reference(&secrets, text));
});
