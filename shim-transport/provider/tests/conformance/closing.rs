//! Endpoints that close while their peer is behind.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fabtrace_libfabric::*;

use crate::remote::{KEY, register};
use crate::rig::*;

const LEN: usize = 2048;

fn connected(path: Path) -> Rig {
    let rig = Rig::new(path, 2);
    rig.flush(1, 0);
    rig
}

fn inject(rig: &Rig, number: usize) -> isize {
    call!(rig[1].ep, tagged => inject, pattern(LEN, number).as_ptr().cast(), LEN, 0, 0)
}

fn close_sender(rig: &mut Rig) -> JoinHandle<()> {
    let sender = rig.0.pop();
    thread::spawn(move || drop(sender))
}

fn receive_injected(rig: &Rig, count: usize) {
    let mut into = vec![0; LEN];
    for number in 0..count {
        rig[0].receive(&[room(&mut into)], tagged(1, 0));
        rig.success(0);
        assert!(into == pattern(LEN, number));
    }
}

pub fn held_injects_are_delivered_first(path: Path) {
    let (mut rig, count) = (connected(path), (4 << 20) / LEN);
    (0..count).for_each(|number| rig.retry(|| inject(&rig, number)));
    let closing = close_sender(&mut rig);
    receive_injected(&rig, count);
    rig.until(|| closing.is_finished().then_some(()));
}

pub fn injected_updates_are_made_first(path: Path) {
    const COUNT: u64 = 5000;
    let (mut rig, mut window, one) = (connected(path), vec![0; 8], 1_u64);
    let region = register(&rig[0], &mut window, FI_REMOTE_WRITE).unwrap();
    for _ in 0..COUNT {
        assert_eq!(
            call!(rig[1].ep, atomic => inject, (&raw const one).cast(), 1, 0, 0, KEY, FI_UINT64, FI_SUM),
            0
        );
    }
    let closing = close_sender(&mut rig);
    rig.until(|| {
        (closing.is_finished() && std::hint::black_box(&window)[..] == COUNT.to_ne_bytes()).then_some(())
    });
    call!(region, fid.ops => close);
}

#[test]
fn tcp_waits_for_a_receiver_that_computes() {
    let mut rig = connected(Path::Tcp);
    let count = (0..).take_while(|&number| inject(&rig, number) == 0).count();
    let closing = close_sender(&mut rig);
    thread::sleep(Duration::from_secs(6));
    // A socket that has been closed answers this with a reset, and drops what it holds.
    assert_eq!(call!(rig[0].ep, tagged => inject, std::ptr::null(), 0, 1, 0), 0);
    receive_injected(&rig, count);
    rig.until(|| closing.is_finished().then_some(()));
}

fn fill_ring(rig: &Rig) {
    while call!(rig[1].ep, tagged => inject, std::ptr::null(), 0, 0, 0) == 0 {}
}

#[test]
fn a_full_ring_does_not_make_a_close_look_like_a_death() {
    let mut rig = connected(Path::SingleCopy);
    fill_ring(&rig);
    rig.0.pop();
    rig[0].receive(&[], tagged(1, 9).named(9));
    rig[0].send(&[], tagged(1, 0).named(1).with(FI_DELIVERY_COMPLETE));
    assert_eq!(rig.next(0).op_context as usize, 1);
    call!(rig[0].ep, ops => cancel, std::ptr::without_provenance_mut(9));
    assert_eq!(rig.next(0).err, FI_ECANCELED);
}

#[test]
fn an_acknowledgement_waits_for_room_in_the_ring() {
    let mut rig = connected(Path::SingleCopy);
    fill_ring(&rig);
    rig[1].receive(&[], tagged(0, 1));
    rig[0].send(&[], tagged(1, 1).with(FI_DELIVERY_COMPLETE));
    assert!((0..100).any(|_| rig[1].poll().is_some()));
    let closing = close_sender(&mut rig);
    thread::sleep(Duration::from_millis(100));
    rig.success(0);
    closing.join().unwrap();
}

#[test]
fn the_senders_half_of_a_copy_lands_before_a_close_returns() {
    const HALF: usize = 32 << 20;
    let (mut rig, out, mut into) = (connected(Path::SingleCopy), vec![1; 2 * HALF], vec![0; 2 * HALF]);
    // Only the sender's half has pages to fault in, which makes it the slower.
    into[..HALF].fill(2);
    rig[0].send(&[piece(&out)], tagged(1, 0));
    rig.flush(0, 1);
    let (receiver, closed) = (rig.0.pop().unwrap(), AtomicBool::new(false));
    let last = thread::scope(|scope| {
        scope.spawn(|| rig.until(|| closed.load(Relaxed).then_some(())));
        receiver.receive(&[room(&mut into)], tagged(0, 0));
        drop(receiver);
        let last = into[2 * HALF - 1];
        closed.store(true, Relaxed);
        last
    });
    assert_eq!(last, 1);
}
