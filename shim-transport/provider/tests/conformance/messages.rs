//! The bytes arrive, whole and in order.

use std::os::fd::AsRawFd;
use std::ptr::null_mut;

use fabtrace_libfabric::*;
use libc::iovec;

use crate::rig::*;

pub fn every_size_arrives_expected_or_not(path: Path) {
    let rig = Rig::new(path, 2);
    for (len, expected, tag) in
        SIZES.into_iter().flat_map(|len| [(len, true, Some(7)), (len, false, Some(7)), (len, false, None)])
    {
        let (out, mut into) = (pattern(len, len), vec![0; len + 1]);
        if expected {
            rig[1].receive(&[room(&mut into)], Op { tag, ..untagged(ANY).named(2) });
        }
        rig[0].send(&[piece(&out)], Op { tag, ..untagged(1).named(1) });
        if !expected {
            rig.flush(0, 1);
            rig[1].receive(&[room(&mut into)], Op { tag, ..untagged(0).named(2) });
        }
        let (got, sent, kind) = (rig.success(1), rig.success(0), tag.map_or(FI_MSG, |_| FI_TAGGED));
        assert_eq!(
            (got.op_context as usize, got.len, got.flags, got.tag),
            (2, len, kind | FI_RECV, tag.unwrap_or(0))
        );
        assert_eq!((sent.op_context as usize, sent.flags), (1, kind | FI_SEND));
        assert!(into[..len] == out && into[len] == 0, "{len} bytes");
    }
}

pub fn short_and_long_messages_match_in_order(path: Path) {
    let rig = Rig::new(path, 2);
    let out: Vec<_> = (0..600).map(|index| pattern(SIZES[index * 5 % 12], index)).collect();
    let mut into: Vec<_> = out.iter().map(|bytes| vec![0; bytes.len()]).collect();
    out.iter().for_each(|bytes| rig[0].send(&[piece(bytes)], tagged(1, 0)));
    for (index, bytes) in into.iter_mut().enumerate() {
        rig[1].receive(&[room(bytes)], tagged(ANY, 0));
        rig[index % 2].progress();
    }
    (0..2 * out.len()).for_each(|index| _ = rig.success(index % 2));
    assert!(into == out);
}

pub fn vectors_are_gathered_and_scattered(path: Path) {
    let rig = Rig::new(path, 2);
    for len in [30, 3000, 3 * LONG] {
        let out = [pattern(len / 3, 1), Vec::new(), pattern(len / 3 * 2, 2)];
        let mut into = [vec![0; 1], vec![0; len / 2], vec![0; len / 2 - 2], vec![0; 1]];
        rig[1].receive(&into.each_mut().map(|bytes| room(bytes)), tagged(ANY, 0));
        rig[0].send(&out.each_ref().map(|bytes| piece(bytes)), tagged(1, 0));
        assert_eq!((rig.success(1).len, rig.success(0).err), (len, 0));
        assert!(into.concat() == out.concat());
    }
}

pub fn what_does_not_fit_is_cut_off(path: Path) {
    let rig = Rig::new(path, 2);
    for (len, fits) in [(10, 0), (3000, 2999), (LONG, 0), (LONG, 5), (LONG, LONG - 1)] {
        let (out, mut into) = (pattern(len, 1), vec![0; len]);
        rig[1].receive(&[room(&mut into[..fits])], tagged(ANY, 3));
        rig[0].send(&[piece(&out)], tagged(1, 3));
        let got = rig.next(1);
        assert_eq!((got.err, got.len, got.olen, got.tag), (FI_ETRUNC, fits, len - fits, 3));
        assert!(into[..fits] == out[..fits] && into[fits..].iter().all(|&byte| byte == 0));
        rig.success(0);
    }
}

pub fn remote_data_travels_with_sends_and_injects(path: Path) {
    let (rig, data) = (Rig::new(path, 2), 0x8000_0001_0000_0002);
    let (mut out, mut into) = (pattern(LONG, 1), vec![0; LONG]);
    let inject =
        |bytes: &[u8]| call!(rig[0].ep, msg => injectdata, bytes.as_ptr().cast(), bytes.len(), data, 1);
    assert_eq!(inject(&out[..2049]), -FI_EMSGSIZE as isize);
    rig.retry(|| inject(&out[..2048]));
    out.fill(9);
    rig[0].send(&[piece(&out)], Op { data, ..untagged(1).with(FI_REMOTE_CQ_DATA) });
    for expected in [pattern(2048, 1), out.clone()] {
        rig[1].receive(&[room(&mut into)], untagged(ANY));
        let got = rig.success(1);
        assert!(
            (got.data, got.flags & FI_REMOTE_CQ_DATA != 0) == (data, true) && into[..got.len] == expected
        );
    }
    rig.success(0);
    assert!(rig[0].poll().is_none(), "an inject has no completion");
}

pub fn one_buffer_takes_many_messages(path: Path) {
    let (rig, least) = (Rig::new(path, 2), 1000usize);
    assert_eq!(
        call!(rig[1].ep, ops => setopt, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, (&raw const least).cast(), 8),
        0
    );
    let out = [pattern(100, 1), pattern(0, 2), pattern(LONG, 3), pattern(50, 4), pattern(7, 5)];
    let (mut first, mut second) = (vec![0; LONG + 149 + least], vec![0; 5000]);
    rig[0].send(&[piece(&out[0])], untagged(1));
    rig.flush(0, 1);
    rig[1].receive(&[room(&mut first)], untagged(ANY).named(1).with(FI_MULTI_RECV));
    rig[1].receive(&[room(&mut second)], untagged(ANY).named(2).with(FI_MULTI_RECV));
    out[1..].iter().for_each(|bytes| rig[0].send(&[piece(bytes)], untagged(1)));
    let (of_first, of_second): (Vec<_>, Vec<_>) =
        (0..5).map(|_| rig.success(1)).partition(|got| got.op_context as usize == 1);
    // The long message may finish after the one that fills the buffer.
    assert!(of_first.iter().map(|got| got.flags & FI_MULTI_RECV != 0).eq([false, false, false, true]));
    let mut places: Vec<_> =
        of_first.iter().map(|got| (got.buf as usize - first.as_ptr() as usize, got.len)).collect();
    places.sort();
    assert_eq!(places, [(0, 100), (100, 0), (100, LONG), (100 + LONG, 50)]);
    assert!(first.starts_with(&out[..4].concat()) && second.starts_with(&out[4]));
    assert_eq!(of_second[0].flags & FI_MULTI_RECV, 0);
    (0..5).for_each(|_| _ = rig.success(0));
}

fn exchange(rig: &Rig, nodes: [usize; 2]) {
    for len in [8, LONG] {
        let (out, mut into) = ([pattern(len, 1), pattern(len, 2)], [vec![0; len], vec![0; len]]);
        for side in 0..2 {
            rig[nodes[side]].send(&[piece(&out[side])], tagged(nodes[1 - side] as u64, side as u64));
        }
        for side in 0..2 {
            rig[nodes[1 - side]].receive(&[room(&mut into[side])], tagged(nodes[side] as u64, side as u64));
        }
        (0..4).for_each(|index| _ = rig.success(nodes[index % 2]));
        assert!(into == out);
    }
}

pub fn an_endpoint_can_send_to_itself(path: Path) {
    exchange(&Rig::new(path, 1), [0, 0]);
}

/// Twenty peers each, so that the small rings of a crowded node are used too.
pub fn both_sides_may_call_at_once(path: Path) {
    let rig = Rig::new(path, 21);
    (1..21).for_each(|other| exchange(&rig, [0, other]));
    for _ in 0..30 {
        let (rig, start) = (&Rig::new(path, 2), &std::sync::Barrier::new(2));
        std::thread::scope(|scope| {
            for node in 0..2 {
                scope.spawn(move || {
                    start.wait();
                    rig[node].send(&[], untagged(1 - node as u64));
                    rig[node].receive(&[], untagged(1 - node as u64));
                    (0..2).for_each(|_| _ = rig.success(node));
                });
            }
        });
        exchange(rig, [0, 1]);
    }
}

pub fn threads_share_an_endpoint(path: Path) {
    const EACH: usize = 48;
    let rig = &Rig::new(path, 2);
    std::thread::scope(|scope| {
        let work = |tag: usize| {
            let out: Vec<_> = (0..EACH).map(|index| pattern(SIZES[index % 12], tag + index)).collect();
            let mut into: Vec<_> = out.iter().map(|bytes| vec![0; bytes.len()]).collect();
            for (out, into) in out.iter().zip(&mut into) {
                rig[1].receive(&[room(into)], tagged(0, tag as u64));
                rig[0].send(&[piece(out)], tagged(1, tag as u64));
            }
            (0..2 * EACH).for_each(|index| _ = rig.success(index % 2));
            (out, into)
        };
        // A thread may take another's completions, so the buffers are compared once all are done.
        let threads: Vec<_> = (0..4).map(|tag| scope.spawn(move || work(tag))).collect();
        let results: Vec<_> = threads.into_iter().map(|thread| thread.join().unwrap()).collect();
        assert!(results.iter().all(|(out, into)| out == into));
    });
}

/// 4 GiB that are the same 16 MiB over and over, then 16 MiB of their own.
struct Huge(*mut u8);

impl Huge {
    const UNIT: usize = 16 << 20;
    const LEN: usize = (4 << 30) + Self::UNIT;

    fn new() -> Self {
        let file = tempfile::tempfile_in("/dev/shm").unwrap();
        file.set_len(Self::UNIT as u64).unwrap();
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the fixed mappings lie within the first.
        unsafe {
            let start = libc::mmap(
                null_mut(),
                Self::LEN,
                access,
                libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE,
                -1,
                0,
            );
            assert_ne!(start, libc::MAP_FAILED);
            for offset in (0..4 << 30).step_by(Self::UNIT) {
                let flags = libc::MAP_SHARED | libc::MAP_FIXED | libc::MAP_POPULATE;
                assert_ne!(
                    libc::mmap(start.byte_add(offset), Self::UNIT, access, flags, file.as_raw_fd(), 0),
                    libc::MAP_FAILED
                );
            }
            Self(start.cast())
        }
    }

    /// The last of the repeats, and the end.
    fn tail(&mut self) -> &mut [u8] {
        // SAFETY: this part is mapped, and no two of its bytes are the same memory.
        unsafe { std::slice::from_raw_parts_mut(self.0.add(Self::LEN - 2 * Self::UNIT), 2 * Self::UNIT) }
    }

    fn whole(&self) -> iovec {
        iovec { iov_base: self.0.cast(), iov_len: Self::LEN }
    }
}

impl Drop for Huge {
    fn drop(&mut self) {
        // SAFETY: the range is this value's own.
        unsafe { libc::munmap(self.0.cast(), Self::LEN) };
    }
}

pub fn a_message_may_exceed_4_gib(path: Path) {
    let (rig, mut out, mut into) = (Rig::new(path, 2), Huge::new(), Huge::new());
    out.tail().copy_from_slice(&pattern(2 * Huge::UNIT, 1));
    rig[1].receive(&[into.whole()], tagged(ANY, 0));
    rig[0].send(&[out.whole()], tagged(1, 0));
    assert_eq!((rig.success(1).len, rig.success(0).err), (Huge::LEN, 0));
    assert!(into.tail() == out.tail());
}

#[test]
fn a_send_before_the_peer_has_joined_leaves_single_copy_on() {
    let (rig, out, mut into) = (Rig::new(Path::SingleCopy, 2), pattern(LONG, 1), vec![0; LONG]);
    rig[0].send(&[piece(&out[..16 << 10])], tagged(1, 0));
    rig[1].receive(&[room(&mut into)], tagged(0, 0));
    (0..2).for_each(|node| _ = rig.success(node));
    rig[1].send(&[piece(&out)], tagged(0, 0));
    rig[0].receive(&[room(&mut into)], tagged(1, 0));
    let received = (0..100).find_map(|_| rig[0].poll());
    assert_eq!(received.map(|entry| entry.len), Some(LONG), "it needs no help from the sender");
    assert!(into == out);
}
