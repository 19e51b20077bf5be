//! Which receive gets a message, and which completions are reported.

use fabtrace_libfabric::*;

use crate::rig::*;

pub fn tags_and_sources_select(path: Path) {
    let rig = Rig::new(path, 3);
    rig[0].receive(&[], untagged(ANY).named(1));
    rig[0].receive(&[], tagged(2, 0x10).named(2));
    rig[0].receive(&[], Op { ignore: 0x0f, ..tagged(ANY, 0x10).named(3) });
    rig[0].receive(&[], Op { ignore: u64::MAX, ..tagged(1, 0).named(4) });
    for (from, op, receive) in
        [(1, tagged(0, 0x10), 3), (1, tagged(0, 0), 4), (2, tagged(0, 0x10), 2), (2, untagged(0), 1)]
    {
        rig[from].send(&[], op);
        assert_eq!(rig.success(0).op_context as usize, receive);
    }
}

pub fn peeks_leave_claim_or_discard(path: Path) {
    let rig = Rig::new(path, 2);
    let ask = |flags| {
        rig[1].receive(&[], Op { ignore: u64::MAX, ..tagged(0, 0).named(9).with(flags) });
        let answer = rig.next(1);
        (answer.err, answer.len, answer.data)
    };
    for len in [10, LONG] {
        let (out, mut into) = (pattern(len, 1), vec![0; len]);
        (1..4).for_each(|data| {
            rig[0].send(&[piece(&out)], Op { data, ..tagged(1, 5).with(FI_REMOTE_CQ_DATA) })
        });
        rig.flush(0, 1);
        assert_eq!([ask(FI_PEEK), ask(FI_PEEK | FI_CLAIM)], [(0, len, 1); 2]);
        assert_eq!(ask(FI_PEEK | FI_DISCARD), (0, len, 2));
        rig[1].receive(&[room(&mut into)], tagged(ANY, 0).named(9).with(FI_CLAIM));
        assert!(rig.success(1).data == 1 && into == out);
        assert_eq!([ask(FI_PEEK | FI_CLAIM), ask(FI_CLAIM | FI_DISCARD)], [(0, len, 3); 2]);
        assert_eq!(ask(FI_PEEK).0, FI_ENOMSG);
        (0..3).for_each(|_| _ = rig.success(0));
    }
}

pub fn a_receive_can_be_cancelled(path: Path) {
    let rig = Rig::new(path, 2);
    (1..3).for_each(|context| rig[1].receive(&[], tagged(ANY, 0).named(context)));
    (0..2).for_each(|_| assert_eq!(call!(rig[1].ep, ops => cancel, std::ptr::without_provenance_mut(1)), 0));
    let cancelled = rig.next(1);
    assert_eq!((cancelled.err, cancelled.op_context as usize), (FI_ECANCELED, 1));
    rig[0].send(&[], tagged(1, 0));
    assert_eq!(rig.success(1).op_context as usize, 2);
}

pub fn only_chosen_completions_are_reported_but_all_are_counted(path: Path) {
    let rig = Rig::of((0..2).map(|_| Node::open(path, FI_SELECTIVE_COMPLETION)).collect());
    rig.flush(0, 1);
    for (context, flags) in [(1, 0), (2, FI_COMPLETION), (3, 0)] {
        rig[1].receive(&[], tagged(ANY, 0).named(context).with(flags));
        rig[0].send(&[piece(&b"x"[..context / 3])], tagged(1, 0).named(context).with(flags));
    }
    assert_eq!([rig.success(0).op_context as usize, rig.success(1).op_context as usize], [2, 2]);
    assert_eq!(rig.next(1).err, FI_ETRUNC, "a failure is always reported");
    assert!(rig[0].poll().is_none());
    assert_eq!(call!(rig[0].counter, ops => read), 4, "three sends and an inject");
    assert_eq!(call!(rig[0].counter, ops => wait, 4, -1), 0);
    assert_eq!(call!(rig[0].counter, ops => wait, 5, 1), -FI_ETIMEDOUT as isize);
}

pub fn a_send_waits_for_the_confirmation_it_asks_for(path: Path) {
    let rig = Rig::new(path, 2);
    rig.flush(0, 1);
    for flags in [FI_DELIVERY_COMPLETE, FI_TRANSMIT_COMPLETE | FI_INJECT] {
        rig[0].send(&[], tagged(1, 1).with(flags));
        assert!((0..100).all(|_| rig[0].poll().is_none()), "the peer hasn't seen it");
        rig.success(0);
    }
    rig[0].send(&[], tagged(1, 2).with(FI_MATCH_COMPLETE));
    rig.flush(0, 1);
    rig.flush(1, 0);
    rig[1].receive(&[], tagged(0, 2));
    rig.success(0);
}
