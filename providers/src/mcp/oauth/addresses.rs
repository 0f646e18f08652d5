//! Keeps a server from pointing us, or the user's browser, at this device, at its network or at another app. A name
//! that resolves to such an address would still need its certificate.

use std::net::{Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

use crate::cleartext::is_exposed;
use crate::mcp::fault::Fault;

#[derive(PartialEq)]
enum Place {
    Internet,
    Device,
    PrivateNetwork,
    /// Link-local, multicast and the like, among which a cloud's machine finds its credentials.
    Reserved,
}

/// An `address` that `server` has named for its sign-in.
pub(super) fn check(address: &str, server: &Url, allow_http: bool) -> Result<Url, Fault> {
    let refused = |why: &str| Fault::Denied(format!("its sign-in is at an address that {why}"));
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
    let url = url.ok_or_else(|| refused("is no plain web address"))?;
    let is_allowed = match place_of(&url) {
        Place::Internet => true,
        Place::Reserved => url.host() == server.host(),
        near => near == place_of(server),
    };
    if !is_allowed {
        return Err(refused("is on this device or a private network"));
    }
    if is_exposed(&url) && (!allow_http || server.scheme() == "https") {
        return Err(refused("has no TLS"));
    }
    Ok(url)
}

fn place_of(url: &Url) -> Place {
    match url.host() {
        Some(Host::Ipv4(address)) => place_of_v4(address),
        Some(Host::Ipv6(address)) => place_of_v6(address),
        Some(Host::Domain(name)) => match name.trim_end_matches('.').split('.').collect::<Vec<_>>()[..] {
            [.., "localhost"] => Place::Device,
            ["metadata"] | ["metadata", .., "internal"] => Place::Reserved,
            _ => Place::Internet,
        },
        None => Place::Reserved,
    }
}

fn place_of_v4(address: Ipv4Addr) -> Place {
    match address.octets() {
        [127, ..] => Place::Device,
        [10, ..] | [100, 64..128, ..] | [172, 16..32, ..] | [192, 168, ..] => Place::PrivateNetwork,
        [0 | 224..=255, ..] | [169, 254, ..] | [198, 18 | 19, ..] => Place::Reserved,
        _ => Place::Internet,
    }
}

fn place_of_v6(address: Ipv6Addr) -> Place {
    match address.segments() {
        _ if address.is_loopback() => Place::Device,
        // These carry an IPv4 address: mapped, compatible, through NAT64, and through 6to4.
        [0, 0, 0, 0, 0, 0xffff | 0, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            place_of_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        [0xfc00..0xfe00, ..] => Place::PrivateNetwork,
        [0xfe00..=0xffff, ..] | [0x2001, 0, ..] | [0x64, 0xff9b, ..] => Place::Reserved,
        _ => Place::Internet,
    }
}
