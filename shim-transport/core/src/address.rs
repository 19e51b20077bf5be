use std::fmt;
use std::net::{IpAddr, SocketAddr};

const MAGIC: [u8; 2] = [0xfb, 1];
const PORT: usize = 2;
const COUNTS: usize = 4;
const ID: usize = 6;
const SECRET: usize = 14;
const HOSTS: usize = 30;

/// All that a peer needs to reach an endpoint. Whoever has it may send to the endpoint.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Address([u8; Self::SIZE]);

impl Address {
    /// The most that Open MPI 4 and MPICH have room for.
    pub const SIZE: usize = 64;

    /// Keeps as many of `hosts` as fit, IPv4 first: eight of those, or two of IPv6.
    pub(crate) fn new(id: [u8; 8], secret: [u8; 16], port: u16, hosts: &[IpAddr]) -> Self {
        let mut bytes = [&MAGIC[..], &port.to_le_bytes(), &[0, 0], &id, &secret].concat();
        let (four, six): (Vec<&IpAddr>, _) = hosts.iter().partition(|host| host.is_ipv4());
        for host in four.into_iter().chain(six) {
            let octets = match host {
                IpAddr::V4(host) => &host.octets()[..],
                IpAddr::V6(host) => &host.octets()[..],
            };
            if bytes.len() + octets.len() <= Self::SIZE {
                bytes[COUNTS + usize::from(host.is_ipv6())] += 1;
                bytes.extend(octets);
            }
        }
        Self(std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)))
    }

    pub fn parse(bytes: [u8; Self::SIZE]) -> Option<Self> {
        let used = HOSTS + 4 * usize::from(bytes[COUNTS]) + 16 * usize::from(bytes[COUNTS + 1]);
        (bytes.starts_with(&MAGIC) && used <= Self::SIZE).then_some(Self(bytes))
    }

    pub fn bytes(&self) -> &[u8; Self::SIZE] {
        &self.0
    }

    fn field<const N: usize>(&self, offset: usize) -> [u8; N] {
        std::array::from_fn(|index| self.0[offset + index])
    }

    pub(crate) fn id(&self) -> u64 {
        u64::from_le_bytes(self.field(ID))
    }

    pub(crate) fn secret(&self) -> [u8; 16] {
        self.field(SECRET)
    }

    /// The name of the local socket. Any user can list those, so it leaves the secret out.
    pub(crate) fn local_name(&self) -> String {
        format!("fabtrace-{:016x}", self.id())
    }

    pub(crate) fn sockets(&self) -> impl Iterator<Item = SocketAddr> {
        let (four, six) = (usize::from(self.0[COUNTS]), usize::from(self.0[COUNTS + 1]));
        (0..four)
            .map(|index| IpAddr::from(self.field::<4>(HOSTS + 4 * index)))
            .chain((0..six).map(move |index| self.field::<16>(HOSTS + 4 * four + 16 * index).into()))
            .map(|host| SocketAddr::new(host, u16::from_le_bytes(self.field(PORT))))
    }
}

/// Leaves the secret out, since this ends up in logs.
impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let sockets: Vec<_> = self.sockets().map(|socket| socket.to_string()).collect();
        write!(out, "fabtrace://{:016x}@{}", self.id(), sockets.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_that_fit_are_kept() {
        let hosts = ["fd00::1", "10.0.0.1", "fd00::2", "10.0.1.1"].map(|host| host.parse().unwrap());
        let address = Address::parse(*Address::new([1; 8], [2; 16], 80, &hosts).bytes()).unwrap();
        assert_eq!(address.to_string(), "fabtrace://0101010101010101@10.0.0.1:80,10.0.1.1:80,[fd00::1]:80");
        assert_eq!(address.secret(), [2; 16]);
    }

    #[test]
    fn other_bytes_are_no_address() {
        let mut overfull = *Address::new([1; 8], [2; 16], 80, &[]).bytes();
        overfull[COUNTS] = 9;
        assert!(Address::parse(overfull).is_none() && Address::parse([0; 64]).is_none());
    }
}
