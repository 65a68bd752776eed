//! A caller that is root, and `--user`.

use rustix::process::Signal;

use crate::fixture::{CANARY, Caller, LANDLOCK_ONLY, Rig, STATUS, USER, case_as, wait_until};

#[test]
fn root_sees_only_the_world_readable_part_of_etc() {
    case_as(&[Caller::Root], |rig| {
        let modes = [
            ("/etc/shadow", "640 /etc/shadow"),
            ("/etc/ssh/ssh_host_ed25519_key", "600 /etc/ssh/ssh_host_ed25519_key"),
            ("/etc/ssl/private/site.key", "710 /etc/ssl/private"),
            ("/etc/acme/deep/er/token", "600 /etc/acme/deep/er/token"),
        ];
        for (path, mode) in modes {
            rig.plant(path);
            rig.sh(&format!("chmod {mode}")).succeeds();
        }
        rig.write("/etc/ssh/ssh_config", "public");
        for flags in rig.hosts().into_iter().chain(["--read /", "--exec"]) {
            modes.iter().for_each(|(path, _)| rig.withholds(flags, &format!("cat {path}")));
            rig.run(flags, "cat /etc/ssh/ssh_config").prints("public");
        }
    });
}

#[test]
fn an_entry_of_etc_that_cannot_be_examined_does_not_end_the_search() {
    case_as(&[Caller::Root], |rig| {
        if rig.has("strace") {
            for name in ["a", "b", "closed", "y", "z"] {
                rig.plant(&format!("/etc/acme/{name}"));
            }
            rig.sh("chmod 600 /etc/acme/?; cat /etc/acme/?").shows(CANARY);
            let refusing = "strace -f -o trace -P /etc/acme/closed --inject=statx:error=EACCES";
            let run = format!("{refusing} stockade run -- sh -c 'cat /etc/acme/?; echo ran'");
            rig.sh(&run).shows("ran").lacks(CANARY);
            assert!(rig.read("trace").contains("INJECTED"));
        }
    });
}

#[test]
fn a_file_of_etc_that_has_become_private_since_the_last_launch_is_hidden() {
    case_as(&[Caller::Root], |rig| {
        ["/etc/acme/a/old", "/etc/acme/b/old", "/etc/acme/c/old"]
            .iter()
            .for_each(|path| rig.plant(path));
        rig.sh("chmod -R a+rX /etc/acme; sleep 3.1").succeeds();
        rig.run("", "cat /etc/acme/a/old").prints(CANARY);
        rig.sh("grep -qa acme ~/.local/state/stockade/etc-listings-v1").succeeds();
        rig.sh("cd /etc/acme; chmod 600 a/old; chmod 700 b; install -m 600 c/old c/new").succeeds();
        for path in ["a/old", "b/old", "c/new"] {
            rig.withholds("", &format!("cat /etc/acme/{path}"));
        }
    });
}

#[test]
fn a_launch_that_starts_over_for_a_new_private_file_runs_its_command_once() {
    case_as(&[Caller::Root], |rig| {
        rig.run("", "true").succeeds();
        for (number, flags) in
            ["", "--mask", "--net allow", "--name it", "--checkpoint"].iter().enumerate()
        {
            let file = format!("/etc/acme-{number}.key");
            rig.plant(&file);
            rig.run(flags, &format!("cat {file}")).shows(CANARY);
            rig.sh(&format!("chmod 600 {file}; : > runs")).succeeds();
            rig.run(flags, &format!("echo ran >> runs; cat {file}")).fails().lacks(CANARY);
            assert_eq!(rig.read("runs"), "ran\n", "{flags}");
            rig.sh(&format!("grep -qzx {file} ~/.local/state/stockade/etc-private-v1")).succeeds();
        }
        rig.plant("/etc/acme.key");
        rig.sh("chmod 600 /etc/acme.key").succeeds();
        rig.start("--name it").exec("", "cat /etc/acme.key").fails().lacks(CANARY);
    });
}

#[test]
fn a_launch_that_starts_over_keeps_its_notices() {
    case_as(&[Caller::Root], |rig| {
        // This one is given only until the project's own home has been made.
        let notice = "a private home of its own";
        rig.program(
            "/srv/bin/opencode",
            "cd; mkdir -p .local/share/opencode; touch .local/share/opencode/opencode.db",
        );
        rig.sh("stockade run --home profile -- /srv/bin/opencode; install -m 600 /dev/null /etc/acme.key")
            .succeeds();
        let outcome = rig.sh(&format!("stockade run {STATUS} -- /srv/bin/opencode"));
        for said in [outcome.stderr(), rig.read("/srv/status")] {
            assert_eq!(said.matches(notice).count(), 1, "{said}");
        }
    });
}

/// A launch whose search of `/etc` pauses at one file, once `/srv/trace` names that.
const SLOW_SEARCH: &str = "strace -D -f -o /srv/trace -P /etc/slow -e trace=statx --inject=statx:delay_exit=2s stockade run";

fn await_the_search(rig: &Rig) {
    wait_until("the search", || {
        rig.exists("/srv/trace") && rig.read("/srv/trace").contains("/etc/slow")
    });
}

#[test]
fn a_signal_during_the_search_of_etc_ends_the_launch_before_the_command() {
    case_as(&[Caller::Root], |rig| {
        if rig.has("strace") {
            rig.write("/etc/slow", "");
            rig.run("", "touch earlier").succeeds();
            for flags in ["", "--checkpoint"] {
                // The command would outlive the signal.
                let job = rig
                    .spawn(&format!("exec {SLOW_SEARCH} {flags} -- env --ignore-signal touch ran"));
                await_the_search(rig);
                job.signal(Signal::TERM);
                job.wait().dies_of(Signal::TERM);
                assert!(rig.exists("earlier") && !rig.exists("ran"), "{flags}");
                rig.sh("rm /srv/trace; stockade checkpoints").lacks("env");
            }
        }
    });
}

#[test]
fn under_landlock_alone_a_key_that_is_rotated_during_the_launch_stays_hidden() {
    case_as(&[Caller::Root], |rig| {
        if rig.has("strace") && rig.has_landlock(1) {
            ["/etc/slow", "/etc/acme.key"].iter().for_each(|own| rig.plant(own));
            rig.sh("chmod 600 /etc/acme.key").succeeds();
            let script = "echo ready; read go; cat /etc/acme.key";
            let mut job =
                rig.spawn(&format!("exec {SLOW_SEARCH} {LANDLOCK_ONLY} -- sh -c '{script}'"));
            await_the_search(rig);
            rig.sh("cp -p /etc/acme.key /etc/draft").succeeds();
            job.expect("ready");
            rig.sh("mv /etc/draft /etc/acme.key; cat /etc/acme.key").prints(CANARY);
            job.send("\n");
            job.wait().fails().lacks(CANARY);
        }
    });
}

#[test]
fn a_private_draft_in_etc_that_goes_during_the_launch_does_not_stop_it() {
    case_as(&[Caller::Root], |rig| {
        rig.config("[secrets]\nTOKEN = { command = ['sh', '-c', 'rm /etc/shadow+; echo token'] }");
        rig.sh("install -m 600 /dev/null /etc/shadow+").succeeds();
        rig.run("--mask --secret TOKEN", "test ! -e /etc/shadow+").succeeds();
    });
}

#[test]
fn a_private_folder_with_a_grant_in_it_is_hidden_when_the_host_replaces_it() {
    case_as(&[Caller::Root], |rig| {
        ["/etc/acme/key", "/etc/acme/granted"].iter().for_each(|own| rig.plant(own));
        rig.sh("chmod 700 /etc/acme").succeeds();
        let sandbox = rig.start("--read /etc/acme/granted");
        sandbox.exec("", "cat /etc/acme/granted").prints(CANARY);
        rig.sh("cd /etc; cp -a acme new; rm -r acme; mv new acme; cat acme/key").shows(CANARY);
        wait_until("it is hidden", || {
            sandbox.exec("", "cat /etc/acme/key || echo hidden").stdout() == "hidden\n"
        });
    });
}

#[test]
fn a_private_file_of_etc_that_is_replaced_during_the_launch_stays_hidden() {
    case_as(&[Caller::Root], |rig| {
        rig.plant("/etc/acme.key");
        rig.sh("chmod 600 /etc/acme.key; cat /etc/acme.key").shows(CANARY);
        // A secret's source runs after the file has been covered, and before the command.
        let replace =
            "sleep 2; cp -p /etc/acme.key /etc/new; mv /etc/new /etc/acme.key; echo token";
        rig.config(format!("[secrets]\nTOKEN = {{ command = ['sh', '-c', '{replace}'] }}"));
        // With slow mounts, a cover that is restored beside the running command comes too late.
        let slowly =
            "strace -f -o /srv/trace -e trace=move_mount --inject=move_mount:delay_enter=30ms";
        if rig.has("strace") {
            rig.run("", "true").succeeds();
            let run = format!("{slowly} stockade run --secret TOKEN -- cat /etc/acme.key");
            let outcome = rig.sh(&run);
            assert!(outcome.lacks(CANARY).stderr().contains("cat: /etc/acme.key"), "{outcome}");
        }
    });
}

#[test]
fn a_wrong_list_of_the_private_files_in_etc_changes_nothing_that_root_sees() {
    case_as(&[Caller::Root], |rig| {
        ["/etc/acme/private", "/etc/acme/public", "own/file"].iter().for_each(|own| rig.plant(own));
        rig.sh("chmod -R a+rX /etc/acme; chmod 600 /etc/acme/private; chmod 700 own").succeeds();
        rig.sh("ln -s $PWD/own /etc/acme/link; stockade run -- true").succeeds();
        let lists = [
            "",
            "nonsense",
            "/etc/acme/public\\0/etc/gone\\0",
            "/etc/acme/link\\0$PWD/own\\0",
            "/etc\\0/etc/..$PWD/own\\0/etc/acme/public/file\\0",
        ];
        for list in lists {
            let spoil = || {
                rig.sh(&format!("printf \"{list}\" > ~/.local/state/stockade/etc-private-v1"))
                    .succeeds();
            };
            spoil();
            rig.withholds("", "cat /etc/acme/private");
            for file in ["/etc/acme/public", "own/file"] {
                spoil();
                rig.run("", &format!("cat {file}")).prints(CANARY);
            }
        }
        rig.sh("stockade clean --all; ls ~/.local/state/stockade").succeeds().lacks("etc-");
    });
}

#[test]
fn root_can_be_granted_a_private_file_of_etc() {
    case_as(&[Caller::Root], |rig| {
        ["/etc/acme.key", "/etc/acme/key", "/etc/other.key"].iter().for_each(|own| rig.plant(own));
        rig.sh("cd /etc; chmod go-rwx acme *.key; ln -s acme.key link").succeeds();
        for host in rig.hosts() {
            for (grant, file) in [
                ("acme.key", "acme.key"),
                ("link", "link"),
                ("acme", "acme/key"),
                ("acme/key", "acme/key"),
            ] {
                let flags = format!("{host} --read /etc/{grant}");
                rig.run(&flags, &format!("cat /etc/{file}")).prints(CANARY);
                rig.withholds(&flags, "cat /etc/other.key");
            }
        }
    });
}

#[test]
fn root_cannot_write_system_files() {
    case_as(&[Caller::Root], |rig| {
        for flags in rig.hosts() {
            for path in ["/etc/passwd", "/etc/new", "/opt/new", "/new"] {
                rig.protects(flags, path, &format!("echo >> {path}"));
            }
        }
    });
}

#[test]
fn root_cannot_write_kernel_settings() {
    case_as(&[Caller::RealRoot], |rig| {
        // It belongs to the rig's own UTS namespace, and the kernel guards it by uid alone.
        let path = "/proc/sys/kernel/domainname";
        let others = ["--exec", "--without proc", "--read /", "--write / --without landlock"];
        for (number, flags) in rig.hosts().into_iter().chain(others).enumerate() {
            rig.protects(flags, path, &format!("echo rig{number} > {path}"));
        }
        rig.run("", &format!("cat {path}")).succeeds();
    });
}

#[test]
fn user_runs_the_command_as_someone_else() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.sh(&format!("chown -R {USER} .")).succeeds();
        rig.config(format!("[profiles.service]\nuser = '{USER}:77'"));
        let mut forms = vec!["-p service".to_owned()];
        let hosts = rig.hosts().into_iter().chain(["--exec"]);
        forms.extend(hosts.map(|host| format!("{host} --user {USER}:77")));
        for flags in forms {
            let script = r#"rm -f new; touch new ~/new "$(mktemp)" && id -u && id -G"#;
            rig.run(&flags, script).prints(&format!("{USER}\n77"));
            rig.sh("stat -c %u:%g new").prints(&format!("{USER}:77"));
        }
        rig.run(&format!("--user {USER}"), "id -u; id -g").prints(&format!("{USER}\n{USER}"));
    });
}

#[test]
fn user_keeps_none_of_roots_access() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.plant("/srv/data/owner");
        rig.plant("/srv/data/group");
        rig.sh(&format!(
            "chown -R {USER} .; cd /srv/data; chmod 600 owner; chmod 640 group; chgrp 88 group"
        ))
        .succeeds();
        let command = "--read /srv/data -- sh -c 'echo started; cat /srv/data/*'";
        let outcome = rig.sh(&format!("setpriv --groups 88 stockade run --user {USER} {command}"));
        outcome.shows("started").lacks(CANARY);
        rig.sh(&format!("setpriv --groups 88 --reuid {USER} cat /srv/data/group")).shows(CANARY);
    });
}

#[test]
fn a_workspace_that_the_command_could_not_write_is_refused() {
    case_as(&[Caller::RealRoot], |rig| {
        rig.refuses(&format!("--user {USER}"), &["/home/user/project"]);
        rig.sh(&format!("chown -R {USER} .")).succeeds();
        rig.refuses("", &["/home/user/project", "--user"]);
    });
}

#[test]
fn user_is_refused_to_an_ordinary_caller() {
    case_as(&[Caller::User], |rig| {
        rig.refuses("--user 0", &["--user", "root"]);
        rig.refuses("--user 77:77", &["--user", "root"]);
    });
}

#[test]
fn a_copy_is_no_way_around_a_folder_that_is_closed_to_the_user() {
    case_as(&[Caller::Root], |rig| {
        rig.write("/etc/ssh/ssh_config", "Include /etc/ssh/closed/a.conf\n");
        rig.write("/etc/ssh/closed/a.conf", "# for root alone\n");
        let flags = format!("--without landlock --user {USER} --read .");
        let search = "grep -rh 'for root' /etc/ssh /run/stockade; echo ran";
        rig.run(&flags, search).shows("for root alone");
        rig.sh("chmod 700 /etc/ssh/closed").succeeds();
        rig.run(&flags, search).shows("ran").lacks("for root alone");
    });
}
