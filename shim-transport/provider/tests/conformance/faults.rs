//! Floods, deaths and strangers.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};

use fabtrace_libfabric::*;

use crate::rig::*;

pub fn a_flood_is_held_back_and_then_delivered(path: Path) {
    const LEN: usize = 2048;
    let (rig, long) = (Rig::new(path, 2), pattern(30_000, 1));
    rig.flush(0, 1);
    // Twice the 2 MiB of the inbox and the 1 MiB of the link.
    let injected = (6 << 20) / LEN;
    for number in 0..injected {
        rig.retry(|| call!(rig[0].ep, tagged => inject, pattern(LEN, number).as_ptr().cast(), LEN, 1, 0));
        // All credit that is due gets used up.
        rig.0.iter().for_each(Node::progress);
    }
    rig.flush(0, 1);
    // Sends now stay with the sender, and later ones can still be matched.
    (0..100).for_each(|_| rig[0].send(&[piece(&long)], tagged(1, 2)));
    rig[0].send(&[], tagged(1, 3).named(3));
    rig[1].receive(&[], tagged(0, 3));
    assert_eq!((rig.success(1).tag, rig.success(0).op_context as usize), (3, 3));
    assert!(rig[0].poll().is_none());
    let mut into = vec![0; long.len()];
    for (tag, expected) in
        (0..injected).map(|number| (0, pattern(LEN, number))).chain((0..100).map(|_| (2, long.clone())))
    {
        rig[1].receive(&[room(&mut into)], tagged(0, tag));
        let len = rig.success(1).len;
        assert!(into[..len] == expected);
    }
    rig.flush(0, 1);
    (0..100).for_each(|_| _ = rig.success(0));
    assert!(rig[0].poll().is_none(), "an inject has no completion");
    assert_eq!(call!(rig[0].counter, ops => read) as usize, injected + 104, "each is counted once");
}

pub fn messages_outlive_their_sender(path: Path) {
    let mut rig = Rig::new(path, 2);
    rig[0].receive(&[], tagged(1, 9).named(9));
    rig[1].send(&[piece(b"last words")], tagged(0, 0));
    rig.success(1);
    rig.0.pop();
    rig[0].send(&[], tagged(1, 0).with(FI_DELIVERY_COMPLETE));
    assert!([FI_ECONNRESET, FI_EHOSTUNREACH].contains(&rig.next(0).err));
    let mut into = [0; 10];
    rig[0].receive(&[room(&mut into)], tagged(1, 0));
    assert_eq!((rig.success(0).len, &into), (10, b"last words"));
    call!(rig[0].ep, ops => cancel, std::ptr::without_provenance_mut(9));
    assert_eq!(rig.next(0).err, FI_ECANCELED, "a peer that closes in good order fails no receive");
}

/// The other process of the tests below: tells its address, and announces a long message if told ours.
#[test]
#[ignore = "started by other tests"]
fn victim() {
    let (mut path, mut peer, long) = ([0], [0; 64], pattern(LONG, 1));
    std::io::stdin().read_exact(&mut path).unwrap();
    let node = Node::open([Path::SingleCopy, Path::Pipelined, Path::Tcp][usize::from(path[0])], 0);
    std::io::stderr().write_all(&node.address()).unwrap();
    std::io::stdin().read_exact(&mut peer).unwrap();
    let number = node.insert(&peer);
    node.send(&[piece(&long)], tagged(number, 1));
    node.send(&[], tagged(number, 0));
    Rig(vec![node]).until(|| None::<()>);
}

fn start_victim(path: Path, rig: &Rig) -> Child {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--ignored", "--exact", "faults::victim"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let (mut child, mut address) = (command.spawn().unwrap(), [0; 64]);
    child.stdin.as_ref().unwrap().write_all(&[path as u8]).unwrap();
    child.stderr.as_mut().unwrap().read_exact(&mut address).unwrap();
    assert_eq!(rig[0].insert(&address), 1);
    child
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

pub fn a_killed_peer_fails_what_waits_for_it(path: Path) {
    let (rig, out, mut into) = (Rig::new(path, 1), pattern(LONG, 1), vec![0; LONG]);
    let child = start_victim(path, &rig);
    child.stdin.as_ref().unwrap().write_all(&rig[0].address()).unwrap();
    rig[0].receive(&[], tagged(1, 0));
    rig.success(0);
    let segments: Vec<_> = std::fs::read_to_string(format!("/proc/{}/maps", child.id()))
        .unwrap()
        .lines()
        .filter(|line| line.contains("/dev/shm/"))
        .map(String::from)
        .collect();
    assert_eq!(segments.is_empty(), path == Path::Tcp);
    for line in segments {
        assert!(line.ends_with("(deleted)"), "a segment has no name to leave behind");
        // Only root may follow these links.
        let file =
            std::fs::metadata(format!("/proc/{}/map_files/{}", child.id(), line.split(' ').next().unwrap()));
        assert!(file.map_or_else(
            |error| error.kind() == std::io::ErrorKind::PermissionDenied,
            |file| file.mode() & 0o077 == 0
        ));
    }
    rig[0].send(&[piece(&out)], tagged(1, 5).named(1));
    rig[0].receive(&[], tagged(1, 5).named(2));
    rig[0].receive(&[], tagged(ANY, 6).named(6));
    kill(child);
    rig[0].receive(&[room(&mut into)], tagged(ANY, 1).named(3));
    let mut failed = [(); 3].map(|()| rig.next(0)).map(|entry| (entry.op_context as usize, entry.err));
    failed.sort();
    assert_eq!(failed, [1, 2, 3].map(|context| (context, FI_ECONNRESET)));
    rig[0].send(&[], tagged(1, 0));
    rig[0].receive(&[], tagged(1, 0));
    assert_eq!([rig.next(0).err, rig.next(0).err], [FI_ECONNRESET; 2]);
    rig.retry(|| call!(rig[0].ep, tagged => inject, std::ptr::null(), 0, 0, 6));
    assert_eq!(rig.success(0).op_context as usize, 6, "the other peers still work");
}

pub fn a_peer_that_died_unheard_is_noticed(path: Path) {
    let rig = Rig::new(path, 1);
    kill(start_victim(path, &rig));
    rig[0].receive(&[], tagged(1, 0));
    assert_eq!(rig.next(0).err, FI_EHOSTUNREACH);
}

/// Connects to a node's own port, says `words`, and waits for the node to hang up. Gives what it answered.
fn intrude(rig: &Rig, words: &[u8], finish: bool) -> Vec<u8> {
    let address = rig[0].address();
    let mut stream = TcpStream::connect(("127.0.0.1", u16::from_le_bytes([address[2], address[3]]))).unwrap();
    stream.write_all(words).unwrap();
    if finish {
        stream.shutdown(Shutdown::Write).unwrap();
    }
    stream.set_nonblocking(true).unwrap();
    let mut answer = Vec::new();
    rig.until(|| {
        stream
            .read_to_end(&mut answer)
            .map_or_else(|error| error.kind() != std::io::ErrorKind::WouldBlock, |_| true)
            .then_some(())
    });
    answer
}

#[test]
fn a_caller_without_the_secret_is_dropped() {
    let rig = Rig::new(Path::Tcp, 2);
    rig[0].receive(&[], untagged(ANY).named(1));
    let (own, claimed) = (rig[0].address(), rig[1].address());
    let message = [&1u64.to_le_bytes()[..], &[0; 16]].concat();
    let mut hello = [b"fabtrac1", &own[14..30], &claimed, &message].concat();
    hello[20] ^= 1;
    for (words, finish) in
        [(&hello[..], false), (&pattern(5000, 1), false), (b"GET / HTTP/1.0\r\n\r\n", true), (b"", true)]
    {
        assert_eq!(intrude(&rig, words, finish), []);
    }
    rig.flush(1, 0);
    hello[20] ^= 1;
    assert_eq!(intrude(&rig, &hello, true).len(), 8, "with the secret, the same words are heard");
    assert_eq!(rig.success(0).op_context as usize, 1);
}

#[test]
fn silent_callers_keep_nobody_out() {
    let rig = Rig::new(Path::Tcp, 2);
    let port = u16::from_le_bytes([rig[0].address()[2], rig[0].address()[3]]);
    let _silent: Vec<_> = (0..100).map(|_| TcpStream::connect(("127.0.0.1", port)).unwrap()).collect();
    rig.flush(1, 0);
}

#[test]
fn a_peer_that_talks_nonsense_loses_only_its_own_link() {
    let rig = Rig::new(Path::Tcp, 2);
    for (kind, len) in (0..=16).flat_map(|kind| [0, 4, 24, 40, u32::MAX].map(|len| (kind, len))) {
        let mut stranger = rig[1].address();
        stranger[6..14].copy_from_slice(&(kind << 32 | u64::from(len)).to_le_bytes());
        let frame = [&(kind | u64::from(len) << 32).to_le_bytes()[..], &pattern(56, kind as usize)].concat();
        intrude(&rig, &[b"fabtrac1", &rig[0].address()[14..30], &stranger, &frame].concat(), true);
        while rig[0].poll().is_some() {}
    }
    rig.flush(1, 0);
}
