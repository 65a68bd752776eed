//! The private home, and the private folders for temporary files.

use crate::fixture::{HOME, case};

const STATE: &str = "~/.local/state/stockade";

#[test]
fn caches_last_between_launches_and_stay_out_of_the_real_home() {
    case(|rig| {
        let script =
            "mkdir -p ~/.cache/pip ~/.npm ~/.local/share ~/.config && echo a >> ~/.npm/mark";
        rig.run("", script).succeeds().is_quiet();
        rig.run("", "echo $HOME; cat ~/.npm/mark").prints(&format!("{HOME}\na"));
        assert!(!rig.exists("~/.npm") && !rig.exists("~/.cache"));
        rig.sh(&format!("find {STATE} -name mark -exec cat {{}} +")).prints("a");
    });
}

#[test]
fn a_state_file_can_be_locked_written_and_renamed() {
    case(|rig| {
        rig.write("~/.claude.json", "the host's");
        let script = "cd && mkdir .claude.json.lock && echo new > .claude.json.tmp \
            && probe rename .claude.json.tmp .claude.json && flock .claude.json rmdir .claude.json.lock";
        for flags in rig.hosts().into_iter().chain(["-p claude"]) {
            rig.run(flags, script).succeeds();
            rig.run(flags, "cat ~/.claude.json").prints("new");
        }
        assert_eq!(rig.read("~/.claude.json"), "the host's");
    });
}

#[test]
fn home_says_which_launches_share() {
    case(|rig| {
        rig.sh("mkdir ~/other").succeeds();
        rig.config("[profiles.a]\n[profiles.b]");
        for (first, second, shared) in [
            ("", "", true),
            ("", "--workspace ~/other --chdir ~/other", false),
            ("--home workspace", "--home workspace --workspace ~/other --chdir ~/other", false),
            (
                "-p a --home profile",
                "-p a --home profile --workspace ~/other --chdir ~/other",
                true,
            ),
            ("-p a --home profile", "-p b --home profile", false),
            ("-p claude", "-p claude --workspace ~/other --chdir ~/other", false),
            ("-p claude", "", false),
            ("--home temporary", "--home temporary", false),
        ] {
            rig.run(first, "touch ~/mark").succeeds();
            let found = rig.run(second, "test -e ~/mark").status.success();
            assert_eq!(found, shared, "{first:?}, then {second:?}");
            rig.run(first, "rm -f ~/mark").succeeds();
        }
    });
}

#[test]
fn workspaces_with_the_same_name_do_not_share_a_home() {
    case(|rig| {
        rig.run("", "touch ~/mark").succeeds();
        rig.sh("mkdir /srv/project && cd /srv/project && stockade run -- test ! -e ~/mark")
            .succeeds();
    });
}

#[test]
fn a_temporary_home_leaves_nothing() {
    case(|rig| {
        for host in rig.hosts() {
            rig.run(&format!("{host} --home temporary"), "touch ~/mark").succeeds();
            rig.sh("find ~ /tmp /var/tmp /dev/shm $XDG_RUNTIME_DIR -name mark").prints("");
        }
    });
}

#[test]
fn a_named_folder_is_the_home() {
    case(|rig| {
        rig.write("/srv/home/before", "text");
        rig.run("--home /srv/home", "cp ~/before ~/after").succeeds();
        assert_eq!(rig.read("/srv/home/after"), "text");
        rig.config("[profiles.a]\nhome = '/srv/home'");
        rig.run("-p a", "cat ~/after").prints("text");
    });
}

#[test]
fn homes_are_stored_under_xdg_state_home_for_the_owner_alone() {
    case(|rig| {
        rig.env("XDG_STATE_HOME", "/srv/state");
        rig.run("", "touch ~/mark").succeeds();
        rig.sh("find /srv/state/stockade -name mark").shows("/mark");
        rig.sh("find /srv/state/stockade -type d ! -perm /011 -prune -o -name mark -print")
            .prints("");
        assert!(!rig.exists(STATE));
    });
}

#[test]
fn one_private_home_is_not_readable_from_another() {
    case(|rig| {
        rig.plant("login");
        rig.run("-p claude", "mv login ~").succeeds();
        for flags in rig.hosts() {
            rig.withholds(flags, "find /home/user/.local/state -name login -exec cat {} +");
        }
    });
}

#[test]
fn the_home_is_temporary_where_it_cannot_be_stored() {
    case(|rig| {
        rig.as_root("mkdir /srv/ro; mount -t tmpfs -o ro ro /srv/ro");
        for home in ["/srv/ro", "/nonexistent"] {
            rig.env("HOME", home).run("", "touch ~/mark").succeeds();
        }
        rig.unset("HOME");
        rig.run("", r#"test -n "$HOME" && touch "$HOME/mark""#).succeeds();
    });
}

#[test]
fn a_linked_home_works() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.as_root("ln -s user /home/link");
        rig.env("HOME", "/home/link");
        rig.sh("cd ~/project && stockade run -- sh -c 'touch ~/mark ~/project/new'").succeeds();
        assert!(rig.exists("new") && !rig.exists("~/mark"));
        rig.run("", "test -e ~/mark").succeeds();
        rig.withholds("", "cat ~/.ssh/key /home/user/.ssh/key");
    });
}

#[test]
fn linked_dotfiles_work_and_show_nothing_beside_them() {
    case(|rig| {
        rig.plant("~/dotfiles/secrets.sh");
        rig.sh("mv ~/.gitconfig ~/dotfiles/git && ln -s dotfiles/git ~/.gitconfig").succeeds();
        rig.write("~/dotfiles/stockade/config.toml", "[profiles.default]\nread = ['~/.gitconfig']");
        rig.sh("mkdir ~/.config && ln -s ../dotfiles/stockade ~/.config").succeeds();
        rig.run("", "git config user.name").prints("Tester");
        rig.withholds("", "cat ~/dotfiles/secrets.sh");
    });
}

#[test]
fn a_link_left_in_the_private_home_does_not_lead_the_next_launch_outside() {
    case(|rig| {
        rig.write("~/tools/data/file", "text");
        rig.sh("mkdir /srv/target").succeeds();
        rig.run("", "ln -s /srv/target ~/tools").succeeds();
        rig.run("--read ~/tools/data", "cat ~/tools/data/file").prints("text");
        rig.sh("ls -A /srv/target").prints("");
    });
}

#[test]
fn temporary_folders_are_empty_writable_and_private() {
    case(|rig| {
        for folder in ["/tmp", "/var/tmp", "/dev/shm", &format!("/run/user/{}", rig.uid)] {
            rig.plant(&format!("{folder}/outside"));
            for flags in ["", "", "--without landlock"] {
                rig.run(flags, &format!("cd {folder} && ls -A && touch inside")).prints("");
            }
            assert!(!rig.exists(&format!("{folder}/inside")));
        }
        rig.run("", "touch $XDG_RUNTIME_DIR/a && stat -c %a $XDG_RUNTIME_DIR").prints("700");
    });
}

#[test]
fn temporary_files_can_be_made_and_executed_whatever_tmpdir_says() {
    case(|rig| {
        rig.sh("mkdir /tmp/session /srv/scratch").succeeds();
        let script = r#"f=$(mktemp) && echo 'echo ran' > "$f" && chmod +x "$f" && "$f""#;
        for tmpdir in ["/tmp", "/tmp/session", "/srv/scratch", "/gone"] {
            rig.env("TMPDIR", tmpdir);
            for host in rig.hosts() {
                rig.run(host, script).prints("ran");
                rig.run(&format!("{host} --inherit all"), script).prints("ran");
            }
        }
    });
}

#[test]
fn xdg_folders_that_point_outside_do_not_break_programs() {
    case(|rig| {
        rig.env("XDG_CACHE_HOME", "/srv/cache").env("XDG_RUNTIME_DIR", "/srv/runtime");
        let script =
            r#"mkdir -p "${XDG_CACHE_HOME:-$HOME/.cache}/a" && touch "$XDG_RUNTIME_DIR/a""#;
        rig.run("", script).succeeds();
        assert!(!rig.exists("/srv/cache/a"));
    });
}
