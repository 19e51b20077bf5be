use std::ffi::CStr;
use std::io;
use std::net::IpAddr;

/// One address of a network interface that is up.
#[derive(Clone, Debug)]
pub struct Interface {
    pub name: String,
    pub address: IpAddr,
    pub prefix: u32,
    pub loopback: bool,
}

pub fn interfaces() -> io::Result<Vec<Interface>> {
    let mut first = std::ptr::null_mut();
    // SAFETY: `first` is a valid place for the result.
    if unsafe { libc::getifaddrs(&mut first) } != 0 {
        return Err(io::Error::last_os_error());
    }
    let mut found = Vec::new();
    // SAFETY: the list, with its names and addresses, is valid until it is freed at the end.
    unsafe {
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ifa_next.as_ref()) {
            if let (Some(address), Some(mask)) = (ip(entry.ifa_addr), ip(entry.ifa_netmask))
                && entry.ifa_flags & libc::IFF_UP as u32 != 0
            {
                found.push(Interface {
                    name: CStr::from_ptr(entry.ifa_name).to_string_lossy().into_owned(),
                    address,
                    prefix: match mask {
                        IpAddr::V4(mask) => mask.to_bits().leading_ones(),
                        IpAddr::V6(mask) => mask.to_bits().leading_ones(),
                    },
                    loopback: entry.ifa_flags & libc::IFF_LOOPBACK as u32 != 0,
                });
            }
        }
        libc::freeifaddrs(first);
    }
    Ok(found)
}

/// # Safety
/// `address` must be null, or as long as its family says.
unsafe fn ip(address: *const libc::sockaddr) -> Option<IpAddr> {
    // SAFETY: as the caller promises.
    unsafe {
        match i32::from(address.as_ref()?.sa_family) {
            libc::AF_INET => {
                Some((*address.cast::<libc::sockaddr_in>()).sin_addr.s_addr.to_ne_bytes().into())
            }
            libc::AF_INET6 => Some((*address.cast::<libc::sockaddr_in6>()).sin6_addr.s6_addr.into()),
            _ => None,
        }
    }
}
