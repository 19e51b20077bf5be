//! What a peer can send to the transport, while operations of every kind are under way.

use fabtrace_transport_core::{
    Access, Action, Address, Confirm, Direction, Label, Number, Operator, Pattern, PeerId, Receive,
    Rehearsal, Send, Token, Update, Window, Windows,
};
use fabtrace_transport_system::{Source, Target};

pub const TARGET: crate::Target = crate::Target { name: "fuzz-wire", seeds, check };

/// Of each buffer. As many bytes lie around each of its two pieces, and must not change.
const SIZE: usize = 64;
const BUFFERS: usize = 7;
const OPERATIONS: usize = 11;
const UNTOUCHED: u8 = 0xa5;
const SENT: [u8; SIZE] = [1; SIZE];
const ADD: Update = Update { number: Number::U32, operator: Operator::Sum, fetches: true };

/// A well-behaved peer's side of each protocol. The kinds are those of `Frame::header`.
fn seeds() -> Vec<Vec<u8>> {
    const TAGGED: u64 = 1 << 8;
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    let frame = |kind: u64, a, b, payload: &[u8]| {
        [&words(&[kind | (payload.len() as u64) << 32, a, b]), payload].concat()
    };
    let talks = [
        vec![frame(1, 0, 0, b"one"), frame(1 | TAGGED, 1, 0, b"two"), frame(1 | TAGGED, 9, 0, b"unexpected")],
        vec![frame(2 | TAGGED, 0, 0, &words(&[0, 0, 8])), frame(6, 0, 0, b"half"), frame(5, 0, 4, &[])],
        vec![frame(2, 0, 0, &words(&[0, 0, 8])), frame(2 | TAGGED, 1, 0, &words(&[1, 0, 8]))],
        vec![
            frame(7, 1, 0, &[]),
            frame(3, 0, 0, &words(&[0, 0, 8])),
            frame(8, 0, 0, &[]),
            frame(9, 64, 0, &[]),
        ],
        vec![frame(11, 0, 8, b"put"), frame(12, 0, 8, &[4, 0, 0, 0]), frame(14, 0, 0, &[])],
        vec![frame(16, 0, 28, &ADD.request(&[1; 8], &[])), frame(14, 0, 0, &[])],
        vec![frame(13, SIZE as u64, 0, &SENT), frame(15, 0, 0, &[]), frame(10, 0, 0, &[])],
    ];
    talks.map(|frames| frames.concat()).into()
}

fn check(bytes: &[u8]) {
    if let Some(address) = bytes.first_chunk().copied().and_then(Address::parse) {
        assert!(address.to_string().starts_with("fabtrace://"));
    }
    let mut memory = vec![[[UNTOUCHED; SIZE / 2]; 5]; BUFFERS];
    let targets = memory.iter_mut().map(|[_, first, _, second, _]| {
        let pieces = [first, second]
            .map(|piece| libc::iovec { iov_base: piece.as_mut_ptr().cast(), iov_len: SIZE / 2 });
        // SAFETY: `hear` drops every target, and nothing else uses `memory` until then.
        unsafe { Target::new(&pieces) }
    });
    let (_, completions) = under_way(targets).hear(bytes);

    assert!(
        memory.iter().flat_map(|buffer| buffer.iter().step_by(2)).flatten().all(|&byte| byte == UNTOUCHED)
    );
    let is_ours = |direction| !matches!(direction, Direction::WrittenByPeer | Direction::UpdatedByPeer);
    let ours = completions.iter().filter(|done| is_ours(done.direction));
    assert!(ours.clone().all(|done| done.len <= SIZE));
    // A buffer for many messages is complete when it is released.
    let last = ours.filter(|done| done.token.context != 0 || done.releases_buffer);
    let mut contexts: Vec<_> = last.map(|done| done.token.context).collect();
    contexts.sort_unstable();
    assert_eq!(contexts, Vec::from_iter(0..OPERATIONS), "each operation must complete once");
}

fn under_way(mut targets: impl Iterator<Item = Target>) -> Rehearsal {
    let mut tokens = (0..).map(|context| Token { context, quiet: false });
    let (mut token, mut target) = (|| tokens.next().unwrap(), || targets.next().unwrap());
    let source = || Source::from(&SENT[..]);
    let pattern = |tag| Pattern { source: Some(PeerId(0)), tag, ignore: 0 };

    let mut receives = vec![(pattern(0), Receive::new(token(), false, target()).for_many(8))];
    receives.extend([0, 1, 1].map(|tag| (pattern(tag), Receive::new(token(), true, target()))));
    let label = Label { tag: None, data: None };
    let sends = [Confirm::Matched, Confirm::Matched, Confirm::Arrived, Confirm::Arrived]
        .map(|confirm| Send { token: token(), label, confirm, source: source() });
    let update = Action::Update { request: ADD.request(&SENT, &[]), results: Some(target()), data: None };
    let accesses = [Action::Read(target()), update, Action::Write(source(), None)].map(|action| Access {
        token: token(),
        key: 0,
        address: 0,
        action,
    });
    let windows = Windows::default();
    windows.open(0, Window { base: 0, readable: Some(source()), writable: Some(target()) });
    Rehearsal { receives, sends: sends.into(), accesses: accesses.into(), windows }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::{Index, select};
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(2000) })]
        #[test]
        fn talks_in_any_order_and_with_any_slip_do_no_harm(
            talks in vec(select(seeds()), 1..6),
            slips in vec(any::<(Index, u8)>(), 0..3),
        ) {
            let mut bytes = talks.concat();
            slips.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
            check(&bytes);
        }
    }

    #[test]
    fn an_id_that_is_announced_twice_loses_no_receive() {
        let announcement = &seeds()[2][..48];
        let mut again = announcement.to_vec();
        // As a tagged message, so that another receive takes it.
        again[1] = 1;
        check(&[announcement, &again].concat());
    }

    #[test]
    fn the_seeds_keep_to_the_protocol() {
        for seed in seeds() {
            let targets = std::iter::repeat_with(|| {
                let piece =
                    libc::iovec { iov_base: vec![0_u8; SIZE].leak().as_mut_ptr().cast(), iov_len: SIZE };
                // SAFETY: the memory is leaked, and has no other user.
                unsafe { Target::new(&[piece]) }
            });
            assert_eq!(
                under_way(targets).hear(&seed).0,
                fabtrace_transport_core::Failure::PeerGone,
                "{seed:?}"
            );
        }
    }
}
