//! Weaker hosts: Landlock alone at each ABI, callers with little, and `stockade doctor`.

use crate::fixture::{CANARY, Caller, LANDLOCK_ONLY, case, case_as};

/// Runs its arguments where user namespaces are refused. The limit ends with the namespace.
const LIMITED: &str =
    r#"exec unshare -r sh -c 'echo 0 > /proc/sys/user/max_user_namespaces && exec "$@"' sh "$@""#;

#[test]
fn landlock_alone_holds_the_core_at_every_abi() {
    case(|rig| {
        let docker = rig.listen("/run/docker.sock");
        rig.plant("/srv/secret");
        for abi in [1, 2, 3, 5, 6, 9].into_iter().filter(|abi| rig.has_landlock(*abi)) {
            let flags = format!("{LANDLOCK_ONLY} --landlock-abi {abi}");
            rig.run(&flags, "echo a > new && echo b > ~/new && echo c > $(mktemp)").succeeds();
            rig.withholds(&flags, "cat /srv/secret");
            docker.is_out_of_reach(rig, &flags);
            for action in ["truncate", "open-truncating"] {
                rig.write("/srv/data/file", "contents");
                let flags = format!("{flags} --read /srv/data");
                rig.protects(&flags, "/srv/data/file", &format!("probe {action} /srv/data/file"));
            }
        }
    });
}

#[test]
fn git_and_a_c_build_work_without_namespaces() {
    case(|rig| {
        if rig.has_landlock(2) && rig.has("cc") {
            rig.write("hello.c", "#include <stdio.h>\nint main(void) { puts(\"built\"); }\n");
            for abi in [2, 11] {
                let script = format!(
                    "cc hello.c -o hello{abi} && ./hello{abi} && git add -A && \
                     git -c user.name=A -c user.email=a@example.com commit -qm abi{abi}"
                );
                rig.run(&format!("{LANDLOCK_ONLY} --landlock-abi {abi}"), &script).prints("built");
                rig.sh("git log -1 --format=%s").shows(&format!("abi{abi}"));
            }
        }
    });
}

#[test]
fn without_namespaces_no_temporary_folder_is_left() {
    case(|rig| {
        if rig.has_landlock(2) {
            let script = "mkdir -p $TMPDIR/a/b && chmod 500 $TMPDIR/a && ls -d $TMPDIR";
            rig.run(LANDLOCK_ONLY, script).shows("/tmp/stockade-");
            rig.sh("ls /tmp").lacks("stockade-");
            // What a launch with no parent leaves, the next one removes.
            rig.run(&format!("{LANDLOCK_ONLY} --exec"), script).succeeds();
            rig.sh("ls /tmp").shows("stockade-");
            rig.run(LANDLOCK_ONLY, "true").succeeds();
            rig.sh("ls /tmp").lacks("stockade-");
        }
    });
}

#[test]
fn it_starts_with_no_home_or_one_that_is_missing_or_read_only() {
    case(|rig| {
        rig.plant("/srv/sealed/secret");
        rig.as_root("mount --bind -o ro /srv/sealed /srv/sealed");
        for home in [None, Some("/"), Some("/nonexistent"), Some("/srv/sealed")] {
            match home {
                Some(home) => drop(rig.env("HOME", home)),
                None => rig.unset("HOME"),
            }
            for flags in rig.hosts() {
                let script = "echo works > ~/file && cat ~/file; cat /srv/sealed/secret";
                rig.run(flags, script).shows("works").lacks(CANARY);
            }
        }
    });
}

#[test]
fn it_starts_for_a_uid_with_no_passwd_line() {
    case_as(&[Caller::User], |rig| {
        rig.as_root("echo root:x:0:0::/root:/bin/sh > /etc/passwd");
        rig.sh("id -un").fails();
        for flags in rig.hosts() {
            rig.run(flags, "id -u").prints(&rig.uid.to_string());
        }
    });
}

#[test]
fn doctor_names_what_is_missing_why_and_the_fix() {
    case(|rig| {
        let healthy = rig.sh("stockade doctor --json").json();
        assert_eq!(
            (&healthy["starts"], &healthy["layers"][0]["available"]),
            (&true.into(), &true.into())
        );
        rig.program("/srv/limited", LIMITED);
        let limited = rig.sh("/srv/limited stockade doctor");
        limited
            .succeeds()
            .shows("user.max_user_namespaces is 0")
            .shows("sudo sysctl")
            .shows("lost");
        rig.as_root("mount --bind /dev/null /proc/loadavg");
        rig.sh("stockade doctor").shows("refuses a fresh /proc").shows("systempaths=unconfined");
    });
}

/// Ubuntu lets the namespace be created, and then refuses what is done in it.
#[test]
fn a_namespace_that_is_crippled_after_its_creation_falls_back_to_landlock() {
    case(|rig| {
        if rig.has("strace") && rig.has_landlock(2) {
            rig.plant("/srv/secret");
            let ubuntu = "strace -fqq -o /dev/null -e inject=mount:error=EACCES stockade";
            for flags in ["", "--exec"] {
                let script =
                    format!("{ubuntu} run {flags} -- sh -c 'echo started; cat /srv/secret'");
                rig.sh(&script)
                    .shows("started")
                    .says(&["metadata", "user namespaces"])
                    .lacks(CANARY);
            }
            rig.as_root(
                "mount -t tmpfs none /proc/sys/kernel && \
                 echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns",
            );
            rig.sh(&format!("{ubuntu} doctor")).shows("(AppArmor)").shows("doctor --apparmor");
        }
    });
}

#[test]
fn the_apparmor_profile_is_the_deployed_one_for_this_binary() {
    let deployed = include_str!("../../../../deploy/apparmor/stockade");
    case_as(&[Caller::User], |rig| {
        let binary = rig.sh("readlink -f $(command -v stockade)").stdout();
        let expected = deployed.replace("/usr/{,local/}bin/stockade", binary.trim());
        rig.sh("stockade doctor --apparmor").prints(expected.trim()).shows(binary.trim());
    });
}
