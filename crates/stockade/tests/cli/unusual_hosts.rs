//! Hosts with dead mounts, moving resolvers, directory services and the like.

use crate::fixture::{CANARY, Caller, case, case_as, wait_until};

#[test]
fn a_dead_mount_on_an_optional_path_stops_no_launch() {
    case(|rig| {
        // Once that process has gone, every look-up there fails with ESRCH.
        rig.as_root("sleep 100 & mkdir /srv/dead; mount --bind /proc/$! /srv/dead; kill $!; wait");
        rig.sh("ls /srv/dead/bin 2>&1").shows("No such process");
        rig.program("~/bin/tool", "echo works");
        rig.sh("ln -s /srv/dead/other ~/bin/other; ln -s /srv/dead/own ~/.pyenv").succeeds();
        for name in [
            "CPATH",
            "SSL_CERT_FILE",
            "CARGO_HOME",
            "JAVA_HOME",
            "TMPDIR",
            "VIRTUAL_ENV",
            "PIP_CONFIG_FILE",
            "GOPATH",
        ] {
            rig.env(name, "/srv/dead/own");
        }
        for host in rig.hosts() {
            let path = "PATH=/srv/dead/bin:/home/user/bin:/usr/bin:/bin";
            rig.sh(&format!("{path} /opt/rig/bin/stockade run --caches {host} -- tool"))
                .prints("works");
        }
        rig.sh("/opt/rig/bin/stockade run --read /srv/dead/own -- true").exits(125);
    });
}

#[test]
fn a_new_resolv_conf_arrives_and_the_resolvers_socket_does_not() {
    case(|rig| {
        let file = "/run/systemd/resolve/stub-resolv.conf";
        rig.as_root(&format!(
            "mkdir -pm 777 /run/systemd/resolve; echo old >{file}; ln -sf {file} /etc/resolv.conf"
        ));
        rig.listen("/run/systemd/resolve/io.systemd.Resolve")
            .is_out_of_reach(rig, "--without landlock");
        let mut job = rig.spawn(
            "exec stockade run -- sh -c 'cat /etc/resolv.conf; read line; cat /etc/resolv.conf'",
        );
        job.expect("old");
        rig.as_root(&format!("echo new >{file}.new; mv {file}.new {file}"));
        job.send("\n");
        job.wait().prints("old\nnew");
    });
}

#[test]
fn a_directory_services_user_keeps_name_shell_and_group() {
    case_as(&[Caller::User], |rig| {
        rig.as_root("sed -i /:4321:/d /etc/passwd /etc/group; printf 'passwd: files\\ngroup: files\\n' >/etc/nsswitch.conf");
        rig.env("USER", "ada").env("SHELL", "/bin/bash");
        let show = "grep -h :4321: /etc/passwd /etc/group";
        rig.run("", show).prints("ada:x:4321:4321::/home/user:/bin/bash\nada:x:4321:");

        let lines = "[ $1 = passwd ] && echo 'ada:hash:4321:4321:Ada:/home/user:/bin/zsh' || echo 'staff:*:4321:'";
        rig.program("/srv/getent", lines);
        rig.as_root(
            "mount --bind /srv/getent /usr/bin/getent; sed -i 's/$/ sss/' /etc/nsswitch.conf",
        );
        rig.run("", show).prints("ada:x:4321:4321:Ada:/home/user:/bin/zsh\nstaff:x:4321:");
    });
}

#[test]
fn launches_that_share_a_home_differ_in_their_pids() {
    case(|rig| {
        let script = "echo $$ >>~/pids; read line";
        let jobs = [(); 2].map(|()| rig.spawn(&format!("exec stockade run -- sh -c '{script}'")));
        let pids = || rig.run("", "sort -u ~/pids").stdout();
        wait_until("both have written", || rig.run("", "cat ~/pids").stdout().lines().count() == 2);
        assert_eq!(pids().lines().count(), 2);
        drop(jobs);
    });
}

#[test]
fn the_machines_own_name_resolves_without_a_network() {
    case(|rig| {
        rig.as_root("echo '127.0.0.1 localhost' >/etc/hosts");
        let look_up = "getent hosts $(uname -n)";
        rig.sh(look_up).fails();
        rig.run("--net none", look_up).shows("127.0.1.1");
    });
}

#[test]
fn under_landlock_alone_terminals_and_the_names_of_parents_can_be_opened() {
    case(|rig| {
        let Some(host) = rig.hosts().into_iter().find(|host| host.contains("namespaces")) else {
            return;
        };
        let open = "python3 -c 'import os; os.openpty()'";
        rig.denies(host, open);
        rig.run(&format!("{host} --write /dev/pts"), open).succeeds();

        rig.plant("~/private");
        rig.denies(host, "ls ..");
        rig.run(&format!("{host} --share names"), "ls ..; cat ../private")
            .shows("private")
            .lacks(CANARY);
    });
}
