//! Hosts and ports that are granted while the sandbox runs.

use super::{CURL, online};
use crate::asking::asks;
use crate::fixture::{case, wait_until};

#[test]
fn a_refused_host_is_listed_and_reached_once_it_is_granted() {
    online(|rig| {
        let sandbox = rig.start("--allow-host other.test --deny-host no.ok.test");
        let fetch = |url: &str| sandbox.exec("", &format!("{CURL} {url}"));
        fetch("https://ok.test").fails();
        rig.sh("echo a | stockade allow")
            .shows("was refused")
            .shows("granted --allow-host ok.test");
        fetch("https://ok.test").prints("hello");
        fetch("a.ok.test:8080").fails();
        rig.sh("stockade allow --allow-host a.ok.test:8080").succeeds();
        for url in ["a.ok.test:8080", "https://other.test"] {
            fetch(url).prints("hello");
        }
        rig.sh("stockade allow --allow-host no.ok.test").exits(125).says(&["deny rule"]);
        for url in ["https://no.ok.test", "https://notok.test", "ok.test:8080"] {
            fetch(url).fails();
        }
        sandbox.stop().succeeds();
        rig.run("--net allow", &format!("{CURL} https://ok.test")).prints("hello");
    });
}

#[test]
fn a_port_is_granted_with_or_without_a_gateway() {
    case(|rig| {
        let listener = rig.listen(":5432");
        let connect = "probe connect :5432";
        for flags in ["--net none", "--net allow"] {
            let job = asks(
                rig,
                flags,
                &format!("! {connect} && stockade ask --host-port 5432 && {connect}"),
            );
            rig.sh("stockade allow box --host-port 5432").succeeds();
            job.wait().succeeds();
            wait_until("the connection", || listener.connections() == 1);
        }
    });
}

#[test]
fn a_list_with_a_denied_host_is_not_granted_in_part() {
    case(|rig| {
        let sandbox = rig.start("--net allow --deny-host uploads.github.com");
        rig.sh("stockade allow --allow-host @github").fails().says(&["deny rule"]);
        sandbox.exec("", "getent hosts api.github.com").fails();
        rig.sh("stockade allow --allow-host api.github.com").succeeds();
        sandbox.exec("", "getent hosts api.github.com").succeeds();
    });
}
