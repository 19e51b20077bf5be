//! Which addresses an endpoint offers, and in what order it tries a peer's.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use fabtrace_transport_system::Interface;

pub struct Network {
    all: Vec<Interface>,
    pub offered: Vec<IpAddr>,
}

impl Network {
    /// Offers the interfaces that `wanted` names, in its order, or else all that lead off this host.
    pub fn choose(mut all: Vec<Interface>, wanted: &[String]) -> Result<Self, String> {
        // A link-local address means nothing to a peer without the name of its own interface.
        all.retain(|interface| !matches!(interface.address, IpAddr::V6(ip) if ip.is_unicast_link_local()));
        let addresses = |keep: &dyn Fn(&Interface) -> bool| -> Vec<IpAddr> {
            all.iter().filter(|interface| keep(interface)).map(|interface| interface.address).collect()
        };
        let mut offered: Vec<_> =
            wanted.iter().flat_map(|choice| addresses(&|interface| is_named(interface, choice))).collect();
        if wanted.is_empty() {
            offered = addresses(&|interface| !interface.loopback);
            if offered.is_empty() {
                offered.push(Ipv4Addr::LOCALHOST.into());
            }
        } else if offered.is_empty() {
            let known: Vec<_> =
                all.iter().map(|it| format!("{} {}/{}", it.name, it.address, it.prefix)).collect();
            return Err(format!("FABTRACE_IFACE={} matches none of: {}", wanted.join(","), known.join(", ")));
        } else if offered.iter().any(IpAddr::is_ipv4) {
            // One family is enough, and often leaves a single address to listen on.
            offered.retain(IpAddr::is_ipv4);
        }
        Ok(Self { all, offered })
    }

    pub fn listen_on(&self) -> IpAddr {
        match self.offered[..] {
            [only] => only,
            _ if self.offered.iter().any(IpAddr::is_ipv6) => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        }
    }

    /// Neighbours on one of our subnets come first. An address that this host has too comes last:
    /// unless the peer is here, it is a bridge, such as Docker's, that every host numbers alike.
    pub fn rank(&self, sockets: impl Iterator<Item = SocketAddr>) -> Vec<SocketAddr> {
        let mut sockets: Vec<_> = sockets.collect();
        sockets.sort_by_key(|socket| {
            let ours = self.all.iter().any(|it| it.address == socket.ip());
            (ours, !self.all.iter().any(|it| same_subnet(it.address, socket.ip(), it.prefix)))
        });
        sockets
    }
}

fn is_named(interface: &Interface, choice: &str) -> bool {
    let (address, prefix) = choice.split_once('/').unwrap_or((choice, "128"));
    match (address.parse(), prefix.parse()) {
        (Ok(address), Ok(prefix)) => same_subnet(interface.address, address, prefix),
        _ => interface.name == choice,
    }
}

fn same_subnet(one: IpAddr, other: IpAddr, prefix: u32) -> bool {
    one == other
        || match (one, other) {
            (IpAddr::V4(one), IpAddr::V4(other)) => {
                (one.to_bits() ^ other.to_bits()).leading_zeros() >= prefix
            }
            (IpAddr::V6(one), IpAddr::V6(other)) => {
                (one.to_bits() ^ other.to_bits()).leading_zeros() >= prefix
            }
            _ => false,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(wanted: &[&str]) -> Result<Network, String> {
        let host = [
            ("lo", "127.0.0.1", 8),
            ("docker0", "172.17.0.1", 16),
            ("ib0", "10.1.0.5", 24),
            ("ib0", "fe80::1", 64),
        ];
        let all = host.map(|(name, address, prefix)| Interface {
            name: name.into(),
            address: address.parse().unwrap(),
            prefix,
            loopback: name == "lo",
        });
        Network::choose(all.into(), &wanted.iter().map(ToString::to_string).collect::<Vec<_>>())
    }

    #[test]
    fn an_interface_is_named_by_name_subnet_or_address() {
        for choice in ["ib0", "10.1.0.0/16", "10.1.0.5"] {
            assert_eq!(choose(&[choice]).unwrap().listen_on().to_string(), "10.1.0.5");
        }
        assert_eq!(format!("{:?}", choose(&[]).unwrap().offered), "[172.17.0.1, 10.1.0.5]");
        assert!(
            choose(&["eth9"])
                .err()
                .unwrap()
                .starts_with("FABTRACE_IFACE=eth9 matches none of: lo 127.0.0.1/8")
        );
    }

    #[test]
    fn a_shared_subnet_is_tried_first_and_our_own_address_last() {
        let peer = ["172.17.0.1:1", "192.0.2.7:1", "10.1.0.6:1"].map(|socket| socket.parse().unwrap());
        assert_eq!(choose(&[]).unwrap().rank(peer.into_iter()), [peer[2], peer[1], peer[0]]);
    }
}
