//! The programs that a config names, so that a script in the workspace is guarded as a hook is.

use std::mem;
use std::path::{Path, PathBuf};

use crate::config::{Entry, expand};

/// The keys through which git runs a program, from git-config(1) and Git LFS's manual. The files
/// through which it does are [`HOOKS`], the config and its includes, and those in `sequencer.rs`;
/// `.git`, `commondir` and the index's links lead it to more of them.
pub(crate) const PROGRAM_KEYS: &str = "
    core.fsmonitor core.editor core.pager core.sshcommand core.askpass core.gitproxy
    core.alternaterefscommand sequence.editor pager.* alias.* interactive.difffilter
    credential.helper credential.*.helper hook.*.command gc.recentobjectshook
    diff.external diff.*.command diff.*.textconv difftool.*.cmd difftool.*.path
    merge.*.driver mergetool.*.cmd mergetool.*.path filter.*.clean filter.*.smudge filter.*.process
    gpg.program gpg.*.program gpg.*.defaultkeycommand trailer.*.cmd trailer.*.command
    remote.*.uploadpack remote.*.receivepack uploadpack.packobjectshook submodule.*.update
    tar.*.command imap.tunnel instaweb.httpd browser.*.cmd browser.*.path man.*.cmd man.*.path
    guitool.*.cmd sendemail.smtpserver sendemail.sendmailcmd sendemail.tocmd sendemail.cccmd
    sendemail.headercmd sendemail.*.smtpserver sendemail.*.sendmailcmd sendemail.*.tocmd
    sendemail.*.cccmd sendemail.*.headercmd lfs.*.path lfs.*.clean lfs.*.smudge";

/// From githooks(5).
pub const HOOKS: &str = "
    applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
    commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update
    proc-receive post-receive post-update reference-transaction push-to-checkout pre-auto-gc
    post-rewrite sendemail-validate fsmonitor-watchman post-index-change p4-changelist
    p4-prepare-changelist p4-post-changelist p4-pre-submit";

/// An interpreter runs such a file whether or not it is executable.
const SCRIPT_ENDINGS: &str = "sh bash zsh fish py pl rb js mjs cjs ts php lua awk sed jq jar";

const INTERPRETERS: &str = "sh bash dash zsh source . python python3 perl ruby node php";

/// A word of a setting, as the path that it may be.
#[derive(Debug, PartialEq, Eq)]
pub struct Named {
    /// It need not exist.
    pub path: PathBuf,
    /// If not, it counts only where it is an executable file.
    pub is_surely_run: bool,
}

/// What `entry` may run, whatever its key: git adds keys. Relative paths start at each of `starts`.
pub fn named_in(entry: &Entry, starts: &[&Path], home: Option<&Path>) -> Vec<Named> {
    let runs = entry.key.is_in(PROGRAM_KEYS);
    let value = entry.value.strip_prefix(b"!").unwrap_or(&entry.value);
    let words =
        value.split(|byte| b" \t\n;|&()<>=`\"'".contains(byte)).filter(|word| !word.is_empty());
    // A path with blanks in it is quoted, or is the whole value.
    let phrases = value.split(|byte| b"\"'".contains(byte)).filter(|part| part.contains(&b' '));
    let is_one_of = |list: &str, word: &[u8]| list.split(' ').any(|own| own.as_bytes() == word);
    let (mut named, mut follows_interpreter) = (Vec::new(), false);
    for (index, word) in words.enumerate().chain(phrases.map(|phrase| (usize::MAX, phrase))) {
        let slash = word.iter().position(|byte| *byte == b'/');
        let ending = word.rsplit(|byte| *byte == b'.').next().filter(|own| own.len() < word.len());
        let is_script = ending.is_some_and(|ending| is_one_of(SCRIPT_ENDINGS, ending));
        let is_interpreted = mem::replace(&mut follows_interpreter, is_one_of(INTERPRETERS, word));
        let is_surely_run = is_script || is_interpreted || runs && index == 0 && slash.is_some();
        // A bare name is looked for on PATH.
        if !is_surely_run && slash.is_none()
            || word.starts_with(b"-")
            || word.windows(3).any(|own| own == b"://")
        {
            continue;
        }
        // `$DIR/run` and `$(git rev-parse --show-toplevel)/run` start where we cannot know.
        let rest = slash
            .filter(|at| *at == 0 && index > 0 || word.starts_with(b"$"))
            .map(|at| &word[at + 1..]);
        for (word, start) in [word]
            .into_iter()
            .chain(rest)
            .flat_map(|own| starts.iter().map(move |start| (own, start)))
        {
            named.extend(expand(word, start, home).map(|path| Named { path, is_surely_run }));
        }
    }
    named
}

/// The file in `credential.helper = store --file FILE`, which holds passwords in the clear.
pub fn credential_store(entry: &Entry, start: &Path, home: Option<&Path>) -> Option<PathBuf> {
    let value = entry.key.is_in("credential.helper credential.*.helper").then_some(&entry.value)?;
    let at = value.windows(6).position(|part| part == b"--file")?;
    let file = match value.get(at + 7..)?.trim_ascii_start() {
        [quote @ (b'"' | b'\''), rest @ ..] => rest.split(|byte| byte == quote).next(),
        rest => rest.split(u8::is_ascii_whitespace).next(),
    };
    expand(file?, start, home)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::parse;

    #[test]
    fn a_script_is_found_wherever_it_stands_in_a_command() {
        for (text, path, is_surely_run) in [
            ("[filter \"x\"]clean = .git/clean %f", "/top/.git/clean", true),
            ("[alias]t = !python3 tools/t.py -v", "/top/tools/t.py", true),
            ("[alias]t = !$(git rev-parse --show-toplevel)/t.sh", "/top/t.sh", true),
            ("[alias]t = !sh $GIT_DIR/t.sh", "/top/t.sh", true),
            ("[core]editor = sh 'my tools/e.sh'", "/top/my tools/e.sh", true),
            ("[alias]t = !sh check", "/top/check", true),
            ("[unheard]of = ~/run", "/home/run", false),
            ("[commit]template = docs/message", "/top/docs/message", false),
        ] {
            let entry = parse(text.as_bytes()).entries.remove(0);
            let named = named_in(&entry, &["/top".as_ref()], Some("/home".as_ref()));
            assert!(
                named.contains(&Named { path: path.into(), is_surely_run }),
                "{text}: {named:?}"
            );
        }
    }
}
