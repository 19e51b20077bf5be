//! Reads and writes of a peer's memory.

use std::ptr::null_mut;

use fabtrace_libfabric::*;

use crate::rig::*;

pub const KEY: u64 = 77;

pub fn register(node: &Node, bytes: &mut [u8], access: u64) -> Result<*mut fid_mr, isize> {
    let (mut region, start) = (null_mut(), bytes.as_mut_ptr().cast());
    let status =
        call!(node.domain, mr => reg, start, bytes.len(), access, 0, KEY, 0, &mut region, null_mut());
    if status == 0 { Ok(region) } else { Err(-status) }
}

fn write(rig: &Rig, bytes: &[u8], offset: u64, key: u64) {
    rig.retry(|| call!(rig[0].ep, rma => write, bytes.as_ptr().cast(), bytes.len(), null_mut(), 1, offset, key, null_mut()));
}

fn read(rig: &Rig, bytes: &mut [u8], offset: u64, key: u64) {
    rig.retry(|| call!(rig[0].ep, rma => read, bytes.as_mut_ptr().cast(), bytes.len(), null_mut(), 1, offset, key, null_mut()));
}

pub fn windows_are_read_and_written_in_order(path: Path) {
    let (rig, mut window) = (Rig::new(path, 2), vec![0; 10 << 20]);
    let region = register(&rig[1], &mut window, FI_REMOTE_READ | FI_REMOTE_WRITE).unwrap();
    for len in SIZES {
        let (first, second, mut seen) = (pattern(len, 1), pattern(len, 2), vec![0; len]);
        write(&rig, &first, 3, KEY);
        read(&rig, &mut seen, 3, KEY);
        write(&rig, &second, 3, KEY);
        rig.flush(0, 1);
        assert!(window[3..3 + len] == second, "a send follows a write of {len}");
        assert_eq!([(); 3].map(|()| rig.success(0).flags ^ FI_RMA), [FI_WRITE, FI_READ, FI_WRITE]);
        assert!(seen == first);
    }
    let counted = call!(rig[0].counter, ops => read);
    rig.retry(|| call!(rig[0].ep, rma => injectdata, b"abc".as_ptr().cast(), 3, 42, 1, 0, KEY));
    let notice = rig.success(1);
    assert_eq!(
        (notice.flags, notice.data, &window[..3]),
        (FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 42, &b"abc"[..])
    );
    rig.until(|| (call!(rig[0].counter, ops => read) == counted + 1).then_some(()));
    assert!(rig[0].poll().is_none());
    call!(region, fid.ops => close);
}

pub fn only_what_is_registered_can_be_reached(path: Path) {
    let (rig, mut memory, mut seen) = (Rig::new(path, 2), pattern(200, 1), [0; 8]);
    let region = register(&rig[1], &mut memory[..100], FI_REMOTE_READ).unwrap();
    assert_eq!(register(&rig[1], &mut [], FI_REMOTE_WRITE), Err(FI_ENOKEY as isize));
    write(&rig, &seen, 0, KEY);
    assert_eq!(rig.next(0).err, FI_EACCES);
    for (offset, key, outcome) in
        [(93, KEY, FI_EACCES), (u64::MAX, KEY, FI_EACCES), (0, 1, FI_EACCES), (92, KEY, 0)]
    {
        read(&rig, &mut seen, offset, key);
        assert_eq!(rig.next(0).err, outcome);
    }
    assert!(seen == memory[92..100] && memory == pattern(200, 1));
    call!(region, fid.ops => close);
    read(&rig, &mut seen, 0, KEY);
    assert_eq!(rig.next(0).err, FI_EACCES);
}
