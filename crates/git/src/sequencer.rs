//! The state of a paused rebase or cherry-pick, from which `--continue` takes programs to run.

use crate::config::parse;

/// The files in a git folder.
pub const FILES: &[&str] =
    &["rebase-merge/git-rebase-todo", "rebase-merge/strategy", "sequencer/opts"];

/// All of git-rebase(1)'s commands but `exec`.
const COMMANDS: &str = "pick p revert reword r edit e squash s fixup f break b drop d label l reset t merge m update-ref u noop";

/// git takes any other strategy for the name of a program.
const STRATEGIES: &str = "ort recursive resolve octopus ours subtree";

/// Whether a line of one of the [`FILES`] runs nothing.
pub fn is_harmless(file: &str, line: &[u8]) -> bool {
    let is_one_of = |words: &str, word: &[u8]| words.split(' ').any(|own| own.as_bytes() == word);
    let line = line.trim_ascii();
    match file {
        _ if line.is_empty() => true,
        "strategy" => is_one_of(STRATEGIES, line),
        // A config file, which git writes with one entry on each line.
        "opts" => {
            let config = parse(line);
            let is_plain = |own: &crate::config::Entry| {
                own.key.name() != "strategy" || is_one_of(STRATEGIES, &own.value)
            };
            config.is_valid && !line.ends_with(b"\\") && config.entries.iter().all(is_plain)
        }
        // A comment starts with whatever `core.commentChar` says.
        _ => {
            !line[0].is_ascii_alphabetic()
                || is_one_of(COMMANDS, line.split(u8::is_ascii_whitespace).next().unwrap_or(line))
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_exec_and_unknown_strategies_run_something() {
        for (file, harmless, harmful) in [
            ("git-rebase-todo", "pick abc exec", "  x\ttouch a"),
            ("git-rebase-todo", "# exec <command>", "exec make"),
            ("strategy", "ort\n", "x/../../run"),
            ("opts", "\tstrategy-option = ours", "[options] Strategy = mine"),
        ] {
            assert!(super::is_harmless(file, harmless.as_bytes()), "{harmless}");
            assert!(!super::is_harmless(file, harmful.as_bytes()), "{harmful}");
        }
    }
}
