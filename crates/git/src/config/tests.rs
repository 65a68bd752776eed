//! The reader and the writer, against the real git.

use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

type Listing = Vec<(Vec<u8>, Vec<u8>)>;

/// What `git config --list` makes of `text`, if it takes it.
fn by_git(text: &[u8]) -> Option<Listing> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let mut git = Command::new("git");
    git.env_clear().env("PATH", "/usr/local/bin:/usr/bin:/bin").current_dir("/");
    let output = git.args(["config", "-z", "--list", "--file"]).arg(file.path()).output().unwrap();
    let entries = output.stdout.split(|byte| *byte == 0).filter(|entry| !entry.is_empty());
    let entries = entries.map(|entry| {
        let mut parts = entry.splitn(2, |byte| *byte == b'\n');
        (parts.next().unwrap().into(), parts.next().unwrap_or(b"true").into())
    });
    output.status.success().then(|| entries.collect())
}

fn by_us(text: &[u8]) -> Option<Listing> {
    let config = parse(text);
    let entries = config.entries.iter().map(|entry| (entry.key.dotted(), entry.value.clone()));
    config.is_valid.then(|| entries.collect())
}

/// Mostly valid, and full of what changes a line's meaning. Versions of git differ about a tab or a
/// lone CR in a value, so there is none.
fn file() -> impl Strategy<Value = String> {
    #[rustfmt::skip]
    let pieces = [
        "\n[a]", "\n[A.B]", "\n[a \"B\"]", "\n[a.b  \"c\\\"]\"]", "\n[a \"\"]", "[b]", "\nk", "\n\tK-2 = v",
        "\nk=", "\nk = x", " ", "\r\n", "\\\n", "\\\r\n", "\"", "\" # \"", "\\n", "\\\\", "\\", "#", ";", "=", "w",
    ];
    vec(select(pieces.to_vec()), 0..9).prop_map(|pieces| format!("[s]{}", pieces.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn a_file_reads_as_git_reads_it(text in file()) {
        prop_assert_eq!(by_us(text.as_bytes()), by_git(text.as_bytes()));
    }

    #[test]
    fn no_value_spells_a_key(value in "[a \t\r\n\"\\\\#;=\\[\\]]{0,12}") {
        let key = parse(b"[a \"b\\\"]\\\\\"]\nk").entries.remove(0).key;
        let text = serialize([(&key, value.as_bytes())]);
        prop_assert_eq!(by_git(&text), Some(vec![(key.dotted(), value.into_bytes())]));
    }

    #[test]
    fn an_edit_turns_one_file_into_what_another_says(from in file(), to in file()) {
        let (before, after) = (parse(from.as_bytes()), parse(to.as_bytes()).values());
        let edited = edit(from.as_bytes(), &difference(&before.values(), &after));
        // A last line that goes on would swallow what is added after it.
        if before.is_valid && !from.trim_end_matches(['\r', '\n']).ends_with('\\') {
            prop_assert_eq!(edited.map(|text| parse(&text).values()), Some(after));
        }
    }
}

#[test]
fn an_edit_keeps_comments_and_drops_an_emptied_header() {
    let text = b"# mine\n[a]\n  x=1 ; why\n[b \"c\"]\n\ty = 2\n[d]\n\tz = 3";
    let changes = difference(&parse(text).values(), &parse(b"[a]x=1\nw=0\n[d]z=4\n[e]f").values());
    let expected = "# mine\n[a]\n  x=1 ; why\n\tw = 0\n[d]\n\tz = 4\n[e]\n\tf = true\n";
    assert_eq!(edit(text, &changes).unwrap(), expected.as_bytes());
}

#[test]
fn a_nul_would_shorten_a_key_so_it_is_a_mistake() {
    assert!(!parse(b"[branch \"a.mergeoptions\0\"]\ndescription = x").is_valid);
}
