//! The control socket: no sandbox reaches it, and no message harms it.

use std::os::fd::OwnedFd;
use std::{fs, thread};

use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketType};
use serde_json::Value;

use crate::fixture::{LANDLOCK_ONLY, Rig, case};

const STATE: &str = "/home/user/.local/state";

/// The paths of the socket of the sandbox `it`, and of its key.
fn address(rig: &Rig) -> [String; 2] {
    let record: Value = rig.read(&format!("{STATE}/stockade/sandboxes/v1/it")).parse().unwrap();
    ["socket", "key"]
        .map(|name| format!("/proc/{}/fd/{}", record["address"]["pid"], record["address"][name]))
}

#[test]
fn no_sandbox_reaches_a_control_socket() {
    case(|rig| {
        if !rig.has("python3") || !rig.has_landlock(2) {
            return;
        }
        let connect = "import socket, sys; socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET).connect(sys.argv[1])";
        // A copy of the record stands for a state folder that a sandbox can read.
        let client = "install -D record state/stockade/sandboxes/v1/it && XDG_STATE_HOME=$PWD/state stockade exec it -- touch reached";
        let hosts = [
            "",
            "--without proc",
            "--without proc,landlock",
            "--without proc --landlock-abi 2",
            LANDLOCK_ONLY,
        ];
        let old = format!("{LANDLOCK_ONLY} --landlock-abi 2");
        let older = format!("{LANDLOCK_ONLY},seccomp --landlock-abi 1 --waive env,files,syscalls");
        for host in hosts.into_iter().chain([&*old, &*older]) {
            for grant in ["--read /", "--write ~", "--write /"] {
                let flags = format!("{host} {grant} --waive sockets");
                let sandbox = rig.start(&format!("--name it {flags}"));
                let [socket, key] = address(rig);
                rig.sh(&format!("cp {STATE}/stockade/sandboxes/v1/it record")).succeeds();
                let attempts = format!(
                    "python3 -Sc '{connect}' {socket} && echo =socket; cat {key} >/dev/null && echo =key; {client} && echo =exec"
                );
                for outcome in [sandbox.exec("", &attempts), rig.run(&flags, &attempts)] {
                    assert_eq!(outcome.fails().stdout(), "", "{flags}");
                }
                assert!(!rig.exists("reached"));
                rig.sh(&format!("{attempts}; rm reached")).prints("=socket\n=key\n=exec");
            }
        }
    });
}

#[test]
fn the_socket_has_no_file_and_the_supervisor_leaves_no_core() {
    case(|rig| {
        let sandbox = rig.start("");
        rig.sh("find /home /run /tmp /var /dev/shm -type s 2>/dev/null; :").prints("");
        rig.sh(&format!("grep 'core file size' /proc/{}/limits | tr -s ' '", sandbox.supervisor()))
            .shows("size 1 1 bytes");
    });
}

fn connect(path: &str) -> OwnedFd {
    let socket = net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
    net::connect(&socket, &SocketAddrUnix::new(path).unwrap()).unwrap();
    socket
}

/// Sends the packets, and returns all that comes back.
fn answer_to(path: &str, packets: &[Vec<u8>]) -> String {
    let (socket, mut answer, mut buffer) = (connect(path), Vec::new(), [0; 8192]);
    thread::scope(|scope| {
        scope.spawn(|| {
            packets
                .iter()
                .try_for_each(|own| net::send(&socket, own, SendFlags::NOSIGNAL).map(drop))
        });
        loop {
            match net::recv(&socket, &mut buffer, RecvFlags::empty()) {
                Ok((0, _)) => break,
                Ok((size, _)) => answer.extend(&buffer[..size]),
                Err(error) => assert_eq!(error, rustix::io::Errno::CONNRESET),
            }
        }
    });
    String::from_utf8_lossy(&answer).into()
}

#[test]
fn a_malformed_or_oversized_message_gets_an_error_and_harms_nothing() {
    case(|rig| {
        let sandbox = rig.start("--name it");
        let mut running = sandbox.spawn("", "exec probe report");
        running.expect("<ready>");
        let [socket, key] = address(rig);
        let piece = |bytes: &[u8]| [&[13, 0, 0, 0, 0], bytes].concat();
        let greeting = |version: u8, key: &[u8]| piece(&[&[version], key].concat());
        let (key, stop) = (fs::read(key).unwrap(), piece(&[1]));
        let endless = [vec![greeting(3, &key)], vec![piece(&[0; 8187]); 1100]].concat();
        let _silent = connect(&socket);
        for (packets, error) in [
            (vec![b"GET / HTTP/1.1\r\n\r\n".to_vec()], "malformed"),
            (vec![vec![17]], "malformed"),
            (vec![vec![17, 0, 0, 0, 0]], "malformed"),
            (vec![vec![13; 100_000]], "too long"),
            (vec![piece(&[1; 100])], "over its limit"),
            (vec![greeting(3, &[0; 16]), stop.clone()], "key"),
            (vec![greeting(1, &key), stop.clone()], "another release"),
            (vec![greeting(3, &key), piece(&[0, 255, 255, 255, 255, 15])], "malformed"),
            (vec![greeting(3, &key), piece(&[1, 1])], "malformed"),
            (vec![greeting(3, &key), piece(&[0; 11])], "no command"),
            (endless, "over its limit"),
        ] {
            let answer = answer_to(&socket, &packets);
            assert!(answer.contains(error), "{error}: {answer:?}");
            sandbox.exec("", "echo alive").prints("alive");
        }
        running.send("still\n");
        running.expect("<still>");

        // The control: these are the real messages, and a silent client keeps nothing waiting.
        let supervisor = format!("/proc/{}/status", sandbox.supervisor());
        answer_to(&socket, &[greeting(3, &key), stop]);
        assert!(rig.sandboxes().is_empty());
        crate::fixture::wait_until("the supervisor ends", || !rig.exists(&supervisor));
    });
}
