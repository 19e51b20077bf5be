use crate::Address;

/// The address space of a live process or of a core dump.
pub trait Memory {
    /// Fills all of `buffer`, or gives `None` if any of it can't be read.
    fn read(&self, address: Address, buffer: &mut [u8]) -> Option<()>;

    fn array<const N: usize>(&self, address: Address) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    fn u32(&self, address: Address) -> Option<u32> {
        self.array(address).map(u32::from_le_bytes)
    }

    fn u64(&self, address: Address) -> Option<u64> {
        self.array(address).map(u64::from_le_bytes)
    }

    fn bytes(&self, address: Address, length: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.read(address, &mut bytes).map(|()| bytes)
    }

    /// The bytes from `address` up to the first that can't be read, `limit` at most.
    fn readable_prefix(&self, address: Address, limit: usize) -> Vec<u8> {
        self.bytes(address, limit).unwrap_or_else(|| {
            (0..limit as u64).map_while(|index| self.array(address.plus(index)).map(|[byte]| byte)).collect()
        })
    }

    /// A NUL-terminated string, cut at `limit` bytes.
    fn string(&self, address: Address, limit: usize) -> Option<String> {
        let bytes = self.readable_prefix(address, limit);
        let text = bytes.split(|&byte| byte == 0).next().filter(|text| !text.is_empty())?;
        Some(String::from_utf8_lossy(text).into_owned())
    }
}

/// One run of bytes and the address where it starts.
impl Memory for (Address, &[u8]) {
    fn read(&self, address: Address, buffer: &mut [u8]) -> Option<()> {
        let start = usize::try_from(address.0.checked_sub(self.0.0)?).ok()?;
        buffer.copy_from_slice(self.1.get(start..)?.get(..buffer.len())?);
        Some(())
    }
}
