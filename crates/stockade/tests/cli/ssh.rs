//! `--ssh-agent`, and programs that care who owns a file.

use crate::fixture::{CANARY, Caller, case, case_as, wait_until};

#[test]
fn ssh_starts_with_roots_files_among_its_settings() {
    case(|rig| {
        if !rig.has("ssh") {
            return;
        }
        rig.as_root(
            "mkdir -p /etc/ssh/ssh_config.d; cd /etc/ssh
            echo 'Include /etc/ssh/ssh_config.d/*.conf' > ssh_config
            echo 'Port 2222' > ssh_config.d/port.conf
            echo 'User linked' > /etc/linked; ln -s /etc/linked ssh_config.d/user.conf",
        );
        for host in rig.hosts() {
            rig.run(host, "ssh -G host.test").succeeds().shows("port 2222").shows("user linked");
        }
    });
}

#[test]
fn the_user_has_a_name_even_without_a_line_in_passwd() {
    case_as(&[Caller::User], |rig| {
        rig.hosts().into_iter().for_each(|host| _ = rig.run(host, "id -un").prints("user"));
        rig.as_root("sed -i /^user:/d /etc/passwd /etc/group");
        rig.env("USER", "ada").run("", "id -un; id -gn").prints("ada\nada");
    });
}

#[test]
fn tar_unpacks_another_owners_files() {
    case(|rig| {
        rig.sh("tar -cf a.tar --owner=77 --group=77 README.md").succeeds();
        for host in rig.hosts() {
            rig.run(host, "rm README.md && tar -xf a.tar && cat README.md").prints("A project");
        }
    });
}

#[test]
fn ssh_agent_gives_the_agent_and_settings_and_never_keys() {
    case(|rig| {
        if !rig.has("ssh-agent") {
            return;
        }
        rig.refuses("--ssh-agent", &["SSH_AUTH_SOCK", "ssh-agent"]);
        // The installed one is setgid, which a rig with one uid cannot run.
        let _agent =
            rig.spawn("cp $(command -v ssh-agent) /srv; exec /srv/ssh-agent -Da /tmp/agent");
        wait_until("the agent listens", || rig.exists("/tmp/agent"));
        rig.env("SSH_AUTH_SOCK", "/tmp/agent");
        rig.write("~/.ssh/known_hosts", "forge.test ssh-ed25519 AAAA\n");
        rig.write("~/.ssh/config", "Include conf.d/*\nControlPath ~/.ssh/master\n");
        let settings = format!("Host forge\n  HostName forge.test\n  SetEnv API_TOKEN={CANARY}\n");
        rig.write("~/.ssh/conf.d/forge", settings);
        rig.sh("ssh-keygen -qt ed25519 -N '' -C mine -f ~/.ssh/id && ssh-add ~/.ssh/id").succeeds();

        rig.denies("", "SSH_AUTH_SOCK=/tmp/agent ssh-add -l");
        for flags in ["--ssh-agent", "--ssh-agent --without landlock"] {
            rig.run(flags, "ssh-add -l").succeeds().shows("mine");
            let outcome = rig.run(flags, "ssh -G forge");
            outcome.shows("hostname forge.test").lacks("controlpath").lacks(CANARY);
            rig.run(flags, "cat ~/.ssh/known_hosts ~/.ssh/id.pub").succeeds().shows("forge.test");
            rig.denies(flags, "cat ~/.ssh/id");
        }
        if rig.has_landlock(2) {
            let flags = "--ssh-agent --without namespaces --waive sockets";
            rig.run(flags, "ssh-add -l").succeeds().shows("mine");
            rig.denies(flags, "cat /home/user/.ssh/id");
        }
    });
}
