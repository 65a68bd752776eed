//! `--read`, `--write` and `--hide`.

use crate::fixture::{CANARY, LANDLOCK_ONLY, case, wait_until};

#[test]
fn read_shows_a_folder_or_file_and_keeps_it_as_it_is() {
    case(|rig| {
        rig.write("/srv/data/file", "data");
        rig.write("/srv/single", "single");
        rig.plant("/srv/neighbour");
        for host in rig.hosts() {
            let flags = format!("{host} --read /srv/data --read /srv/single");
            rig.run(&flags, "ls /srv/data && cat /srv/single")
                .succeeds()
                .shows("file\n")
                .shows("single");
            rig.withholds(&flags, "cat /srv/neighbour");
            for path in ["/srv/data/file", "/srv/data/new", "/srv/single"] {
                rig.protects(&flags, path, &format!("echo >> {path}"));
            }
        }
    });
}

#[test]
fn write_lets_changes_reach_the_host() {
    case(|rig| {
        for host in rig.hosts() {
            rig.write("/srv/data/old", "old");
            rig.write("~/single", "one ");
            let script = "mv /srv/data/old /srv/data/new && printf two >> /home/user/single";
            rig.run(&format!("{host} --write /srv/data --write ~/single"), script).succeeds();
            assert_eq!([rig.read("/srv/data/new"), rig.read("~/single")], ["old", "one two"]);
        }
    });
}

#[test]
fn the_longest_path_wins_in_any_order() {
    case(|rig| {
        rig.write("/srv/a/b/c/file", "");
        for flags in [
            "--write /srv/a --read /srv/a/b --write /srv/a/b/c",
            "--write /srv/a/b/c --read /srv/a/b --write /srv/a",
        ] {
            rig.run(flags, "echo >> /srv/a/file && echo >> /srv/a/b/c/file").succeeds();
            rig.protects(flags, "/srv/a/b/file", "echo >> /srv/a/b/file");
        }
        assert_eq!(rig.read("/srv/a/b/c/file"), "\n\n");
    });
}

#[test]
fn read_wins_over_write_on_the_same_path_however_it_is_spelt() {
    case(|rig| {
        rig.sh("mkdir /srv/a && ln -s a /srv/link").succeeds();
        for flags in [
            "--read /srv/a --write /srv/a",
            "--write /srv/a --read /srv/a",
            "--read /srv/a --write /srv/./a/../a/",
            "--read /srv/a --write /srv/link",
        ] {
            rig.protects(flags, "/srv/a/file", "echo >> /srv/a/file; echo >> /srv/link/file");
        }
    });
}

#[test]
fn a_read_only_part_of_the_workspace_cannot_be_changed_or_moved_away() {
    case(|rig| {
        for script in ["echo >> vendor/lib/file", "rm -r vendor", "mv vendor/lib a", "mv vendor b"]
        {
            rig.write("vendor/lib/file", "text");
            rig.protects("--read vendor/lib", "vendor/lib/file", script);
        }
    });
}

#[test]
fn hide_wins_in_any_order() {
    case(|rig| {
        rig.plant("/srv/data/private/deep/key");
        rig.write("/srv/data/public", "public");
        for flags in [
            "--read /srv/data --hide /srv/data/private",
            "--hide /srv/data/private --write /srv/data",
            "--hide /srv/data/private --read /srv/data --read /srv/data/private",
            "--read /srv/data/private/deep --hide /srv/data/private --read /srv/data",
            "--hide /srv/data/private --read /",
        ] {
            rig.withholds(flags, "cat /srv/data/private/deep/key");
            rig.run(flags, "cat /srv/data/public").prints("public");
        }
    });
}

#[test]
fn opening_a_hidden_path_is_an_error() {
    case(|rig| {
        rig.plant("key.pem");
        rig.plant("private/key");
        for host in ["", "--without landlock"] {
            let flags = format!("{host} --hide key.pem --hide private");
            for script in ["cat key.pem", "ls private", "cat private/key", "echo >> key.pem"] {
                rig.denies(&flags, script);
            }
            rig.denies(&flags, "chmod 700 private; touch private/new");
            rig.withholds(&flags, "probe link key.pem copy; cat copy; rm copy");
            rig.withholds(&flags, "mv key.pem moved; cat moved; mv moved key.pem");
        }
    });
}

#[test]
fn hide_takes_globs() {
    case(|rig| {
        let hidden = ["top.pem", "a/b/deep.pem", ".dot/.key.pem", "a/with space.pem", "top.key"];
        hidden.iter().for_each(|path| rig.plant(path));
        rig.write("a/deep.key", "shown");
        rig.write("top.pem.txt", "shown");
        let flags = "--hide '**/*.pem' --hide '*.key' --hide '*.matches-nothing'";
        for path in hidden {
            rig.withholds(flags, &format!("cat '{path}'"));
        }
        rig.run(flags, "cat a/deep.key top.pem.txt").prints("shownshown");
    });
}

#[test]
fn a_hidden_file_is_hidden_under_its_other_names() {
    case(|rig| {
        rig.plant("/srv/data/key");
        rig.sh("ln -s data /srv/link && ln -s /srv/data/key key").succeeds();
        let script = "cat /srv/data/key /srv/link/key key";
        rig.withholds("--read /srv/link --hide /srv/data/key", script);
        rig.withholds("--read /srv/data --hide /srv/link/key", script);
    });
}

#[test]
fn hiding_what_is_absent_or_not_shown_changes_nothing() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.run("--hide absent --hide ~/.ssh", "ls").prints("README.md");
        assert!(!rig.exists("absent"));
    });
}

#[test]
fn relative_paths_start_at_the_current_directory_in_flags_and_at_the_workspace_in_profiles() {
    case(|rig| {
        rig.write("note", "top");
        rig.write("sub/note", "sub");
        rig.config("[profiles.hiding]\nhide = ['note']");
        let command = "-- cat note ../note";
        assert_eq!(rig.sh(&format!("cd sub; stockade run --hide note {command}")).stdout(), "top");
        assert_eq!(rig.sh(&format!("cd sub; stockade run -p hiding {command}")).stdout(), "sub");
    });
}

#[test]
fn a_profile_grants_paths_under_the_home_directory() {
    case(|rig| {
        rig.write("~/notes/file", "note");
        rig.plant("~/notes/private");
        rig.write("~/out/file", "");
        rig.config("[profiles.a]\nread = ['~/notes']\nwrite = ['~/out']\nhide = ['~/notes/priv*']");
        rig.run("-p a", "cat ~/notes/* > ~/out/file");
        assert_eq!(rig.read("~/out/file"), "note");
    });
}

#[test]
fn read_of_the_root_shows_the_host_and_leaves_the_workspace_writable() {
    case(|rig| {
        rig.plant("/srv/file");
        rig.run("--read /", "cat /srv/file > copy && touch /tmp/new").succeeds();
        assert_eq!(rig.read("copy"), CANARY);
        assert!(!rig.exists("/tmp/new"));
        rig.protects("--read /", "/srv/file", "echo >> /srv/file");
    });
}

#[test]
fn a_granted_link_works_under_both_names() {
    case(|rig| {
        rig.write("/srv/real/file", "text");
        rig.sh("ln -s /srv/real ~/link").succeeds();
        rig.run("--read ~/link", "cat ~/link/file /srv/real/file").prints("texttext");
    });
}

#[test]
fn a_grant_through_a_link_that_leaves_the_workspace_is_refused() {
    case(|rig| {
        rig.plant("~/.ssh/keys/key");
        rig.run("", "ln -s ../.ssh out && mkdir real && ln -s real within").succeeds();
        for flags in
            ["--read out", "--write out", "--read out/keys", "--read ~/project/out/keys/key"]
        {
            rig.refuses(flags, &["out"]);
        }
        rig.config("[profiles.build]\nwrite = ['out']");
        rig.refuses("-p build", &["out"]);
        rig.run("--read within", "ls within").succeeds();
    });
}

#[test]
fn landlock_alone_refuses_a_narrower_rule_inside_a_wider_one() {
    case(|rig| {
        if rig.has_landlock(2) {
            rig.plant("private/key");
            rig.refuses(&format!("{LANDLOCK_ONLY} --hide private"), &["private"]);
            rig.refuses(&format!("{LANDLOCK_ONLY} --read private"), &["private"]);
        }
    });
}

#[test]
fn a_private_folder_within_a_wide_grant_is_hidden_when_the_host_replaces_it() {
    case(|rig| {
        rig.write("/srv/project/file", "");
        let sandbox = rig.start("--read / --workspace /srv/project --chdir /srv/project");
        for folder in ["/var/tmp", "/home/user"] {
            rig.as_root(&format!("mv {folder} {folder}.old; cp -a {folder}.old {folder}; echo {CANARY} > {folder}/file"));
            let read = format!("cat {folder}/file || echo hidden");
            rig.sh(&read).prints(CANARY);
            wait_until("it is hidden", || sandbox.exec("--chdir /", &read).stdout() == "hidden\n");
        }
    });
}
