//! The gateway and its broker, against an internet made up in the rig's own network namespace.

mod broker;
mod clients;
mod egress;
mod events;
mod forge;
mod late;
mod load;
mod ports;
mod requests;

use std::fs;

use crate::fixture::{Caller, Rig, case_as};

/// Public by its number, and on the rig's loopback.
const PUBLIC: &str = "203.0.113.9";
const NAMES: &str = "ok.test a.ok.test no.ok.test notok.test other.test api.anthropic.test github.com api.github.com";
const CURL: &str = "curl -fsS -m 10";

/// Runs `body` as an ordinary user, with the servers of `internet.py`.
fn online(body: impl FnOnce(&mut Rig)) {
    online_as(&[Caller::User], body);
}

fn online_as(callers: &[Caller], body: impl FnOnce(&mut Rig)) {
    case_as(callers, |rig| {
        if !["curl", "ip", "openssl", "python3"].iter().all(|program| rig.has(program)) {
            return;
        }
        let names = NAMES.replace(' ', ",DNS:");
        rig.as_root(&format!(
            "ip address add {PUBLIC}/32 dev lo
            echo 0 > /proc/sys/net/ipv4/ip_unprivileged_port_start
            printf '{PUBLIC} {NAMES}\\n127.0.0.1 private.ok.test\\n' >> /etc/hosts
            cd /srv
            new() {{
                name=$1; shift
                openssl req -config /dev/null -x509 -nodes -subj /CN=$name -out $name.pem \
                    -newkey ec -pkeyopt ec_paramgen_curve:P-256 -keyout $name.key \"$@\"
            }}
            new ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign
            new site -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:{names},DNS:far.test
            new stranger -addext subjectAltName=DNS:{names}
            chmod 644 *.key
            mkdir -p /etc/ssl/certs; cp ca.pem /etc/ssl/certs/ca-certificates.crt"
        ));
        for name in ["SSL_CERT_FILE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO"] {
            rig.env(name, "/etc/ssl/certs/ca-certificates.crt");
        }
        rig.write("/srv/internet.py", include_str!("internet.py"));
        rig.write("/srv/forge.py", include_str!("forge.py"));
        let mut servers = rig.spawn("ulimit -n $(ulimit -Hn); exec python3 /srv/internet.py");
        servers.expect("ready");
        body(rig);
    });
}

/// What has reached the servers since the last call.
fn arrivals() -> String {
    let log = fs::read_to_string("/srv/log").unwrap_or_default();
    fs::write("/srv/log", "").unwrap();
    log
}

/// `script` fails inside and reaches no server; outside, it succeeds.
#[track_caller]
fn blocks(rig: &Rig, flags: &str, script: &str) -> crate::fixture::Outcome {
    arrivals();
    let outcome = rig.run(flags, script);
    outcome.fails();
    assert_eq!(arrivals(), "", "{script}");
    rig.sh(script).succeeds();
    outcome
}
