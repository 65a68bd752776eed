//! `--host-port`, `--publish`, and the sandbox's own loopback.

use super::{CURL, blocks, online};
use crate::fixture::wait_until;

const MODES: [&str; 2] = ["--net none", "--allow-host ok.test"];

#[test]
fn a_host_port_is_the_only_one_in_reach() {
    online(|rig| {
        for mode in MODES {
            let flags = format!("{mode} --host-port 8080");
            for name in ["localhost", "127.0.0.1"] {
                rig.run(&flags, &format!("{CURL} {name}:8080")).prints("hello").is_quiet();
            }
            blocks(rig, &flags, &format!("{CURL} localhost:3128"));
            blocks(rig, &flags, &format!("{CURL} localhost:80"));
            blocks(rig, mode, &format!("{CURL} localhost:8080"));
        }
    });
}

#[test]
fn a_published_port_is_reached_from_the_hosts_loopback_only() {
    online(|rig| {
        let serve = |flags: &str| {
            let server = "python3 -u -m http.server 3000";
            let mut job = rig.spawn(&format!("exec stockade run {flags} -- {server}"));
            job.expect("Serving");
            job
        };
        let fetch = |name: &str| rig.sh(&format!("{CURL} {name}:3000/README.md"));
        for mode in MODES {
            let unpublished = serve(mode);
            fetch("localhost").fails();
            drop(unpublished);

            let flags = format!("{mode} --publish 3000");
            let published = serve(&flags);
            fetch("localhost").prints("A project");
            fetch("ok.test").fails();
            rig.refuses(&flags, &["cannot publish port 3000"]);
            drop(published);
            wait_until("the port is closed", || !fetch("localhost").status.success());
        }
        let _shared = serve("--net host");
        fetch("ok.test").prints("A project");
    });
}

#[test]
fn the_sandbox_has_its_own_loopback() {
    online(|rig| {
        rig.write(
            "own.py",
            "import socket
server = socket.create_server(('127.0.0.1', 8080))
socket.create_connection(('localhost', 8080)).send(b'own')
print(server.accept()[0].recv(9).decode())",
        );
        for flags in ["--allow-host '*'", "--allow-host ok.test:8080"] {
            rig.run(flags, "python3 own.py").prints("own").is_quiet();
        }
    });
}
