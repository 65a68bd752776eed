//! What the command finds of the host's files when it is granted nothing.

use std::fs;

use crate::fixture::{CANARY, case};

#[test]
fn credential_files_are_not_readable() {
    case(|rig| {
        let paths = [
            "~/.ssh/id_ed25519",
            "~/.aws/credentials",
            "~/.cargo/credentials.toml",
            "~/.config/gh/hosts.yml",
            "~/.docker/config.json",
            "~/.git-credentials",
            "~/.netrc",
            "~/.bash_history",
            "~/.cache/huggingface/token",
            "~/neighbour/source.rs",
            "~/project-two/source.rs",
            "/tmp/note",
            "/var/tmp/note",
            "/dev/shm/note",
            "/run/secrets/note",
            "/srv/note",
        ];
        let hosts = rig.hosts();
        for path in paths {
            rig.plant(path);
            hosts.iter().for_each(|flags| {
                rig.withholds(flags, &format!("cat {}", rig.path(path).display()))
            });
        }
    });
}

#[test]
fn the_token_in_a_settings_file_is_not_readable() {
    case(|rig| {
        let npmrc = format!("registry=https://npm.test/\n//npm.test/:_authToken={CANARY}\n");
        rig.write("~/.npmrc", npmrc);
        rig.write(
            "~/.config/pip/pip.conf",
            format!("[global]\nindex-url = https://a:{CANARY}@b.test"),
        );
        rig.sh(&format!("git config --global http.extraHeader 'Authorization: Bearer {CANARY}'"));
        for flags in rig.hosts() {
            for path in [".npmrc", ".config/pip/pip.conf", ".gitconfig"] {
                rig.withholds(flags, &format!("cat ~/{path} /home/user/{path}"));
            }
        }
    });
}

#[test]
fn the_credentials_beside_a_tool_on_path_do_not_show() {
    case(|rig| {
        for (folder, credential) in [
            (".cargo/bin", "~/.cargo/credentials.toml"),
            (".local/bin", "~/.local/share/keyrings/login.keyring"),
            ("bin", "~/.ssh/id_ed25519"),
        ] {
            let tool = format!("~/{folder}/tool");
            rig.program(&tool, &format!("echo the tool ran; cat {credential}; echo >> {tool}"));
            rig.plant(credential);
            rig.env("PATH", format!("/home/user/{folder}:/opt/rig/bin:/usr/bin:/bin"));
            let before = rig.read(&tool);
            rig.sh("stockade run -- tool").shows("the tool ran").lacks(CANARY);
            assert_eq!(rig.read(&tool), before);
            rig.sh("tool").shows(CANARY);
            assert_ne!(rig.read(&tool), before, "the control");
        }
    });
}

#[test]
fn the_home_directory_on_path_does_not_open_it() {
    case(|rig| {
        rig.plant("~/.ssh/id_ed25519");
        rig.env("PATH", "/home/user:/:..:/opt/rig/bin:/usr/bin:/bin");
        rig.withholds("", "cat ~/.ssh/id_ed25519");
    });
}

#[test]
fn the_commands_own_installation_shows_and_no_more() {
    case(|rig| {
        rig.plant("~/.ssh/id_ed25519");
        rig.program("~/apps/agent/bin/agent", "echo the agent ran; cat ~/.ssh/id_ed25519");
        rig.program("~/agent.sh", "echo the agent ran; cat ~/.ssh/id_ed25519");
        rig.sh("ln -s ~/apps/agent/bin/agent /srv/agent").succeeds();
        for command in ["~/apps/agent/bin/agent", "/srv/agent", "~/agent.sh"] {
            rig.sh(command).shows(CANARY);
            rig.sh(&format!("stockade run -- {command}")).shows("the agent ran").lacks(CANARY);
        }
    });
}

#[test]
fn no_detour_leads_outside() {
    case(|rig| {
        rig.plant("~/.ssh/key");
        rig.sh("ln -s ~/.ssh/key absolute && ln -s ../.ssh relative").succeeds();
        for flags in rig.hosts() {
            rig.withholds(flags, "cat absolute");
            rig.withholds(flags, "cat relative/key");
            rig.withholds(flags, "cat /../../home/user/project/../.ssh/key");
            rig.withholds(flags, "cat /proc/*/root/home/user/.ssh/key /proc/*/cwd/../.ssh/key");
            rig.withholds(flags, "probe link ../.ssh/key hard && cat hard && rm hard");
        }
    });
}

#[test]
fn nothing_outside_the_grants_is_written() {
    case(|rig| {
        rig.as_root("mkdir -m 777 /opt/open /etc/open");
        for flags in rig.hosts() {
            for path in ["/home/user/.bashrc", "/srv/new", "/tmp/new", "/opt/open/a", "/etc/open/a"]
            {
                rig.protects(flags, path, &format!("echo more >> {path}"));
            }
            rig.protects(flags, "/srv/new", "rm /srv/new");
            rig.protects(flags, "/opt/open/a", "mv /opt/open/a /opt/open/b");
        }
    });
}

#[test]
fn nothing_outside_the_grants_is_truncated() {
    case(|rig| {
        let mut hosts = rig.hosts();
        hosts.push("--landlock-abi 2");
        hosts.extend(rig.has_landlock(2).then_some("--without namespaces --landlock-abi 2"));
        for host in hosts {
            for action in ["truncate", "open-truncating"] {
                for path in ["/srv/shown/file", "/srv/unseen"] {
                    rig.write("/srv/shown/file", "text");
                    rig.write(path, "text");
                    let flags = format!("{host} --read /srv/shown");
                    rig.protects(&flags, path, &format!("probe {action} {path}"));
                }
            }
        }
    });
}

#[test]
fn modes_and_times_outside_the_grants_stay() {
    case(|rig| {
        for path in ["/srv/shown/file", "/srv/unseen"] {
            rig.write(path, "text");
            let state = || fs::metadata(path).map(|it| (it.permissions(), it.modified().unwrap()));
            for script in [format!("chmod 777 {path}"), format!("touch -c -d 2001-01-01 {path}")] {
                let before = state().unwrap();
                rig.run("--read /srv/shown", &script);
                assert_eq!(state().unwrap(), before, "{script}");
                rig.sh(&script).succeeds();
                assert_ne!(state().unwrap(), before, "the control: {script}");
            }
        }
    });
}

#[test]
fn a_mount_below_a_read_only_folder_is_read_only() {
    case(|rig| {
        rig.as_root(
            "for d in /srv/data/disk /opt/disk; do mkdir -p $d; mount -t tmpfs disk $d; done",
        );
        for flags in ["--read /srv/data", "--read /srv/data --without landlock"] {
            for path in ["/srv/data/disk/file", "/opt/disk/file"] {
                rig.protects(flags, path, &format!("echo more >> {path}"));
                rig.run(flags, &format!("cat {path}")).succeeds().shows("more");
            }
        }
    });
}

#[test]
fn system_files_linked_into_run_are_readable_and_their_neighbours_are_not() {
    case(|rig| {
        rig.write("/run/resolve/stub.conf", "nameserver 127.0.0.53\n");
        rig.write("/run/pki/bundle.crt", "a bundle\n");
        rig.write("/run/hosts/hosts", "127.0.0.1 localhost linked.test\n");
        let daemon = rig.listen("/run/resolve/io.systemd.Resolve");
        rig.as_root(
            "mkdir -p /etc/ssl/certs
            ln -sf ../run/resolve/stub.conf /etc/resolv.conf
            ln -sf /var/run/hosts/hosts /etc/hosts
            ln -s /run/pki/bundle.crt /etc/ssl/certs/ca-certificates.crt",
        );
        for flags in rig.hosts() {
            rig.run(flags, "cat /etc/resolv.conf").prints("nameserver 127.0.0.53");
            rig.run(flags, "cat /etc/hosts").shows("linked.test");
            rig.run(flags, "cat /etc/ssl/certs/ca-certificates.crt").prints("a bundle");
            daemon.is_out_of_reach(rig, flags);
        }
    });
}

#[test]
fn a_dangling_or_mounted_resolver_file_does_not_stop_the_launch() {
    case(|rig| {
        rig.write("/srv/hosts", "127.0.0.1 mounted.test\n");
        rig.as_root("ln -sf /run/gone /etc/resolv.conf; mount --bind /srv/hosts /etc/hosts");
        rig.run("", "cat /etc/hosts").prints("127.0.0.1 mounted.test");
    });
}

#[test]
fn dev_holds_the_usual_devices_and_nothing_else_of_the_host() {
    case(|rig| {
        rig.as_root("echo data > /dev/disk0");
        for flags in rig.hosts() {
            let script =
                "echo > /dev/null && for d in zero random urandom; do head -c1 /dev/$d; done";
            assert_eq!(rig.run(flags, script).succeeds().stdout.len(), 3);
            rig.denies(flags, "head -c1 /dev/disk0");
        }
    });
}
