//! A streaming secret masker: bytes in, bytes out.
//!
//! ```
//! let secrets = stockade_mask::Secrets::new([&b"correct horse"[..]]);
//! let (mut stream, mut output) = (secrets.stream(), Vec::new());
//! stream.write(b"say: corr", &mut output);
//! assert_eq!(output, b"say: ");
//! stream.write(b"ect horse!", &mut output);
//! stream.finish(&mut output);
//! assert_eq!(output, b"say: <secret-hidden>!");
//! ```

#![forbid(unsafe_code)]

mod forms;
mod overwrite;
mod patterns;

use std::sync::Arc;

#[doc(hidden)]
pub use overwrite::Overwriter;
use patterns::Patterns;

const MARKER: &[u8] = b"<secret-hidden>";

/// Shorter values match ordinary text too often to be masked.
const SHORTEST: usize = 8;

/// Secrets, ready to be searched for in all of their forms.
pub struct Secrets(Arc<Patterns>);

impl Secrets {
    /// Values under 8 bytes are left out.
    pub fn new<'a>(values: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let long = values.into_iter().filter(|value| value.len() >= SHORTEST);
        Self(Arc::new(Patterns::new(long.flat_map(forms::of).collect())))
    }

    /// A masker for one stream.
    pub fn stream(&self) -> Stream {
        Stream { patterns: Arc::clone(&self.0), held: Vec::new(), covered: 0 }
    }
}

/// Masks one stream. However the input is cut up, the output is the same.
pub struct Stream {
    patterns: Arc<Patterns>,
    /// The end of the input so far, from the first byte that could still begin a secret.
    held: Vec<u8>,
    /// How much of `held` the last marker already stands for.
    covered: usize,
}

impl Stream {
    /// Appends to `output` all of `input` that is settled.
    pub fn write(&mut self, input: &[u8], output: &mut Vec<u8>) {
        self.held.extend_from_slice(input);
        self.settle(true, output);
    }

    /// Appends what was held back, now that nothing follows it.
    pub fn finish(&mut self, output: &mut Vec<u8>) {
        self.settle(false, output);
    }

    fn settle(&mut self, more_follows: bool, output: &mut Vec<u8>) {
        let text = &self.held[..];
        let (mut done, mut settled) = (self.covered, text.len());
        for start in self.patterns.candidates(text) {
            let (length, could_grow) = self.patterns.match_at(&text[start..]);
            if could_grow && more_follows {
                settled = start;
                break;
            }
            // A secret that overlaps the one before shares its marker.
            if length > 0 && start >= done {
                output.extend_from_slice(&text[done..start]);
                output.extend_from_slice(MARKER);
            }
            if length > 0 {
                done = done.max(start + length);
            }
        }
        output.extend_from_slice(text.get(done..settled).unwrap_or_default());
        self.covered = done.saturating_sub(settled);
        self.held.drain(..settled);
    }
}
