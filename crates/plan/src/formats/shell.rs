//! The words of a shell command, as far as they can be told without running it.

use std::collections::BTreeMap;

/// Expansions stop once a command has grown to this size.
const LONGEST: usize = 64 << 10;

/// Each simple command's words, with their variables expanded. An assignment stays a word. `variable`
/// is asked for each name that the command does not set itself.
pub(crate) fn commands(
    text: &str,
    variable: &mut dyn FnMut(&str) -> Option<String>,
) -> Vec<Vec<String>> {
    let (mut assigned, mut all, mut size) = (BTreeMap::<String, String>::new(), Vec::new(), 0);
    // Quotes do not count here, so that `sh -c 'a | b'` falls apart too.
    for piece in text.split(['|', '&', ';', '(', ')', '`', '\n']) {
        let piece = piece.replace('>', " > ").replace('<', " < ");
        let unquoted =
            || piece.replace(['"', '\''], "").split_whitespace().map(Into::into).collect();
        let mut words = Vec::new();
        for word in shlex::split(&piece).unwrap_or_else(unquoted) {
            if size > LONGEST {
                break;
            }
            let word =
                expand(&word, &mut |name| assigned.get(name).cloned().or_else(|| variable(name)));
            size += word.len();
            if let Some((name, value)) = word.split_once('=').filter(|(name, _)| is_name(name)) {
                assigned.insert(name.into(), value.into());
            }
            // After `-c` comes another command, and anywhere else a name with spaces.
            match words.last().is_some_and(|flag: &String| ["-c", "-lc", "-ec"].contains(&&**flag))
            {
                true => {
                    words.extend(word.split_whitespace().map(|own| own.replace(['"', '\''], "")))
                }
                false => words.push(word),
            }
        }
        all.push(words);
    }
    all
}

/// `$A`, `${A}` and `${A:-default}`, from the last to the first, so that a default is ready in time.
pub(crate) fn expand(word: &str, variable: &mut dyn FnMut(&str) -> Option<String>) -> String {
    let mut pieces = word.split('$');
    let (start, mut rest) = (pieces.next().unwrap_or_default(), String::new());
    for piece in pieces.rev() {
        if rest.len() > LONGEST {
            break;
        }
        let text = format!("{piece}{rest}");
        let braced = text.strip_prefix('{').and_then(|own| own.split_once('}'));
        let length = text.find(|own| !is_in_name(own)).unwrap_or(text.len());
        let (inner, after) = braced.unwrap_or(text.split_at(length));
        let (name, default) = inner.split_once('-').unwrap_or((inner, ""));
        let value = variable(name.trim_end_matches(':')).filter(|value| !value.is_empty());
        rest = format!("{}{after}", value.as_deref().unwrap_or(default));
    }
    format!("{start}{rest}")
}

fn is_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(is_in_name)
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_script_is_found_however_it_is_spelt() {
        for text in [
            "cat|/h/g.sh>&2",
            "r=$(\"$HOME\"/g.sh)",
            "bash -c \"exec ${HOME}/g.sh --strict\"",
            "sh -c 'cat | $HOME/g.sh'",
            "${UNSET:-${ALSO:-$HOME}}/g.sh||exit 2",
            "D=$HOME; S=\"$D/g.sh\"; $S",
        ] {
            let words = super::commands(text, &mut |name| (name == "HOME").then(|| "/h".into()));
            assert!(words.concat().contains(&"/h/g.sh".into()), "{text}: {words:?}");
        }
    }
}
