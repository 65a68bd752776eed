//! Masks a stream whose length must not change, such as a body with a `Content-Length`.

use std::sync::Arc;

use crate::patterns::Patterns;
use crate::{SHORTEST, Secrets};

/// Writes a `*` over each byte of a secret.
pub struct Overwriter {
    patterns: Arc<Patterns>,
    /// The end of the input so far, from the first byte that could still begin a secret.
    held: Vec<u8>,
    /// How much of `held` belongs to a secret that began earlier, and how much has been released.
    covered: usize,
    released: usize,
}

impl Secrets {
    /// One for a stream.
    #[doc(hidden)]
    pub fn overwriter(&self) -> Overwriter {
        Overwriter { patterns: Arc::clone(&self.0), held: Vec::new(), covered: 0, released: 0 }
    }

    /// A whole text, masked in that way.
    #[doc(hidden)]
    pub fn overwrite(&self, text: &[u8]) -> Vec<u8> {
        self.overwriter().settle(text, false)
    }
}

impl Overwriter {
    /// All of `input` that is settled.
    pub fn write(&mut self, input: &[u8]) -> Vec<u8> {
        self.settle(input, true)
    }

    /// What was held back, now that nothing follows it.
    pub fn finish(&mut self) -> Vec<u8> {
        self.settle(&[], false)
    }

    /// Whether it holds a few bytes back, which any message may end with by chance.
    pub fn can_release(&self) -> bool {
        self.released < self.held.len() && self.held.len() < SHORTEST
    }

    /// Those bytes, for when the stream has paused. If a secret does go on from them, the rest of it is
    /// still overwritten.
    pub fn release(&mut self) -> Vec<u8> {
        let mut text = if self.can_release() { self.held.clone() } else { return Vec::new() };
        text[..self.covered].fill(b'*');
        text.split_off(std::mem::replace(&mut self.released, self.held.len()))
    }

    fn settle(&mut self, input: &[u8], more_follows: bool) -> Vec<u8> {
        self.held.extend_from_slice(input);
        let (mut output, mut settled) = (self.held.clone(), self.held.len());
        output[..self.covered].fill(b'*');
        for start in self.patterns.candidates(&self.held) {
            let (length, could_grow) = self.patterns.match_at(&self.held[start..]);
            if could_grow && more_follows {
                settled = start;
                break;
            }
            output[start..start + length].fill(b'*');
            self.covered = self.covered.max(start + length);
        }
        output.truncate(settled);
        output.drain(..self.released.min(settled));
        self.held.drain(..settled);
        self.covered = self.covered.saturating_sub(settled);
        self.released = self.released.saturating_sub(settled);
        output
    }
}

#[cfg(test)]
mod tests {
    use crate::Secrets;

    #[test]
    fn however_it_is_cut_the_length_stays_and_at_most_a_short_start_shows() {
        let secrets = Secrets::new([&b"correct horse"[..], b"horse battery"]);
        let (text, masked) = (
            b"a correct horse battery, correct%20horse corr",
            b"a *********************, *************** corr",
        );
        for size in 1..text.len() {
            let (mut own, mut pausing) = (secrets.overwriter(), secrets.overwriter());
            let mut output: Vec<u8> = text.chunks(size).flat_map(|part| own.write(part)).collect();
            output.extend(own.finish());
            assert_eq!(output, masked);
            let output: Vec<u8> = text
                .chunks(size)
                .flat_map(|part| [pausing.write(part), pausing.release()].concat())
                .collect();
            assert!(
                output.len() == text.len()
                    && [9..15, 17..25, 32..text.len()]
                        .into_iter()
                        .all(|own| output[own.clone()] == masked[own]),
                "{size}"
            );
        }
    }
}
