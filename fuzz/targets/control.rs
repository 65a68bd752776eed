//! Packets for a control socket: no panic and no hang, and no request without the whole key.

#![no_main]

use rustix::net::{AddressFamily, SendFlags, SocketFlags, SocketType, send, socketpair};

/// A piece of a value, with the protocol's version and the key that the target expects.
const GREETING: [u8; 22] = [13, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (client, server) =
        socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::empty(), None).unwrap();
    let packets: Vec<&[u8]> = bytes.split(|byte| *byte == b'\n').collect();
    for packet in &packets {
        send(&client, packet, SendFlags::DONTWAIT).ok();
    }
    drop(client);
    if supervisor::control::fuzz(server) {
        assert!(packets[0][0] == GREETING[0] && packets[0].ends_with(&GREETING[6..]));
    }
});
