//! Text for people. A closed stream is never a panic.

use std::ffi::OsStr;
use std::io::{self, Write};

/// One message on stderr.
pub fn say(message: &str) {
    io::stderr().write_all(format!("stockade: {}\n", printable(message)).as_bytes()).ok();
}

/// A sandbox chooses file names, so they must not carry commands to the user's terminal.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', "\u{fffd}")
}

/// A word as it would be typed in a shell.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let text = word.as_ref().to_string_lossy().replace('\n', "\u{fffd}");
    let is_plain =
        text.chars().all(|letter| letter.is_alphanumeric() || "/._-+@:,".contains(letter));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
