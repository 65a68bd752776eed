//! Which addresses a name may lead to.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// Any rule reaches it.
    Public,
    /// Only a rule with the exact name does: anybody can point a name of their own here.
    Private,
    /// None does. Clouds hand out their credentials here.
    Forbidden,
}

/// Metadata services that are not link-local: Alibaba's, Azure's, and AWS's and Google's on IPv6.
const METADATA: &[IpAddr] = &[
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// Whether a wildcard rule reaches `address`.
#[doc(hidden)]
pub fn is_public(address: IpAddr) -> bool {
    scope(address) == Scope::Public
}

pub(crate) fn scope(address: IpAddr) -> Scope {
    let embedded = |high: u16, low: u16| {
        scope(Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into())
    };
    match address {
        _ if METADATA.contains(&address) => Scope::Forbidden,
        IpAddr::V4(address) => match address.octets() {
            [0 | 224.., ..] | [169, 254, ..] => Scope::Forbidden,
            [10 | 127, ..] | [172, 16..32, ..] | [192, 168, ..] => Scope::Private,
            [100, 64..128, ..] | [192, 0, 0, _] | [198, 18 | 19, ..] => Scope::Private,
            _ => Scope::Public,
        },
        IpAddr::V6(address) => match address.segments() {
            [0, 0, 0, 0, 0, 0, 0, 1] => Scope::Private,
            // Mapped, compatible, NAT64 and 6to4 addresses all end at an IPv4 one.
            [0, 0, 0, 0, 0, 0 | 0xffff, high, low]
            | [0x64, 0xff9b, .., high, low]
            | [0x2002, high, low, ..] => embedded(high, low),
            [0xfe80..0xfec0 | 0xff00.., ..] => Scope::Forbidden,
            [0x2000..0x4000, ..] => Scope::Public,
            _ => Scope::Private,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_judged_in_every_spelling() {
        for (expected, addresses) in [
            (
                Scope::Public,
                "8.8.8.8 172.32.0.1 100.128.0.1 203.0.113.9 2606:4700::1 ::ffff:8.8.8.8 64:ff9b::808:808",
            ),
            (
                Scope::Private,
                "127.0.0.1 127.9.9.9 10.1.1.1 172.31.0.1 192.168.1.1 100.64.0.1 198.19.0.1 ::1 fc00::1 ::ffff:127.0.0.1 2002:a00:1::",
            ),
            (
                Scope::Forbidden,
                "169.254.169.254 0.0.0.0 224.0.0.1 255.255.255.255 100.100.100.200 :: fe80::1 ff02::1 fd00:ec2::254 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe",
            ),
        ] {
            for address in addresses.split(' ') {
                assert_eq!(scope(address.parse().unwrap()), expected, "{address}");
            }
        }
    }
}
