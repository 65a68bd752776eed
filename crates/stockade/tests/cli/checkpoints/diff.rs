//! `stockade diff`.

use serde_json::json;

use super::{ids, launch};
use crate::fixture::{CANARY, case};

#[test]
fn it_marks_what_git_ignores_and_what_runs_outside() {
    case(|rig| {
        rig.write(".gitignore", "\u{feff}*.log\r\nbuild/\r\n!build/kept\r\n");
        rig.write("sub/.gitignore", "!shown.log\n");
        rig.write("~/.config/git/ignore", "*.swp\n");
        rig.write(".vscode/tasks.json", "{}");
        rig.sh("touch tracked.log; echo local >> .git/info/exclude; git add -f .").succeeds();
        let files = "a.log build/kept local notes.swp sub/shown.log tracked.log .vscode/tasks.json";
        launch(rig, &format!("mkdir build empty; echo new | tee {files}; chmod +x README.md"))
            .succeeds();
        rig.write("later", "");
        let expected = "
  changed  [runs outside the sandbox] .vscode/tasks.json
  changed  [mode 644 to 755] README.md
  added    [ignored] a.log
  added    [ignored] build/kept
  added    empty/
  added    [ignored] local
  added    [ignored] notes.swp
  added    sub/shown.log
  changed  tracked.log
";
        assert!(rig.sh("stockade diff --stat").shows(expected).stdout().ends_with(expected));
        let files =
            rig.sh(&format!("cd /; stockade diff {} --json", ids(rig)[0])).json()["files"].take();
        let marks = |at: usize| {
            ["path", "change", "ignored", "runs_outside"].map(|key| files[at][key].clone())
        };
        assert_eq!(
            json!([marks(0), marks(2)]),
            json!([
                [".vscode/tasks.json", "changed", false, true],
                ["a.log", "added", true, false]
            ])
        );
    });
}

#[test]
fn the_patch_is_one_that_git_can_reverse() {
    case(|rig| {
        rig.sh("seq 30 > edited; printf 'no end' > gone; git add .; git commit -qm More")
            .succeeds();
        launch(rig, "sed -i 's/^2$/two/; /^25$/d' edited; rm gone; printf '\\tnew' > new")
            .succeeds();
        rig.sh("stockade diff | git apply --reverse && git status --short").prints("");
        launch(rig, &format!("printf 'a\\0b' > binary; echo KEY={CANARY} > .env")).succeeds();
        rig.sh("stockade diff").shows("It is binary").shows("may hold secrets").lacks(CANARY);
    });
}

#[test]
fn moved_branches_and_dropped_commits_are_given_in_words() {
    case(|rig| {
        for (format, pack) in [
            ("sha1", "true"),
            ("sha1", "git gc -q --aggressive"),
            ("sha256", "git -c repack.useDeltaBaseOffset=false gc -q"),
        ] {
            // Long messages that are nearly the same are packed as deltas.
            let script = format!("set -e; rm -rf .git; git init -qb main --object-format={format}; git add .
                for own in One Two Three Four; do git commit -q --allow-empty -m $own -m \"$(seq 300)\"; done
                git branch safe HEAD~1; git switch -qc topic HEAD~3; git commit -q --allow-empty -m Lonely
                git tag -am Tag v1; git switch -q main; {pack}");
            rig.sh(&script).succeeds();
            let script = "git reset -q --hard HEAD~2; git commit -q --allow-empty -m New; git branch -qD topic; \
                git tag -d v1; git switch -qc next; git reflog expire --expire=now --all; git gc -q --prune=now";
            launch(rig, script).succeeds();
            let words = rig.sh(
                "stockade diff --stat | tail -n +3 | sed -E 's/[0-9a-f]{8}/ID/g' | grep -v objects",
            );
            words.prints(
                "  HEAD moved from branch main to branch next
  branch main moved from ID to ID, 1 commit added, 1 commit dropped
    dropped ID Four
  branch next created at ID, 1 commit added
  branch topic deleted (it was at ID), 1 commit dropped
    dropped ID Lonely
  tag v1 deleted (it was at ID), 1 commit dropped
    dropped ID Lonely",
            );
        }
        launch(rig, "chmod u+w .git/objects/pack/*; truncate -s 40 .git/objects/pack/*").succeeds();
        rig.sh("stockade diff").shows("damages the repository");
    });
}

#[test]
fn names_and_contents_send_nothing_to_the_terminal() {
    case(|rig| {
        rig.sh(r#"git commit -q --allow-empty -m "$(printf 'a\033]0;x\007')""#).succeeds();
        let script = r#"text=$(printf '\033[2J\r\302\233\233\342\200\256\177\nb'); echo "$text" > "$text"; \
            ln -s "$text" link; git reset -q HEAD~1; git rev-parse HEAD > ".git/refs/heads/$text"; \
            mkdir -p "$text.d/node_modules""#;
        launch(rig, script).succeeds();
        for command in ["diff", "diff --json", "undo", "run --checkpoint -- true"] {
            let outcome = rig.sh(&format!("stockade {command} 2>&1 </dev/null"));
            let text = String::from_utf8(outcome.stdout).unwrap();
            let is_live = |own: char| own.is_control() && own != '\n' || own == '\u{202e}';
            assert!(
                !text.contains(is_live) && (text.contains("[2J") || command.starts_with("run")),
                "{text:?}"
            );
        }
        let files = rig.sh(&format!("stockade diff {} --json", ids(rig)[1])).json()["files"].take();
        assert_eq!(files[0]["path_bytes"], json!(b"\x1b[2J\r\xc2\x9b\x9b\xe2\x80\xae\x7f\nb"));
    });
}

#[test]
fn at_a_terminal_it_is_coloured_and_paged_by_no_program_of_the_sandboxs() {
    case(|rig| {
        rig.program("/srv/bin/less", "sed \"s/^/$LESS /\"");
        let script = "echo new >> README.md; mkdir bin; printf '#!/bin/sh\\ntouch /srv/ran' > bin/less; chmod +x bin/less";
        launch(rig, script).succeeds();
        let mut terminal = rig.env("TERM", "xterm").terminal();
        terminal
            .enter("PATH=$PWD/bin:bin:/srv/bin:$PATH; stockade diff")
            .expect("FRX \x1b[32m+new\x1b[0m")
            .prompt();
        terminal
            .enter("PAGER='less | tr a-z A-Z' NO_COLOR=1 stockade diff")
            .expect("FRX +NEW\r\n")
            .prompt();
        assert!(!rig.exists("/srv/ran"));
        terminal.enter("less").prompt();
        assert!(rig.exists("/srv/ran"));
    });
}

#[test]
fn each_stash_counts_by_itself() {
    case(|rig| {
        rig.sh("for own in first second; do echo $own > README.md; git stash -qm $own; done")
            .succeeds();
        launch(rig, "echo third > README.md; git stash -qm third; git stash drop -q stash@{2}")
            .succeeds();
        rig.sh("stockade diff").shows("On main: first").lacks("second");
    });
}

#[test]
fn no_file_is_hidden_by_being_made_to_look_like_gits() {
    case(|rig| {
        launch(rig, "mkdir -p a/objects a/refs a/logs; touch a/HEAD a/logs/run.sh; echo /x > .git/objects/info/alternates").succeeds();
        rig.sh("stockade diff --stat").shows("a/logs/run.sh").shows("alternates");
    });
}
