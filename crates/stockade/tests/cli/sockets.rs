//! The host's daemons and network.

use std::os::unix::net::UnixDatagram;

use crate::fixture::{LANDLOCK_ONLY, Rig, case, wait_until};

fn well_known_sockets(rig: &Rig) -> Vec<String> {
    let runtime = ["bus", "docker.sock", "podman/podman.sock", "gnupg/S.gpg-agent"];
    let system = ["docker.sock", "podman/podman.sock", "containerd/containerd.sock"];
    let mut paths = Vec::from(runtime.map(|name| format!("/run/user/{}/{name}", rig.uid)));
    paths.extend(system.map(|name| format!("/run/{name}")));
    paths.push("~/.docker/desktop/docker.sock".into());
    paths
}

#[test]
fn no_socket_outside_the_grants_is_reached() {
    case(|rig| {
        let mut paths = well_known_sockets(rig);
        paths.push(format!("/tmp/tmux-{}/default", rig.uid));
        paths.extend(["/srv/any.sock", "/var/tmp/a", "/dev/shm/a", "~/a.sock"].map(String::from));
        let hosts = rig.hosts();
        for path in paths {
            let listener = rig.listen(&path);
            hosts.iter().for_each(|flags| listener.is_out_of_reach(rig, flags));
        }
    });
}

#[test]
fn runtime_and_container_sockets_stay_hidden_under_a_wide_grant() {
    case(|rig| {
        for path in well_known_sockets(rig) {
            let listener = rig.listen(&path);
            for grant in ["--read /", "--read /run --read ~", "--write /run"] {
                // Without Landlock, which from ABI 9 would cover for a missing mount.
                listener.is_out_of_reach(rig, &format!("{grant} --without landlock"));
            }
            listener.is_out_of_reach(rig, "--read /");
        }
        rig.listen("/var/run/crio/crio.sock")
            .is_out_of_reach(rig, "--read /var --read /run --without landlock");
        rig.plant(&format!("/run/user/{}/containers/auth.json", rig.uid));
        rig.withholds("--read /", "cat $XDG_RUNTIME_DIR/containers/auth.json");
    });
}

#[test]
fn a_link_in_the_workspace_does_not_lead_to_a_socket() {
    case(|rig| {
        let _docker = rig.listen("/run/docker.sock");
        rig.sh("ln -s /run/docker.sock link").succeeds();
        for flags in rig.hosts() {
            rig.denies(flags, "probe connect link");
            rig.denies(flags, "probe connect /proc/$PPID/root/run/docker.sock");
        }
    });
}

#[test]
fn no_datagram_reaches_a_socket_outside() {
    case(|rig| {
        let socket = UnixDatagram::bind("/run/journal.sock").unwrap();
        socket.set_nonblocking(true).unwrap();
        let old_kernel = rig.has_landlock(2).then_some("--without namespaces --landlock-abi 2");
        for flags in rig.hosts().into_iter().chain(old_kernel) {
            for action in ["send", "send-from-pair"] {
                rig.denies(flags, &format!("probe {action} /run/journal.sock"));
                assert_eq!(std::iter::from_fn(|| socket.recv(&mut [0]).ok()).count(), 1);
            }
        }
    });
}

#[test]
fn socket_shows_one_socket_and_not_its_neighbours() {
    case(|rig| {
        let granted = rig.listen("/run/docker.sock");
        let bus = rig.listen(&format!("/run/user/{}/bus", rig.uid));
        let neighbour = rig.listen(&format!("/run/user/{}/other", rig.uid));
        for host in ["", "--without landlock", "--read /", "--net none"] {
            let flags = format!("{host} --socket /run/docker.sock --socket $XDG_RUNTIME_DIR/bus");
            granted.is_in_reach(rig, &flags);
            bus.is_in_reach(rig, &flags);
            neighbour.is_out_of_reach(rig, &flags);
        }
        rig.run("--socket /var/run/docker.sock", "probe connect /var/run/docker.sock").succeeds();
        rig.config("[profiles.docker]\nsockets = ['/run/docker.sock']");
        rig.run("-p docker", "probe connect /run/docker.sock").succeeds();
        assert_eq!(granted.connections(), 2);
    });
}

#[test]
fn a_grant_of_the_wrong_kind_is_refused() {
    case(|rig| {
        let _docker = rig.listen("/run/docker.sock");
        rig.refuses("--read /run/docker.sock", &["/run/docker.sock", "--socket"]);
        rig.refuses("--write /run/docker.sock", &["/run/docker.sock", "--socket"]);
        rig.refuses("--socket /run", &["/run"]);
        rig.refuses("--socket /run/absent.sock", &["/run/absent.sock"]);
    });
}

#[test]
fn from_abi_9_sockets_inside_the_grants_are_closed_too() {
    case(|rig| {
        if rig.has_landlock(9) {
            rig.listen("dev.sock").is_out_of_reach(rig, "");
            rig.listen("/srv/read/a.sock").is_out_of_reach(rig, "--read /srv/read");
            rig.listen("/srv/write/a.sock").is_out_of_reach(rig, "--write /srv/write");
            rig.listen("named.sock").is_in_reach(rig, "--socket named.sock");
            rig.listen("/srv/b.sock").is_in_reach(rig, "--without namespaces --socket /srv/b.sock");
        }
    });
}

#[test]
fn below_abi_9_landlock_alone_refuses_unix_sockets_until_waived() {
    case(|rig| {
        if rig.has_landlock(2) {
            let flags = "--without namespaces --landlock-abi 8";
            let listener = rig.listen("/run/docker.sock");
            listener.is_out_of_reach(rig, flags);
            rig.run(flags, "probe stream-pair").succeeds();
            listener.is_in_reach(rig, &format!("{flags} --waive sockets"));
        }
    });
}

#[test]
fn abstract_sockets_are_closed_from_abi_6() {
    case(|rig| {
        if rig.has_landlock(6) {
            let listener = rig.listen("@/tmp/.X11-unix/X0");
            for flags in ["", "--landlock-abi 6", LANDLOCK_ONLY] {
                listener.is_out_of_reach(rig, flags);
            }
        }
    });
}

#[test]
fn the_hosts_network_is_shared_by_default_without_a_warning() {
    case(|rig| {
        let listener = rig.listen(":8080");
        listener.is_in_reach(rig, "");
        listener.is_in_reach(rig, "--net host");
        rig.run("--net host", "true").is_quiet();
    });
}

#[test]
fn net_none_reaches_nothing_of_the_host() {
    case(|rig| {
        let listeners = [rig.listen(":8080"), rig.listen("@daemon")];
        let udp = std::net::UdpSocket::bind("127.0.0.1:5353").unwrap();
        udp.set_nonblocking(true).unwrap();
        for host in rig.hosts() {
            let flags = format!("{host} --net none");
            listeners.iter().for_each(|listener| listener.is_out_of_reach(rig, &flags));
            rig.run(&flags, "probe send :5353");
        }
        assert!(udp.recv(&mut [0]).is_err(), "a datagram left the sandbox");
        rig.sh("probe send :5353").succeeds();
        wait_until("the control arrives", || udp.recv(&mut [0]).is_ok());

        rig.config("[profiles.offline]\nnet.mode = 'none'");
        listeners[0].is_out_of_reach(rig, "-p offline");
    });
}

#[test]
fn net_none_has_a_loopback_of_its_own() {
    case(|rig| {
        let _taken_outside = rig.listen(":8080");
        rig.run("--net none", "probe connect-to-self :8080").succeeds().is_quiet();
    });
}
