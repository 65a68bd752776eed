//! Bad input, many connections, and the gateway's end.

use std::fs;

use rustix::process::Signal;

use super::{CURL, arrivals, online};
use crate::fixture::wait_until;

#[test]
fn malformed_dns_and_tls_and_idle_connections_stall_nothing() {
    online(|rig| {
        rig.write(
            "noise.py",
            r"import random, socket, subprocess, sys
random.seed(1)
header = b'\0\1\1\0\0\1\0\0\0\0\0\0'
query = header + b'\2ok\4test\0\0\1\0\1'
def damaged(message):
    return bytes(random.randrange(256) if random.random() < .1 else byte for byte in message)
packets = [query[:size] for size in range(len(query))] + [header + b'\xc0\x0c\0\1\0\1', bytes(9000)]
packets += [damaged(query) + random.randbytes(random.randrange(40)) for _ in range(3000)]
noisy, polite = (socket.socket(type=socket.SOCK_DGRAM) for _ in range(2))
for packet in packets:
    noisy.sendto(packet, ('127.0.0.1', 53))
    polite.sendto(query, ('127.0.0.1', 53)); polite.recv(512)

idle = []
for start in [b'', b'\x16\3\1\x40\0\1', b'\x16\3\1\0\4\1\0\0\0', b'GET / HTTP/1.0\r\n\r\n'] * 25:
    idle.append(socket.create_connection(('ok.test', 443)))
    idle[-1].send(start + random.randbytes(random.choice([0, 300])))
sys.exit(subprocess.call(sys.argv[1:]))",
        );
        rig.run("--allow-host ok.test", &format!("python3 noise.py {CURL} https://ok.test"))
            .prints("hello")
            .lacks("panicked");
    });
}

#[test]
fn a_thousand_connections_are_open_at_once() {
    online(|rig| {
        rig.write(
            "many.py",
            "import socket
all = [socket.create_connection(('ok.test', 7000)) for _ in range(1000)]
for number, one in enumerate(all): one.send(b'%d' % number)
print(sum(one.recv(9) == b'%d' % number for number, one in enumerate(all)))",
        );
        // The gateway needs two descriptors for each, which is more than the usual soft limit.
        rig.sh("ulimit -Sn 1024; stockade run --allow-host ok.test:7000 -- python3 many.py")
            .prints("1000");
    });
}

#[test]
fn a_large_download_is_intact_and_may_be_abandoned() {
    online(|rig| {
        let sum = rig.sh("head -c 20M /dev/urandom | tee /srv/large | cksum").stdout();
        let script = "curl -s ok.test/large | head -c1 >/dev/null; curl -s ok.test/large | cksum";
        rig.run("--allow-host ok.test", script).prints(sum.trim_end());
    });
}

#[test]
fn data_sent_just_before_exit_arrives() {
    online(|rig| {
        for size in [1, 5_000_000] {
            let script = format!("exec bash -c 'head -c {size} /dev/zero > /dev/tcp/ok.test/7001'");
            rig.run("--allow-host ok.test:7001", &script).succeeds();
            wait_until("the server has read it", || rig.read("/srv/log").ends_with("bytes\n"));
            assert_eq!(arrivals(), format!("sink {size} bytes\n"));
        }
    });
}

#[test]
fn the_network_closes_when_the_parent_is_killed() {
    online(|rig| {
        let script = "exec 3<>/dev/tcp/ok.test/7001; printf abc >&3; curl -s ok.test; sleep 600";
        let flags = "--allow-host ok.test:7001 --allow-host ok.test";
        let mut job = rig.spawn(&format!("exec stockade run {flags} -- bash -c '{script}'"));
        job.expect("hello");
        assert!(!arrivals().contains("sink"));
        job.signal(Signal::KILL);
        job.wait().dies_of(Signal::KILL);
        wait_until("the connection has ended", || {
            fs::read_to_string("/srv/log").unwrap().contains("sink 3 bytes")
        });
    });
}
