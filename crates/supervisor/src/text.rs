//! Text for people. A closed stream is never a panic.

use std::ffi::OsStr;
use std::io::{self, Write};

/// How many things of one kind a message names.
pub(crate) const NAMED: usize = 12;

/// One message on stderr.
pub fn say(message: &str) {
    io::stderr().write_all(format!("stockade: {}\n", printable(message)).as_bytes()).ok();
}

/// A sandbox chooses file names, so they must not carry commands to the user's terminal.
pub fn printable(text: &str) -> String {
    text.replace(|letter: char| !is_inert(letter) && letter != '\n', "\u{fffd}")
}

/// A sandbox chooses names, and must not add lines of its own to a message.
pub(crate) fn one_line(text: &impl ToString) -> String {
    text.to_string().replace('\n', "?")
}

/// A word as it would be typed in a shell.
pub fn quoted(word: impl AsRef<OsStr>) -> String {
    let text = word.as_ref().to_string_lossy().replace('\n', "\u{fffd}");
    let is_plain = !text.is_empty()
        && text.chars().all(|letter| letter.is_alphanumeric() || "/._-+@:,".contains(letter));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// The first few of a list, and then how many more there are.
pub fn first_few(mut all: Vec<String>) -> Vec<String> {
    let more = all.len().saturating_sub(NAMED);
    all.truncate(NAMED);
    all.extend((more > 0).then(|| format!("and {more} more")));
    all
}

/// Any bytes as one line that a terminal only shows. Whatever could move the cursor or reorder the
/// text is written as an escape, and so is what is not UTF-8.
pub fn inert(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match is_inert(letter) || letter == '\t' {
                true => text.push(letter),
                false => text.extend(letter.escape_default()),
            }
        }
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Whether it is neither a control character, nor one that sets the direction of text.
pub fn is_inert(letter: char) -> bool {
    !letter.is_control() && !matches!(letter, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}
