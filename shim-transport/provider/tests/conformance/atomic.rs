//! Atomic updates of a peer's memory.

use std::ptr::{null, null_mut};

use fabtrace_libfabric::*;

use crate::remote::{KEY, register};
use crate::rig::*;

const BOTH: u64 = FI_REMOTE_READ | FI_REMOTE_WRITE;

/// Updates one number of `peer`'s from node `from`, and gives the completion's error and the old number.
fn fetch(
    rig: &Rig,
    [from, peer]: [usize; 2],
    offset: u64,
    [datatype, op]: [u32; 2],
    operands: [u64; 2],
) -> (i32, u64) {
    let (mut old, ep, peer) = (0_u64, rig[from].ep, peer as u64);
    let ([operand, comparand], result) =
        ([0, 1].map(|at| (&raw const operands[at]).cast()), (&raw mut old).cast());
    let (none, operand) = (null_mut(), if op == FI_ATOMIC_READ { null() } else { operand });
    rig.retry(|| match op {
        FI_CSWAP.. => call!(ep, atomic => compwrite, operand, 1, none, comparand, none, result, none, peer, offset, KEY, datatype, op, none),
        _ => call!(ep, atomic => readwrite, operand, 1, none, result, none, peer, offset, KEY, datatype, op, none),
    });
    let done = rig.next(from);
    assert_eq!(done.flags, FI_ATOMIC | FI_READ);
    (done.err, old)
}

pub fn each_operator_computes_what_the_manual_says(path: Path) {
    let (single, double) = (|value: f32| u64::from(value.to_bits()), f64::to_bits);
    // The old number, the operand, the comparand, and the new number.
    let cases = [
        (FI_INT8, FI_MIN, [1, 0xff, 0, 0xff]),
        (FI_UINT8, FI_MIN, [1, 0xff, 0, 1]),
        (FI_INT16, FI_MAX, [0x8000, 5, 0, 5]),
        (FI_UINT16, FI_SUM, [0xffff, 3, 0, 2]),
        (FI_INT32, FI_PROD, [0xffff_fffe, 3, 0, 0xffff_fffa]),
        (FI_UINT32, FI_LOR, [0, 8, 0, 1]),
        (FI_INT64, FI_LAND, [4, 8, 0, 1]),
        (FI_UINT64, FI_LXOR, [4, 8, 0, 0]),
        (FI_UINT64, FI_BOR, [12, 10, 0, 14]),
        (FI_UINT64, FI_BAND, [12, 10, 0, 8]),
        (FI_UINT64, FI_BXOR, [12, 10, 0, 6]),
        (FI_UINT32, FI_ATOMIC_READ, [12, 10, 0, 12]),
        (FI_UINT32, FI_ATOMIC_WRITE, [12, 10, 0, 10]),
        (FI_UINT64, FI_CSWAP, [5, 9, 5, 9]),
        (FI_UINT64, FI_CSWAP, [5, 9, 6, 5]),
        (FI_UINT64, FI_CSWAP_NE, [5, 9, 6, 9]),
        (FI_INT8, FI_CSWAP_LE, [5, 9, 5, 9]),
        (FI_INT8, FI_CSWAP_LT, [5, 9, 0xff, 9]),
        (FI_INT8, FI_CSWAP_GE, [5, 9, 4, 5]),
        (FI_INT8, FI_CSWAP_GT, [5, 9, 6, 9]),
        (FI_UINT16, FI_MSWAP, [0x1234, 0xabcd, 0x0ff0, 0x1bc4]),
        (FI_FLOAT, FI_SUM, [single(1.5), single(2.25), 0, single(3.75)]),
        (FI_FLOAT, FI_LOR, [single(-0.0), single(0.0), 0, single(0.0)]),
        (FI_DOUBLE, FI_PROD, [double(1.5), double(-2.0), 0, double(-3.0)]),
        (FI_DOUBLE, FI_MIN, [double(-1.0), double(-2.0), 0, double(-2.0)]),
        (FI_DOUBLE, FI_CSWAP, [double(0.0), double(7.0), double(-0.0), double(7.0)]),
    ];
    let (rig, mut window) = (Rig::new(path, 2), vec![0; 32]);
    let region = register(&rig[1], &mut window, BOTH).unwrap();
    for (datatype, op, [old, operand, comparand, new]) in cases {
        let mut found = fi_atomic_attr::ZERO;
        let class = if op < FI_CSWAP { FI_FETCH_ATOMIC } else { FI_COMPARE_ATOMIC };
        assert_eq!(call!(rig[0].domain, ops => query_atomic, datatype, op, &mut found, class), 0);
        // The second place is not aligned.
        for at in [8, 3] {
            let holding = |number: u64| {
                [&[0xee; 8][..at], &number.to_le_bytes()[..found.size], &[0xee; 32][at + found.size..]]
                    .concat()
            };
            window.copy_from_slice(&holding(old));
            assert_eq!(fetch(&rig, [0, 1], at as u64, [datatype, op], [operand, comparand]), (0, old));
            assert_eq!(window, holding(new), "type {datatype}, operator {op}, at {at}");
        }
    }
    for (datatype, op) in
        [(FI_FLOAT, FI_BOR), (FI_FLOAT_COMPLEX, FI_SUM), (FI_INT8, FI_CSWAP), (FI_INT8, FI_ATOMIC_READ)]
    {
        assert_eq!(call!(rig[0].ep, atomic => writevalid, datatype, op, &mut 0), -FI_EOPNOTSUPP as isize);
    }
    call!(region, fid.ops => close);
}

pub fn updates_keep_their_order_and_their_bounds(path: Path) {
    let (rig, mut window, mut most) = (Rig::new(path, 2), vec![0; 4096], 0);
    let region = register(&rig[1], &mut window, BOTH).unwrap();
    let (ep, ones, none) = (rig[0].ep, [1_u8; 4096], null_mut());
    assert_eq!(call!(ep, atomic => compwritevalid, FI_UINT8, FI_CSWAP, &mut most), 0);
    let add = |count| call!(ep, atomic => inject, ones.as_ptr().cast(), count, 1, 0, KEY, FI_UINT8, FI_SUM);
    assert_eq!(add(most + 1), -FI_EMSGSIZE as isize);
    (0..200).for_each(|_| rig.retry(|| add(most)));

    // The longest request that there is, from vectors and into vectors.
    let (mut old, expected) = (vec![0_u8; most], vec![200_u8; most]);
    let halves = |at: *const u8| {
        [(0, 5), (5, most - 5)].map(|(skip, count)| fi_ioc { addr: at.wrapping_add(skip) as Opaque, count })
    };
    let [operands, comparands, mut results] =
        [ones.as_ptr(), expected.as_ptr(), old.as_mut_ptr()].map(halves);
    let remote = fi_rma_ioc { addr: 0, count: most, key: KEY };
    let message = fi_msg_atomic {
        msg_iov: operands.as_ptr(),
        iov_count: 2,
        addr: 1,
        rma_iov: &remote,
        rma_iov_count: 1,
        datatype: FI_UINT8,
        op: FI_CSWAP,
        data: 42,
        ..fi_msg_atomic::ZERO
    };
    rig.retry(|| call!(ep, atomic => compwritemsg, &message, comparands.as_ptr(), none, 2, results.as_mut_ptr(), none, 2, FI_REMOTE_CQ_DATA));
    let notice = rig.success(1);
    assert_eq!((notice.flags, notice.data), (FI_ATOMIC | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA, 42));
    rig.success(0);
    assert!(old == expected && window[..most] == ones[..most] && window[most] == 0);
    assert_eq!(call!(rig[0].counter, ops => read), 200, "it is bound for writes, and a fetch is a read");

    assert_eq!(fetch(&rig, [0, 1], 4089, [FI_UINT64, FI_SUM], [1, 0]).0, FI_EACCES);
    call!(region, fid.ops => close);
    for (access, op, outcome) in [
        (FI_REMOTE_WRITE, FI_SUM, FI_EACCES),
        (FI_REMOTE_READ, FI_SUM, FI_EACCES),
        (FI_REMOTE_READ, FI_ATOMIC_READ, 0),
    ] {
        let region = register(&rig[1], &mut window, access).unwrap();
        assert_eq!((fetch(&rig, [0, 1], 0, [FI_UINT8, op], [1, 0]).0, window[0]), (outcome, 1));
        call!(region, fid.ops => close);
    }
}

/// Ranks of one node register the same shared memory, each in its own domain.
pub fn updates_through_two_domains_lose_nothing(path: Path) {
    const TIMES: u64 = 2000;
    let mut counter = vec![0; 8];
    let rigs = [(); 2].map(|()| Rig::new(path, 1));
    let regions = rigs.each_ref().map(|rig| register(&rig[0], &mut counter, BOTH).unwrap());
    let draw =
        |rig| (0..TIMES).map(|_| fetch(rig, [0, 0], 0, [FI_UINT64, FI_SUM], [1, 0]).1).collect::<Vec<_>>();
    let mut tickets = std::thread::scope(|scope| {
        let other = scope.spawn(|| draw(&rigs[0]));
        [draw(&rigs[1]), other.join().unwrap()].concat()
    });
    tickets.sort();
    assert!(tickets.into_iter().eq(0..2 * TIMES));
    for region in regions {
        call!(region, fid.ops => close);
    }
}
