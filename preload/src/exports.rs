//! Finds what a loaded module defines, without `dlsym`. That takes the loader's lock, which a destructor holds.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::NonNull;

use libc::{Elf64_Sym, dl_phdr_info};

use crate::imports::{DT_STRTAB, DT_SYMTAB, table};
use crate::modules;

const DT_GNU_HASH: usize = 0x6fff_fef5;

/// Looks in the module that holds `address`.
pub fn beside(address: *const c_void, name: &CStr) -> Option<NonNull<c_void>> {
    modules::find(|module| modules::holds(module, address).then(|| find(module, name)))?
}

fn find(module: &dl_phdr_info, name: &CStr) -> Option<NonNull<c_void>> {
    let hash =
        name.to_bytes().iter().fold(5381_u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
    let words = table(module, DT_GNU_HASH)? as *const u32;
    let symbols = table(module, DT_SYMTAB)? as *const Elf64_Sym;
    let names = table(module, DT_STRTAB)? as *const c_char;
    // SAFETY: the loader reads these tables in the same way. After four words and a Bloom filter come the buckets,
    // and then a word for each hashed symbol, whose lowest bit ends its bucket's chain.
    unsafe {
        let [bucket_count, first_hashed, filter_length, _] = *words.cast::<[u32; 4]>();
        let buckets = words.add(4 + 2 * filter_length as usize);
        let mut index = *buckets.add(hash.checked_rem(bucket_count)? as usize);
        loop {
            let link = *buckets.add((bucket_count + index.checked_sub(first_hashed)?) as usize);
            let symbol = &*symbols.add(index as usize);
            if symbol.st_shndx != 0 && CStr::from_ptr(names.add(symbol.st_name as usize)) == name {
                return NonNull::new(module.dlpi_addr.wrapping_add(symbol.st_value) as *mut c_void);
            }
            (link & 1 == 0).then_some(())?;
            index += 1;
        }
    }
}
