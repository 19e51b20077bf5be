//! Compares the matching queues with two plain lists.

use fabtrace_transport_core::matching::{Envelope, Pattern, PeerId, Posted, Unexpected};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
enum Step {
    Arrive(Envelope),
    /// A receive that takes this many messages.
    Post(Pattern, u32),
    Peek(Pattern),
    Cancel(usize),
    Abandon(PeerId),
}

fn fits(pattern: &Pattern, envelope: &Envelope) -> bool {
    let bit_fits =
        |bit: u32| pattern.ignore >> bit & 1 == 1 || pattern.tag >> bit & 1 == envelope.tag >> bit & 1;
    (0..64).all(bit_fits) && (pattern.source.is_none() || pattern.source == Some(envelope.source))
}

fn step(arrivals: u32, posts: u32) -> impl Strategy<Value = Step> {
    let peer = || (0..3u32).prop_map(PeerId);
    let tag = || (0..32u64).prop_map(|tag| tag.rotate_right(1));
    let ignore = || prop_oneof![8 => Just(0), 1 => Just(u64::MAX), 3 => tag()];
    let pattern = move || {
        (prop::option::weighted(0.7, peer()), tag(), ignore()).prop_map(|(source, tag, ignore)| Pattern {
            source,
            tag,
            ignore,
        })
    };
    prop_oneof![
        arrivals => (peer(), tag()).prop_map(|(source, tag)| Step::Arrive(Envelope { source, tag })),
        posts => (pattern(), prop_oneof![9 => Just(1), 1 => 2..4u32]).prop_map(|(pattern, uses)| Step::Post(pattern, uses)),
        40 => pattern().prop_map(Step::Peek),
        20 => (0..900usize).prop_map(Step::Cancel),
        1 => peer().prop_map(Step::Abandon),
    ]
}

/// Phases that favour one side make both queues outgrow their short lists, and drain again.
fn history() -> impl Strategy<Value = Vec<Step>> {
    let phase = |arrivals, posts| prop::collection::vec(step(arrivals, posts), 0..400);
    prop::collection::vec(prop_oneof![phase(400, 20), phase(20, 400), phase(200, 200)], 1..5)
        .prop_map(|phases| phases.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_oldest_that_fits_is_matched(steps in history()) {
        let (mut posted, mut unexpected) = (Posted::<(usize, u32)>::default(), Unexpected::default());
        let (mut receives, mut messages) = (Vec::<(Pattern, usize, u32)>::new(), Vec::<(Envelope, usize)>::new());
        for (name, step) in steps.into_iter().enumerate() {
            match step {
                Step::Arrive(envelope) => {
                    let expected = receives.iter_mut().find(|receive| fits(&receive.0, &envelope)).map(|receive| {
                        receive.2 -= 1;
                        receive.1
                    });
                    receives.retain(|receive| receive.2 > 0);
                    let carve = |(name, uses): &mut (usize, u32)| {
                        *uses -= 1;
                        (*uses > 0).then_some((*name, 0))
                    };
                    let taken = posted.take_first(envelope, |(_, uses)| *uses == 1).or_else(|| posted.take(envelope, carve));
prop_assert_eq!(taken.map(|(name, _)| name), expected);
                    if expected.is_none() {
                        messages.push((envelope, name));
                        unexpected.push(envelope, name);
                    }
                }
                Step::Post(pattern, uses) => {
                    let expected = messages.iter().position(|message| fits(&pattern, &message.0)).map(|at| messages.remove(at).1);
                    prop_assert_eq!(unexpected.take(pattern), expected);
                    if expected.is_none() {
                        receives.push((pattern, name, uses));
                        posted.push(pattern, (name, uses));
                    }
                }
                Step::Peek(pattern) => {
                    let expected = messages.iter().find(|message| fits(&pattern, &message.0)).map(|message| &message.1);
                    prop_assert_eq!(unexpected.peek(pattern), expected);
                }
                Step::Cancel(wanted) => {
                    let expected = receives.extract_if(.., |receive| receive.1 == wanted).next().map(|receive| receive.1);
                    prop_assert_eq!(posted.withdraw(|_, receive| receive.0 == wanted).map(|(name, _)| name), expected);
                }
                Step::Abandon(peer) => {
                    let expected: Vec<_> = receives.extract_if(.., |it| it.0.source == Some(peer)).map(|it| it.1).collect();
                    let mut names: Vec<_> = std::iter::from_fn(|| posted.withdraw(|source, _| source == Some(peer))).map(|it| it.0).collect();
                    names.sort();
                    prop_assert_eq!(names, expected);
                }
            }
            prop_assert_eq!(unexpected.is_empty(), messages.is_empty());
        }
    }
}
